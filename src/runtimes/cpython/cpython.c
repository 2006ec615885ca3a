/* Recognises CPython, and finds its threads. */
#include "runtimes/cpython/cpython.h"

#include "runtimes/cpython/private.h"

#include <string.h>

#define RELEASE_FINAL 0xf
#define MAX_THREADS 65536
/* Where glibc and musl keep the thread's id in what a pthread_t points to. */
#define GLIBC_THREAD_TID 0x2d0
#define MUSL_THREAD_TID 0x30

_Static_assert(sizeof (StkCPython) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

static bool
has_export (const StkDynamicSymbols *exports, const char *name)
{
  return stk_dynamic_symbols_find (exports, name).address != 0;
}

/* As PY_VERSION_HEX, or 0. Before 3.11 only a call would tell, so what is new in each stands in. */
static uint32_t
find_version (const StkDynamicSymbols *exports)
{
  static const struct
  {
    uint32_t minor;
    const char *addition;
  } older[] = {
    { 10, "PyIter_Send" },
    { 9, "PyFrame_GetBack" },
    { 8, "PyConfig_InitPythonConfig" },
  };
  uint64_t variable = stk_dynamic_symbols_find (exports, "Py_Version").address;

  if (variable != 0)
    return (uint32_t) stk_memory_read_word (exports->memory, variable);
  for (size_t i = 0; i < sizeof older / sizeof *older; i++)
    if (has_export (exports, older[i].addition))
      return 3 << 24 | older[i].minor << 16 | RELEASE_FINAL << 4;
  return 0;
}

static char *
format_number (char *text, uint8_t number)
{
  if (number >= 100)
    *text++ = (char) ('0' + number / 100);
  if (number >= 10)
    *text++ = (char) ('0' + number / 10 % 10);
  *text++ = (char) ('0' + number % 10);
  return text;
}

/* Returns what makes the build unusual, or "". */
static const char *
find_variant (const StkDynamicSymbols *exports, uint32_t version)
{
  if (has_export (exports, "_Py_DecRefShared"))
    return " (free-threaded)";
  if (has_export (exports, "_Py_NegativeRefcount"))
    return " (debug)";
  return (version >> 4 & 0xf) != RELEASE_FINAL ? " (pre-release)" : "";
}

static bool
apply_debug_offsets (StkCPython *self, const StkMemory *memory)
{
  StkCPythonLayout *layout = &self->layout;
  char cookie[8];

#define READ(field) stk_memory_read_word (memory, self->runtime + layout->debug.field)
  if (!stk_memory_read (memory, self->runtime, cookie, sizeof cookie)
      || memcmp (cookie, "xdebugpy", sizeof cookie) != 0 || READ (is_free_threaded) != 0
      || READ (thread_frame) != layout->thread_frame || READ (frame_owner) != layout->frame_owner)
    return false;

  layout->runtime_finalizing = READ (runtime_finalizing);
  layout->runtime_interpreters = READ (runtime_interpreters);
  layout->gil = READ (interpreter_gil);
  layout->interpreter_next = READ (interpreter_next);
  layout->interpreter_threads = READ (interpreter_threads);
  layout->collecting = READ (interpreter_gc) + READ (gc_collecting);
#undef READ
  return true;
}

/* A fork that has changed the structures gives itself away by the size of its code objects. */
static bool
choose_layout (StkCPython *self, const StkMemory *memory, uint32_t version)
{
  const StkCPythonLayout *layout = stk_cpython_layouts;

  while (layout->minor != 0 && (3 << 8 | layout->minor) != version >> 16)
    layout++;
  self->layout = *layout;
  return layout->minor != 0
         && stk_memory_read_word (memory, self->code_type + STK_PY_TYPE_BASIC_SIZE)
                == layout->code_size
         && (layout->debug.thread_frame == 0 || apply_debug_offsets (self, memory));
}

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  StkCPython *self = (StkCPython *) runtime->state;
  const char *variant;
  uint32_t version;
  char *text;

  self->get_thread_state =
      stk_dynamic_symbols_find (exports, "PyGILState_GetThisThreadState").address;
  if (self->get_thread_state == 0)
    return false;

  self->runtime = stk_dynamic_symbols_find_variable (exports, "_PyRuntime");
  self->code_type = stk_dynamic_symbols_find_variable (exports, "PyCode_Type");
  self->eval_function = stk_dynamic_symbols_find (exports, "_PyEval_EvalFrameDefault");
  if ((version = find_version (exports)) == 0)
    {
      strcpy (runtime->version, "3.7 or older");
      return true;
    }

  variant = find_variant (exports, version);
  text = format_number (runtime->version, version >> 24);
  *text++ = '.';
  strcpy (format_number (text, version >> 16), variant);

  runtime->is_known =
      *variant == '\0' && self->runtime != 0 && choose_layout (self, exports->memory, version);
  return true;
}

static bool
find_global_lock (const StkRuntime *runtime, const StkMemory *memory, StkGlobalLock *lock)
{
  const StkCPython *self = stk_cpython_get (runtime);
  const StkCPythonLayout *layout = &self->layout;
  uint64_t interpreter = stk_memory_read_word (memory, self->runtime + layout->runtime_interpreters
                                                           + STK_PY_MAIN_INTERPRETER);
  uint64_t gil = stk_cpython_get_gil (self, interpreter);

  if (interpreter != 0)
    *lock = (StkGlobalLock){ gil, layout->gil_size, gil + layout->gil_condition,
                             gil + layout->gil_locked };
  return interpreter != 0;
}

/* The function only reads a flag and a thread-specific key, and works without the GIL. */
static uint64_t
find_own_thread (const StkRuntime *runtime)
{
  return ((uint64_t (*) (void)) stk_cpython_get (runtime)->get_thread_state) ();
}

static bool
holds_tid (const StkMemory *memory, uint64_t address, int32_t tid)
{
  int32_t found;

  return stk_memory_read (memory, address, &found, sizeof found) && found == tid;
}

/* Returns whether @thread is the state of @tid, and gives the next in its interpreter's list. */
static bool
is_thread (const StkRuntimeView *view, uint64_t thread, int32_t tid, uint64_t *next)
{
  const StkCPythonLayout *layout = &stk_cpython_get (view->runtime)->layout;
  uint64_t pthread;

  *next = 0;
  if (!stk_memory_read (view->memory, thread, view->scratch,
                        layout->thread_pthread + 2 * sizeof (uint64_t)))
    return false;

  *next = stk_load_u64 (view->scratch, layout->thread_next);
  if (layout->thread_tid != 0 && stk_load_i32 (view->scratch, layout->thread_tid) == tid)
    return true;

  /* Older versions have no tid, and some leave the parent's there after a fork. */
  pthread = stk_load_u64 (view->scratch, layout->thread_pthread);
  return (layout->thread_tid == 0 || *next == 0)
         && (holds_tid (view->memory, pthread + GLIBC_THREAD_TID, tid)
             || holds_tid (view->memory, pthread + MUSL_THREAD_TID, tid));
}

static bool
has_frames (const StkRuntimeView *view, uint64_t thread)
{
  const StkCPythonLayout *layout = &stk_cpython_get (view->runtime)->layout;
  uint64_t frame = stk_memory_read_word (view->memory, thread + layout->thread_frame);

  if (frame != 0 && layout->cframe_previous != 0)
    frame = stk_memory_read_word (view->memory, frame + layout->cframe_frame);
  return frame != 0;
}

/* A new state bears its maker's ids until its own thread starts, but has no frames. */
static uint64_t
find_thread (const StkRuntimeView *view, int32_t tid)
{
  const StkCPython *self = stk_cpython_get (view->runtime);
  const StkCPythonLayout *layout = &self->layout;
  uint64_t link = self->runtime + layout->runtime_interpreters;
  uint64_t interpreter, thread, next;
  uint32_t n_steps = 0;

  if (view->thread != 0 && is_thread (view, view->thread, tid, &next))
    return view->thread;

  while ((interpreter = stk_memory_read_word (view->memory, link)) != 0 && n_steps++ < MAX_THREADS)
    {
      thread = stk_memory_read_word (view->memory, interpreter + layout->interpreter_threads);
      for (; thread != 0 && n_steps++ < MAX_THREADS; thread = next)
        if (is_thread (view, thread, tid, &next) && has_frames (view, thread))
          return thread;
      link = interpreter + layout->interpreter_next;
    }
  return 0;
}

static bool
has_prefix (const char *text, const char *prefix)
{
  return strncmp (text, prefix, strlen (prefix)) == 0;
}

static bool
is_own_file (const char *name)
{
  if (has_prefix (name, "libpython"))
    name += strlen ("lib");
  else if (has_prefix (name, "platform-python"))
    name += strlen ("platform-");
  if (!has_prefix (name, "python"))
    return false;
  name += strlen ("python");
  return *name == '\0' || *name == '3';
}

static bool
is_own_function (const char *name)
{
  /* A program's own modules have such functions too. */
  return has_prefix (name + (*name == '_'), "Py") && !has_prefix (name, "PyInit_");
}

/* The mark stays when that is over, but no interpreter does. */
static bool
is_shutting_down (const StkRuntime *runtime, const StkMemory *memory)
{
  const StkCPython *self = stk_cpython_get (runtime);

  return stk_memory_read_word (memory, self->runtime + self->layout.runtime_finalizing) != 0
         && stk_memory_read_word (memory, self->runtime + self->layout.runtime_interpreters) != 0;
}

const StkRuntimeClass stk_cpython_class = {
  .name = "CPython",
  .language = "python",
  .oldest_version = "3.8",
  .newest_version = "3.14",
  .lock_names = { [STK_RUNTIME_LOCK_GLOBAL] = "GIL",
                  [STK_RUNTIME_LOCK_PLAIN] = "threading.Lock",
                  [STK_RUNTIME_LOCK_RECURSIVE] = "threading.RLock" },
  .is_generated_code_machinery = true,
  .recognise = recognise,
  .find_own_thread = find_own_thread,
  .find_thread = find_thread,
  .walk = stk_cpython_walk,
  .describe = stk_cpython_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .find_global_lock = find_global_lock,
  .qualify = stk_cpython_qualify,
  .identify_lock = stk_cpython_identify_lock,
  .locate_lock = stk_cpython_locate_lock,
  .is_shutting_down = is_shutting_down,
};
