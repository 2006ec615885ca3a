#include "agent/heap/heap.h"

#include "agent/heap/allocator.h"
#include "agent/heap/leaks.h"
#include "agent/heap/profiler.h"
#include "agent/runtime/runtime.h"
#include "agent/stacks.h"

#include <string.h>
#include <sys/auxv.h>

/* Threads beyond the first thousands share this owner, and all their frees take a stack. */
#define SHARED_OWNER STK_LIVE_MAX_OWNER

#define ALWAYS_INLINE inline __attribute__ ((always_inline))

STK_THREAD_LOCAL StkHeapThread stk_heap_thread;

static _Atomic uint64_t n_owners;
static void (*_Atomic deferred) (void);

static ALWAYS_INLINE StkFrames
unwind_from_here (StkWriter *writer, unsigned n_skipped)
{
  StkUnwindRegisters registers;
  StkFrames frames;

  stk_unwind_registers_from_here (&registers);
  frames = stk_writer_unwind (writer, &registers, false);
  if (STK_UNLIKELY (n_skipped > 0 && frames.count > 0))
    {
      n_skipped = n_skipped < frames.count ? n_skipped : frames.count - 1;
      frames.addresses += n_skipped;
      frames.count -= n_skipped;
    }
  return frames;
}

/* Programs do allocate in signal handlers, though they should not. */
static ALWAYS_INLINE StkWriter *
enter (void)
{
  StkWriter *writer = stk_agent_enter_nested ();

  if (STK_UNLIKELY (writer == NULL))
    stk_agent_count_loss ();
  else
    writer->extra_work = 0;
  return writer;
}

static ALWAYS_INLINE bool
send_own_free (StkWriter *writer, bool temporary, uint32_t slot)
{
  StkMessage *message = stk_writer_begin (
      writer, temporary ? STK_MESSAGE_TEMPORARY_FREE : STK_MESSAGE_FREE, slot, sizeof *message);

  if (message != NULL)
    stk_writer_send_unordered (writer, message);
  return message != NULL;
}

void
stk_heap_defer_until_runtime_allocates (void (*function) (void))
{
  deferred = function;
}

static __attribute__ ((noinline)) void
run_deferred (void)
{
  void (*function) (void) = atomic_exchange (&deferred, NULL);

  if (function != NULL)
    function ();
}

StkChoice
stk_heap_choose (size_t size, const void *caller)
{
  StkChoice choice = stk_countdown_choose (size);
  StkHeapThread *thread = &stk_heap_thread;

  if (STK_UNLIKELY (deferred != NULL) && stk_agent_is_in_runtime (caller))
    run_deferred ();

  thread->has_last_slot = false;
  if (STK_UNLIKELY (thread->is_in_allocator))
    thread->is_in_allocator =
        stk_agent_contains ((uintptr_t) caller) || stk_allocator_contains (caller);
  return thread->is_in_allocator ? (StkChoice){ 0 } : choice;
}

/* A block may have gone back by a way that is not wrapped, such as an allocator's own interface. */
static __attribute__ ((noinline)) void
drop_stale_block (StkWriter *writer, const void *block, unsigned kind)
{
  StkLiveBlock stale = stk_live_find ((uintptr_t) block, kind);

  if (stale.place == NULL)
    return;
  if (!stk_writer_send_simple (writer, STK_MESSAGE_UNSEEN_FREE, stale.slot, NULL))
    stk_agent_note_unseen_frees (0);
  stk_live_remove (stale);
}

static ALWAYS_INLINE void
send_allocation (StkWriter *writer, const void *block, const StkAllocationMessage *fields)
{
  unsigned kind = fields->is_custom ? STK_LIVE_CUSTOM : 0;
  StkHeapControl *control = &stk_agent.region->heap;
  StkAllocationMessage *message;
  StkLiveBlock live;

  if (STK_UNLIKELY (stk_live_may_contain (block)))
    drop_stale_block (writer, block, kind);
  live = stk_live_add ((uintptr_t) block, kind, stk_heap_thread.owner);
  if (STK_UNLIKELY (live.place == NULL))
    {
      stk_agent_count_loss ();
      return;
    }

  message = stk_writer_begin (writer, STK_MESSAGE_ALLOCATION, live.slot, sizeof *message);
  if (STK_UNLIKELY (message == NULL))
    {
      stk_live_remove (live);
      return;
    }
  message->stack = fields->stack;
  message->size = fields->size;
  message->interval = fields->interval;
  message->is_custom = fields->is_custom;
  message->is_mapped =
      fields->size >= STK_ARCH_MIN_PAGE_SIZE && !fields->is_custom && stk_leaks_is_mapped (block);
  stk_writer_send (writer, &message->header);

  stk_heap_thread.last_slot = live.slot;
  stk_heap_thread.has_last_slot = true;
  if (control->is_automatic)
    stk_countdown_steer (1 + writer->extra_work);
}

static void
record (const void *block, size_t size, StkChoice choice, unsigned kind, unsigned n_skipped)
{
  StkWriter *writer = enter ();
  StkProfilerSample *sample = NULL;
  StkFrames frames;

  if (writer == NULL)
    return;

  frames = unwind_from_here (writer, n_skipped);
  if (choice.is_for_recorder)
    send_allocation (writer, block,
                     &(StkAllocationMessage){ .stack = stk_writer_intern_stack (writer, &frames),
                                              .size = size,
                                              .interval = choice.interval,
                                              .is_custom = kind != 0 });
  if (STK_UNLIKELY (choice.profiler_total != 0))
    sample = stk_profiler_make_sample (&frames, size, choice.profiler_total);
  stk_agent_leave (writer);

  if (STK_UNLIKELY (sample != NULL))
    stk_profiler_add_sample (sample, block, kind);
}

/* With every block recorded, the stack is most of the cost, and has mostly been seen before. */
void
stk_heap_record (const void *block, size_t size, StkChoice choice, const void *caller)
{
  StkUnwindRegisters registers;
  StkWriter *writer;

  stk_live_prefetch ((uintptr_t) block);
  if (choice.interval != 0 || choice.profiler_total != 0)
    {
      record (block, size, choice, 0, 0);
      return;
    }

  writer = enter ();
  if (writer == NULL)
    return;
  stk_unwind_registers_from_here (&registers);
  send_allocation (
      writer, block,
      &(StkAllocationMessage){ .stack = stk_writer_recognise_stack (writer, &registers, caller),
                               .size = size });
  stk_agent_leave (writer);
}

void
stk_heap_report_allocation (const void *block, size_t size, unsigned n_skipped)
{
  StkChoice choice;

  if (block == NULL)
    return;
  choice = stk_heap_count (size, __builtin_return_address (0));
  if (choice.is_for_recorder || choice.profiler_total != 0)
    record (block, size, choice, STK_LIVE_CUSTOM, n_skipped);
}

static ALWAYS_INLINE bool
is_temporary (StkLiveBlock live)
{
  const StkHeapThread *thread = &stk_heap_thread;

  return live.place != NULL && thread->has_last_slot && thread->last_slot == live.slot
         && thread->owner == live.owner && stk_countdown_is_untouched ();
}

static __attribute__ ((noinline)) bool
send_foreign_free (StkWriter *writer, uint32_t slot, bool temporary, unsigned n_skipped)
{
  StkFrames frames = unwind_from_here (writer, n_skipped);
  StkStackKey stack = stk_writer_intern_stack (writer, &frames);
  StkFreeMessage *message =
      stk_writer_begin (writer, STK_MESSAGE_FOREIGN_FREE, slot, sizeof *message);

  if (message == NULL)
    return false;
  message->stack = stack;
  message->is_temporary = temporary;
  stk_writer_send (writer, &message->header);
  return true;
}

/* Only a free by another thread is worth a stack. */
static ALWAYS_INLINE void
release_recorded (StkLiveBlock live, bool temporary, unsigned n_skipped)
{
  StkWriter *writer = stk_agent_records (STK_FEATURE_HEAP) ? enter () : NULL;
  bool is_sent = false;

  if (STK_LIKELY (writer != NULL))
    {
      if (STK_UNLIKELY (stk_agent_runtime != NULL) && stk_agent_is_runtime_shutting_down ())
        is_sent = stk_writer_send_simple (writer, STK_MESSAGE_SHUTDOWN_FREE, live.slot, NULL);
      else if (live.owner == stk_heap_thread.owner && live.owner != SHARED_OWNER)
        is_sent = send_own_free (writer, temporary, live.slot);
      else
        is_sent = send_foreign_free (writer, live.slot, temporary, n_skipped);
      stk_agent_leave (writer);
    }
  if (STK_UNLIKELY (!is_sent))
    stk_agent_note_unseen_frees (0);
  stk_live_remove (live);
}

static ALWAYS_INLINE StkLiveBlock
find_profiled (const void *block, unsigned kind)
{
  if (STK_LIKELY (!stk_profiler_settings.has_started))
    return (StkLiveBlock){ 0 };
  return stk_live_find ((uintptr_t) block, kind | STK_LIVE_PROFILER);
}

static ALWAYS_INLINE void
release (const void *block, unsigned kind, unsigned n_skipped)
{
  StkLiveBlock live = stk_live_find ((uintptr_t) block, kind);

  if (live.place != NULL)
    release_recorded (live, is_temporary (live), n_skipped);
  live = find_profiled (block, kind);
  if (live.place != NULL)
    stk_profiler_remove_sample (live);
}

void
stk_heap_record_free (const void *block)
{
  /* The allocator will want the block's header next. */
  __builtin_prefetch ((const char *) block - sizeof (size_t));
  release (block, 0, 0);
}

void
stk_heap_report_free (const void *block, unsigned n_skipped)
{
  if (stk_live_may_contain (block))
    release (block, STK_LIVE_CUSTOM, n_skipped);
}

void
stk_heap_report_free_range (const void *start, size_t size, unsigned n_skipped)
{
  uintptr_t end = (uintptr_t) start + size;
  StkLiveBlock live;

  for (uintptr_t cursor = (uintptr_t) start;
       (live = stk_live_find_in_range (&cursor, end, STK_LIVE_CUSTOM)).place != NULL;)
    release_recorded (live, is_temporary (live), n_skipped);

  if (!stk_profiler_settings.has_started)
    return;
  for (uintptr_t cursor = (uintptr_t) start;
       (live = stk_live_find_in_range (&cursor, end, STK_LIVE_CUSTOM | STK_LIVE_PROFILER)).place
       != NULL;)
    stk_profiler_remove_sample (live);
}

static void
set_hidden (const StkFreeing *freeing, bool is_hidden)
{
  if (freeing->recorded.place != NULL)
    stk_live_set_hidden (freeing->recorded, is_hidden);
  if (freeing->profiled.place != NULL)
    stk_live_set_hidden (freeing->profiled, is_hidden);
}

StkFreeing
stk_heap_begin_freeing (const void *block)
{
  StkLiveBlock recorded = stk_live_find ((uintptr_t) block, 0);
  StkFreeing freeing = { recorded, find_profiled (block, 0), is_temporary (recorded) };

  set_hidden (&freeing, true);
  return freeing;
}

void
stk_heap_end_freeing (const StkFreeing *freeing, bool is_freed)
{
  if (!is_freed)
    set_hidden (freeing, false);
  if (is_freed && freeing->recorded.place != NULL)
    release_recorded (freeing->recorded, freeing->is_temporary, 0);
  if (is_freed && freeing->profiled.place != NULL)
    stk_profiler_remove_sample (freeing->profiled);
}

static void
on_start (StkWriter *writer)
{
  const char *path = (const char *) getauxval (AT_EXECFN);
  const char *slash = path != NULL ? strrchr (path, '/') : NULL;

  stk_live_start ();
  if (stk_agent_records (STK_FEATURE_HEAP))
    stk_writer_send_simple (writer, STK_MESSAGE_HEAP_START, stk_allocator_get_kind (),
                            slash != NULL ? slash + 1 : path);
}

static void
on_fork_child (StkWriter *writer)
{
  n_owners = 0;
  stk_live_fork_child ();
  stk_profiler_fork_child ();
  /* Or all children of one parent would sample alike. */
  stk_countdown_reset ();
}

static void
on_thread_start (StkWriter *writer, uint64_t inherited)
{
  uint64_t owner = ++n_owners;

  stk_heap_thread.owner = owner < SHARED_OWNER ? owner : SHARED_OWNER;
  stk_heap_thread.has_last_slot = false;
}

static void
on_runtime_found (StkWriter *writer)
{
  if (stk_agent_records (STK_FEATURE_HEAP) && stk_agent.region->heap.is_automatic)
    stk_countdown_steer_for_script ();
}

const StkAgentHooks stk_heap_hooks = {
  .resolve = stk_allocator_resolve,
  .feature = STK_FEATURE_HEAP,
  .works_without_recorder = true,
  .start = on_start,
  .fork_child = on_fork_child,
  .thread_start = on_thread_start,
  .runtime_found = on_runtime_found,
};
