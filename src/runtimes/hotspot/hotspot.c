/* Recognises HotSpot, finds its threads, and tells what its own functions are for. */
#include "runtimes/hotspot/hotspot.h"

#include "runtimes/hotspot/code-cache.h"
#include "runtimes/hotspot/private.h"

#include <elf.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#define OLDEST_VERSION 17
#define NEWEST_VERSION 25
#define MAX_THREADS 65536
/* What a JavaThread that lives has in its field `_terminated`: this, or one more. */
#define NOT_TERMINATED 0xdeaa

_Static_assert(sizeof (StkHotSpot) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

/* "17.0.15+6-Debian" becomes "17.0.15". */
static void
read_version (StkRuntime *runtime, const StkMemory *memory)
{
  uint32_t variable = stk_hotspot_get (runtime)->items[STK_JVM_RELEASE];
  char *text = runtime->version;

  if (variable != STK_HOTSPOT_ABSENT)
    stk_memory_read (memory, stk_memory_read_word (memory, runtime->start + variable), text,
                     sizeof runtime->version - 1);
  while (*text == '.' || (*text >= '0' && *text <= '9'))
    text++;
  *text = '\0';
}

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  StkHotSpot *self = (StkHotSpot *) runtime->state;
  StkHotSpotVerdict verdict;

  if (stk_dynamic_symbols_find (exports, "gHotSpotVMStructs").address == 0)
    return false;

  verdict = stk_hotspot_read_layout (self, exports);
  read_version (runtime, exports->memory);
  runtime->is_loading = verdict == STK_HOTSPOT_LOADING;
  /* The tables have the fields, but neither the shape of frames nor the encodings. */
  runtime->is_known = verdict == STK_HOTSPOT_KNOWN && STK_ARCH_ELF_MACHINE == EM_X86_64
                      && self->major_version >= OLDEST_VERSION
                      && self->major_version <= NEWEST_VERSION
                      && self->items[STK_JVM_BLOCK_SIZE] + self->items[STK_JVM_NMETHOD_SIZE]
                             <= STK_MAX_BLOB_HEADER_SIZE;
  return true;
}

uint64_t
stk_hotspot_find_line_switch (const StkRuntime *runtime)
{
  return stk_hotspot_get (runtime)->line_switch;
}

bool
stk_hotspot_is_java_thread (const StkRuntimeView *view, uint64_t thread)
{
  uint64_t field = thread + stk_jvm_at (view, STK_JVM_THREAD_TERMINATED);

  return thread != 0 && stk_jvm_read_number (view->memory, field, 4) - NOT_TERMINATED <= 1;
}

/* The JVM keeps each thread's state under a thread-specific key, for its own signal handlers. */
bool
stk_hotspot_find_thread_key (const StkRuntimeView *view)
{
  StkHotSpot *self = (StkHotSpot *) stk_hotspot_get (view->runtime);
  uint64_t here = (uintptr_t) __builtin_frame_address (0);

  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX && self->thread_key == 0; key++)
    {
      uint64_t thread = (uintptr_t) pthread_getspecific (key);

      if (stk_hotspot_is_java_thread (view, thread)
          && stk_jvm_follow (view, thread, STK_JVM_THREAD_STACK_BASE) - here
                 < stk_jvm_follow (view, thread, STK_JVM_THREAD_STACK_SIZE))
        self->thread_key = key + 1;
    }
  return self->thread_key != 0;
}

/* That may be a thread of the collector, whose state is no JavaThread. */
static uint64_t
find_own_thread (const StkRuntime *runtime)
{
  uint32_t key = stk_hotspot_get (runtime)->thread_key;

  return key != 0 ? (uintptr_t) pthread_getspecific (key - 1) : 0;
}

static uint64_t
search_threads (const StkRuntimeView *view, uint64_t array, uint32_t count, int32_t tid)
{
  uint64_t *threads = (uint64_t *) ((char *) view->scratch + STK_JVM_FOLLOW_SCRATCH);
  uint64_t *ids = threads + count;

  if (!stk_memory_read (view->memory, array, threads, count * sizeof *threads))
    return 0;

  memcpy (ids, threads, count * sizeof *threads);
  stk_hotspot_follow_all (view, ids, count, stk_jvm_at (view, STK_JVM_THREAD_OS));
  stk_hotspot_follow_all (view, ids, count, stk_jvm_at (view, STK_JVM_OS_THREAD_ID));
  for (uint32_t i = 0; i < count; i++)
    if ((int32_t) ids[i] == tid)
      return threads[i];
  return 0;
}

static uint64_t
find_thread (const StkRuntimeView *view, int32_t tid)
{
  uint64_t os_thread = stk_jvm_follow (view, view->thread, STK_JVM_THREAD_OS);
  uint64_t list, array, count, thread = 0;

  if ((int32_t) stk_jvm_follow (view, os_thread, STK_JVM_OS_THREAD_ID) == tid)
    return view->thread;

  list = stk_jvm_read_static (view, STK_JVM_THREADS, 8);
  array = stk_jvm_follow (view, list, STK_JVM_THREADS_DATA);
  count = (uint32_t) stk_jvm_follow (view, list, STK_JVM_THREADS_LENGTH);
  for (uint64_t i = 0; i < count && i < MAX_THREADS && thread == 0; i += STK_MAX_MEMORY_RANGES)
    thread =
        search_threads (view, array + i * sizeof (uint64_t),
                        count - i < STK_MAX_MEMORY_RANGES ? count - i : STK_MAX_MEMORY_RANGES, tid);
  return thread;
}

static bool
is_own_file (const char *name)
{
  return strcmp (name, "libjvm.so") == 0 || strcmp (name, "libjli.so") == 0
         || strcmp (name, "java") == 0;
}

/* Nothing else is linked with it, so this matters only if its file has another name. */
static bool
is_own_function (const char *name)
{
  return true;
}

static bool
has_any_prefix (const char *name, const char *const *prefixes)
{
  for (; *prefixes != NULL; prefixes++)
    if (strncmp (name, *prefixes, strlen (*prefixes)) == 0)
      return true;
  return false;
}

static StkFrameLabel
label_function (const char *name)
{
  static const char *const collecting[] = {
    /* The collectors' threads. */
    "GangWorker::",
    "WorkerThread::run",
    "ConcurrentGCThread::run",
    /* The pauses that the VM thread runs. */
    "VM_G1",
    "VM_GenCollect",
    "VM_Serial",
    "VM_Parallel",
    "VM_Z",
    "VM_X",
    "VM_Shenandoah",
    "VM_CollectForMetadata",
    /* A Java thread that finds the heap full, or asks for a collection. */
    "G1CollectedHeap::do_collection_pause",
    "VM_GC_Operation::",
    "ZPageAllocator::alloc_page_stall",
    "JVM_GC",
    NULL,
  };
  static const char *const compiling[] = { "CompileBroker::", "NMethodSweeper::", NULL };

  if (has_any_prefix (name, collecting))
    return STK_LABEL_GARBAGE_COLLECTION;
  return has_any_prefix (name, compiling) ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

const StkRuntimeClass stk_hotspot_class = {
  .name = "HotSpot",
  .language = "java",
  .oldest_version = "17",
  .newest_version = "25",
  .lock_names = { [STK_RUNTIME_LOCK_PLAIN] = "java.util.concurrent lock",
                  [STK_RUNTIME_LOCK_RECURSIVE] = "synchronized" },
  .is_virtual_machine = true,
  .is_on_machine_stack = true,
  .parks_on_conditions = true,
  .recognise = recognise,
  .find_own_thread = find_own_thread,
  .find_thread = find_thread,
  .walk = stk_hotspot_walk,
  .describe = stk_hotspot_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .label_function = label_function,
  .identify_lock = stk_hotspot_identify_lock,
  .name_thread = stk_hotspot_name_thread,
};
