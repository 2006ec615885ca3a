/* A runtime builds its locks from libc's parts: the GIL from a condition, threading.Lock from a
 * semaphore. Taken at face value, waiting for them would be idling, with no holder. The wrappers of
 * those parts ask here what is really meant.
 */
#pragma once

#include "agent/locks/waits.h"
#include "agent/runtime/runtime.h"

#pragma GCC visibility push(hidden)

static inline bool
stk_is_global_lock_condition (const void *condition)
{
  return stk_agent_is_in_runtime (condition)
         && stk_agent_find_global_lock (condition).condition == (uintptr_t) condition;
}

/* Around each wait on its condition. All those until the thread gets the lock count as one. */
void stk_global_lock_before_wait (const void *condition, const void *caller);
void stk_global_lock_after_wait (const void *condition);
/* As the holder signals the condition. */
void stk_global_lock_release (const void *condition);

/* As stk_wait_begin(), for a semaphore that may stand for one of the language's locks. */
StkWaitToken
stk_runtime_lock_begin_wait (const void *semaphore, unsigned flags, const void *caller);
/* The entry of the lock that posting @semaphore lets go of, with its address, or NULL. */
StkContention *stk_runtime_lock_find_contention (const void *semaphore, const void **lock);

#pragma GCC visibility pop
