/* Threads reuse each other's addresses at once, so the order of recording and allocating matters.
 * This is what the wrappers do around a call of the allocator.
 *
 * A block is chosen before the call and recorded after it. It is taken out of the live set before
 * it is freed, because from then on another thread may be given its address.
 */
#pragma once

#include "agent/heap/countdown.h"
#include "agent/heap/live-set.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  /* An allocator may build one function on another, and only the outer call counts. An exception
   * or a longjmp may leave this set.
   */
  bool is_in_allocator;
  uint32_t owner; /* this thread, in the live set */
  uint32_t last_slot;
  bool has_last_slot; /* the latest choice led to a recorded block */
} StkHeapThread;

extern STK_THREAD_LOCAL StkHeapThread stk_heap_thread;

/* A block that is about to be freed, for the recorder and for the profiler. */
typedef struct
{
  StkLiveBlock recorded;
  StkLiveBlock profiled;
  bool is_temporary;
} StkFreeing;

/* For when the countdown did not let the allocation pass. @caller is the wrapper's. */
StkChoice stk_heap_choose (size_t size, const void *caller);
void stk_heap_record (const void *block, size_t size, StkChoice choice, const void *caller);

static inline StkChoice
stk_heap_count (size_t size, const void *caller)
{
  return stk_countdown_passes (size) ? (StkChoice){ 0 } : stk_heap_choose (size, caller);
}

static inline void
stk_heap_record_if_chosen (const void *block, size_t size, StkChoice choice, const void *caller)
{
  if (STK_UNLIKELY (choice.is_for_recorder || choice.profiler_total != 0) && block != NULL)
    stk_heap_record (block, size, choice, caller);
}

void stk_heap_record_free (const void *block);

static inline void
stk_heap_before_free (const void *block)
{
  if (STK_UNLIKELY (stk_live_may_contain (block)))
    stk_heap_record_free (block);
}

/* For realloc, of which it is only known afterwards whether it freed the block. */
StkFreeing stk_heap_begin_freeing (const void *block);
void stk_heap_end_freeing (const StkFreeing *freeing, bool is_freed);

/* Runs @function once, within a call of malloc by the runtime: so not in a signal handler. */
void stk_heap_defer_until_runtime_allocates (void (*function) (void));

/* For stoker.h, and for a runtime's own allocator. */
void stk_heap_report_allocation (const void *block, size_t size, unsigned n_skipped);
void stk_heap_report_free (const void *block, unsigned n_skipped);
void stk_heap_report_free_range (const void *start, size_t size, unsigned n_skipped);

#pragma GCC visibility pop
