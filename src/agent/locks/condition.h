/* Condition variables. Waiting for one is idling, but waiting to get the mutex back is contention.
 *
 * glibc takes the mutex back out of sight, so that wait is inferred. A signal notes on the mutex
 * how many threads it has woken. If a holder then keeps the mutex for long, and the mutex says that
 * somebody has tried it, those threads count as its waiters from then on.
 */
#pragma once

#include "agent/locks/contention.h"
#include "agent/locks/real.h"

#pragma GCC visibility push(hidden)

int stk_condition_wait (pthread_cond_t *condition,
                        pthread_mutex_t *mutex,
                        StkDeadline deadline,
                        StkConditionAbi abi,
                        const void *caller);
/* Call it just before the real signal or broadcast. */
void stk_condition_note_wake (const pthread_cond_t *condition,
                              StkConditionAbi abi,
                              bool wakes_all,
                              const void *caller);

#pragma GCC visibility pop
