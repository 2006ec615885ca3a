/* What the wrappers of calls that wake or wait tell the recorder; see protocol/wakeups.h. */
#pragma once

#include "agent/agent.h"
#include "protocol/wakeups.h"

#pragma GCC visibility push(hidden)

/* Call it before what wakes. @flags are StkPostFlags. Without a @caller it takes no stack. Returns
 * the time, or 0 if nothing was recorded.
 */
uint64_t stk_wakeups_post (uint64_t object, unsigned flags, const void *caller);
/* For a thread that learns only afterwards that it woke others at @time_ns. */
uint64_t
stk_wakeups_post_at (uint64_t object, unsigned flags, const void *caller, uint64_t time_ns);

/* @how is a StkWokenKind and StkWokenFlags. A call too quick to have slept is left out, unless it
 * was for an end or a start.
 */
void stk_wakeups_end_wait (uint64_t object, unsigned how, const void *caller, uint64_t begin_ns);

/* A bad pointer is for the real call to refuse. @size is at most a page. */
static inline bool
stk_wakeups_can_read (const void *start, size_t size)
{
  uintptr_t first = (uintptr_t) start, last = first + size - 1;

  return (first >= stk_agent_thread.stack_low && first <= last && last < stk_agent_thread.stack_top)
         || (stk_agent_is_readable (first)
             && ((first ^ last) < STK_ARCH_MIN_PAGE_SIZE || stk_agent_is_readable (last)));
}

/* The time, or 0 if wake-ups are not being recorded. */
static inline uint64_t
stk_wakeups_begin (void)
{
  return stk_agent_records (STK_FEATURE_WAKEUPS) && stk_agent_thread.depth == 0
             ? stk_clock_read_unfenced_ns (&stk_agent.clock)
             : 0;
}

#pragma GCC visibility pop
