/* Finds the runtime of a live process, and walks its threads, from outside. */
#include <elf.h>

#include "base/procfs.h"
#include "runtimes/list.h"
#include "stacks/resolver-private.h"

#define ELF_MAGIC GUINT32_FROM_BE (0x7f454c46)
#define MAX_FRAMES 16384
#define LOADING_PATIENCE_US 20000

struct _StkWalkBuffers
{
  _Alignas(16) guint8 scratch[STK_RUNTIME_SCRATCH_SIZE];
  StkRuntimeFrame frames[MAX_FRAMES];
  guint64 ids[MAX_FRAMES];
  guint8 kinds[MAX_FRAMES];
};

/* Returns the address of the ELF header of the file that @region is a part of, or 0. */
static guint64
find_header (const StkCodeRegion *region)
{
  StkBinary *binary = region->file != NULL ? stk_code_file_get_binary (region->file) : NULL;
  guint64 bias, address;

  if (binary == NULL
      || !stk_binary_get_load_bias (binary, region->start, region->end - region->start,
                                    region->offset, &bias)
      || !stk_binary_offset_to_address (binary, 0, &address))
    return 0;
  return bias + address;
}

/* V8 maps a part of its code a second time, with no header before it. */
static guint64
find_loaded_header (StkResolvedProcess *process,
                    const StkCodeRegion *region,
                    const StkMemory *memory)
{
  const StkCodeFile *file = region->file;
  guint64 header = find_header (region);
  const GArray *regions;

  if (header == 0 || (guint32) stk_memory_read_word (memory, header) == ELF_MAGIC)
    return header;

  regions = stk_address_space_get_regions (&process->space);
  for (guint i = 0; i < regions->len; i++)
    {
      const StkCodeRegion *other = &g_array_index (regions, StkCodeRegion, i);

      if (other->file == file
          && (guint32) stk_memory_read_word (memory, find_header (other)) == ELF_MAGIC)
        return find_header (other);
    }
  return header;
}

static guint64
find_program_header (StkResolvedProcess *process)
{
  const GArray *regions = stk_address_space_get_regions (&process->space);

  for (guint i = 0; i < regions->len; i++)
    {
      const StkCodeRegion *region = &g_array_index (regions, StkCodeRegion, i);

      if (region->file != NULL && stk_code_file_is_program (region->file))
        return find_header (region);
    }
  return 0;
}

static StkBlockCache *
get_empty_blocks (StkResolver *self)
{
  if (self->blocks == NULL)
    self->blocks = stk_block_cache_new ();
  return stk_block_cache_reset (self->blocks);
}

/* Programs that are linked for a fixed address have their headers at the same one, but seldom the
 * same entry point.
 */
static gboolean
is_still_loaded (const StkCodeRegion *region, pid_t tid, guint64 header)
{
  const gsize entry_at = offsetof (Elf64_Ehdr, e_entry);
  g_autoptr (GBytes) entry =
      stk_binary_read_code (stk_code_file_get_binary (region->file), entry_at, sizeof (guint64));
  StkProcessMemory source = { tid };
  StkMemory memory = stk_process_memory_open (&source);
  guint64 loaded_entry = stk_memory_read_word (&memory, header + entry_at);

  return (guint32) stk_memory_read_word (&memory, header) == ELF_MAGIC
         && (entry == NULL
             || memcmp (&loaded_entry, g_bytes_get_data (entry, NULL), g_bytes_get_size (entry))
                    == 0);
}

void
stk_resolver_look_for_runtime (StkResolver *self,
                               StkResolvedProcess *process,
                               const StkCodeRegion *region)
{
  StkProcessMemory source = { 0 };
  StkMemory memory = stk_process_memory_open (&source);
  StkRuntime runtime;
  gboolean is_found;
  guint64 header;

  if (!self->is_live || process->interpreter != NULL || region->file == NULL
      || process->unreadable_generation == process->generation
      || g_hash_table_contains (self->files_without_runtime, region->file)
      || g_get_monotonic_time () < process->runtime_due_us)
    return;

  source.blocks = get_empty_blocks (self);
  source.tid = stk_proc_find_living_thread (process->pid);
  header = find_loaded_header (process, region, &memory);
  is_found = header != 0
             && stk_runtime_recognise (&runtime, &memory, header, find_program_header (process));

  /* A process that has ended or moved on, even halfway through, says nothing of the file. */
  if (header != 0 && !(is_found && runtime.is_known)
      && !is_still_loaded (region, source.tid, header))
    process->unreadable_generation = process->generation;
  else if (!is_found)
    g_hash_table_add (self->files_without_runtime, region->file);
  else if (runtime.is_loading)
    process->runtime_due_us = g_get_monotonic_time () + LOADING_PATIENCE_US;
  else
    process->interpreter = stk_interpreter_new (self->builder, &runtime, process->pid);
}

StkInterpreter *
stk_resolver_get_interpreter (StkResolver *self, StkProcessId process)
{
  StkInterpreter *found = stk_resolver_get_process (self, process)->interpreter;

  return found != NULL && stk_interpreter_get_runtime (found)->is_known ? found : NULL;
}

StkInterpreter *
stk_resolver_find_interpreter (StkResolver *self, StkProcessId process)
{
  StkResolvedProcess *owner;
  GArray *regions;

  g_return_val_if_fail (self != NULL && self->is_live, NULL);

  owner = stk_resolver_get_process (self, process);
  if (stk_address_space_get_regions (&owner->space)->len == 0)
    stk_resolver_read_maps (self, process);

  regions = stk_address_space_get_regions (&owner->space);
  for (guint i = 0; i < regions->len; i++)
    stk_resolver_look_for_runtime (self, owner, &g_array_index (regions, StkCodeRegion, i));
  return stk_resolver_get_interpreter (self, process);
}

static StkRuntimeView
open_view (StkResolver *self,
           StkInterpreter *interpreter,
           const StkRemoteThread *thread,
           const StkMemory *memory)
{
  if (self->walk_buffers == NULL)
    self->walk_buffers = g_new (StkWalkBuffers, 1);
  return (StkRuntimeView){ stk_interpreter_get_runtime (interpreter),
                           memory,
                           thread->state,
                           self->walk_buffers->scratch,
                           memory,
                           thread->registers };
}

/* A search reads every thread's state, so a thread that never runs the script is spared it. */
static gboolean
may_have_state (const StkRuntime *runtime, const StkFrameList *native)
{
  for (guint i = 0; i < native->count; i++)
    if (stk_runtime_contains (runtime, native->ids[i]))
      return TRUE;
  return native->count == 0 || native->is_cut;
}

typedef struct
{
  guint64 id;
  StkFrameDescription description;
} NewFrame;

/* Adds @frame to @found, and those that it was inlined into. */
static void
describe (StkInterpreter *interpreter,
          const StkRuntimeView *view,
          StkRuntimeFrame frame,
          GHashTable **found)
{
  while (frame.kind == STK_FRAME_INTERPRETED
         && !stk_interpreter_knows_frame (interpreter, frame.id))
    {
      g_autofree NewFrame *added = g_new (NewFrame, 1);

      if (*found == NULL)
        *found = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);
      added->id = frame.id;
      if (g_hash_table_contains (*found, added)
          || !stk_runtime_describe (view, &frame, &added->description))
        return;
      frame = added->description.outer;
      g_hash_table_add (*found, g_steal_pointer (&added));
    }
}

/* The thread may run on, free a frame's code and make another in its place. A description would
 * then give that id the wrong name for good, so it counts only if a second walk finds the id again.
 */
static StkRuntimeStack
walk_and_describe (StkInterpreter *interpreter,
                   const StkRuntimeView *view,
                   const StkFrameList *native,
                   StkRuntimeFrame *frames)
{
  const StkRuntimeClass *klass = view->runtime->klass;
  StkRuntimeStack stack = klass->walk (view, native, frames, MAX_FRAMES);
  g_autoptr (GHashTable) found = NULL;

  for (const StkRuntimeFrame *frame = frames; frame < frames + stack.count; frame++)
    describe (interpreter, view, *frame, &found);
  if (found == NULL)
    return stack;

  stack = klass->walk (view, native, frames, MAX_FRAMES);
  for (const StkRuntimeFrame *frame = frames; frame < frames + stack.count; frame++)
    {
      NewFrame *again = g_hash_table_lookup (found, &frame->id);

      for (; again != NULL && !stk_interpreter_knows_frame (interpreter, again->id);
           again = g_hash_table_lookup (found, &again->description.outer.id))
        stk_interpreter_add_frame (interpreter, again->id, &again->description);
    }
  return stack;
}

static void
find_thread (StkRuntimeView *view, StkRemoteThread *thread)
{
  pid_t tid = thread->memory.tid;

  if (view->runtime->klass->find_thread == NULL)
    return;
  if (thread->inner_tid == 0)
    thread->inner_tid = stk_proc_read_status (tid, tid, "NSpid");
  view->thread = thread->state =
      view->runtime->klass->find_thread (view, thread->inner_tid > 0 ? thread->inner_tid : tid);
}

StkFrameList
stk_resolver_add_runtime_frames (StkResolver *self,
                                 StkInterpreter *interpreter,
                                 StkRemoteThread *thread,
                                 const StkFrameList *native)
{
  StkMemory memory = stk_process_memory_open (&thread->memory);
  StkRuntimeView view = open_view (self, interpreter, thread, &memory);
  StkWalkBuffers *buffers = self->walk_buffers;
  StkRuntimeStack stack;

  g_return_val_if_fail (native->count == 0 || native->stack_pointers != NULL, *native);

  if (thread->registers == NULL && !may_have_state (view.runtime, native))
    return *native;

  /* Such frames are those of a copy or of a sleeper, and keep their code alive. */
  if (view.runtime->klass->is_on_machine_stack)
    thread->memory.blocks = get_empty_blocks (self);
  /* What the runtime says of the thread now has nothing to do with a sample. */
  if (thread->registers == NULL)
    find_thread (&view, thread);
  stack = walk_and_describe (interpreter, &view, native, buffers->frames);
  thread->memory.blocks = NULL;
  return stk_frames_merge (native, &stack, buffers->ids, buffers->kinds, MAX_FRAMES);
}

gboolean
stk_resolver_is_runtime_lock (StkResolver *self,
                              StkInterpreter *interpreter,
                              StkRemoteThread *thread,
                              guint64 futex,
                              guint64 stack_pointer)
{
  StkMemory memory = stk_process_memory_open (&thread->memory);
  StkRuntimeView view = open_view (self, interpreter, thread, &memory);
  const StkRuntimeClass *klass = view.runtime->klass;
  StkGlobalLock lock;

  if (stk_runtime_contains (view.runtime, futex) && klass->find_global_lock != NULL
      && klass->find_global_lock (view.runtime, &memory, &lock)
      && stk_global_lock_contains (&lock, futex))
    return TRUE;
  return view.thread != 0 && klass->identify_lock != NULL
         && klass->identify_lock (&view, futex, stack_pointer).kind != STK_RUNTIME_LOCK_NONE;
}

char *
stk_resolver_dup_thread_name (StkResolver *self, StkInterpreter *interpreter, pid_t tid)
{
  StkRemoteThread thread = { .memory = { tid } };
  StkMemory memory = stk_process_memory_open (&thread.memory);
  StkRuntimeView view;
  char name[256];

  g_return_val_if_fail (self != NULL && interpreter != NULL, NULL);

  view = open_view (self, interpreter, &thread, &memory);
  if (view.runtime->klass->name_thread == NULL)
    return NULL;

  find_thread (&view, &thread);
  return view.thread != 0 && view.runtime->klass->name_thread (&view, name, sizeof name)
             ? g_strdup (name)
             : NULL;
}

pid_t
stk_resolver_find_lock_holder (StkResolver *self, StkInterpreter *interpreter, pid_t tid)
{
  StkRemoteThread thread = { .memory = { tid } };
  StkMemory memory = stk_process_memory_open (&thread.memory);
  StkRuntimeView view;

  g_return_val_if_fail (self != NULL && interpreter != NULL, 0);

  view = open_view (self, interpreter, &thread, &memory);
  if (view.runtime->klass->find_holder == NULL)
    return 0;

  find_thread (&view, &thread);
  return view.runtime->klass->find_holder (&view);
}
