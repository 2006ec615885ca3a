/* Conditions and C11's locks take and release mutexes inside libc, past the wrappers. So their own
 * wrappers call these. */
#pragma once

#include "agent/locks/real.h"
#include "agent/locks/waits.h"

#pragma GCC visibility push(hidden)

void stk_mutex_learn_layout (void);
/* Call it before the program's second thread starts. */
void stk_mutex_expect_rivals (void);

int stk_mutex_lock (pthread_mutex_t *mutex, StkDeadline deadline, const void *caller);
int stk_mutex_unlock (pthread_mutex_t *mutex);

/* For its holder, just before a call that unlocks it. */
StkClaim stk_mutex_claim (pthread_mutex_t *mutex);

#pragma GCC visibility pop
