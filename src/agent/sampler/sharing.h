/* The sampler's two signals are glibc's, which still has to get its own. Since 2.34 it installs its
 * handler for the sample signal only when the second thread is made, in the place of ours.
 *
 * That handler ignores timers, so no harm is done until the new thread claims the signal again. But
 * threads that glibc makes for itself may never enter the agent. So a slow timer does the claiming,
 * for as long as glibc's handler has yet to appear.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

/* It runs on the agent's signal stack, where none of the program's handlers can interrupt it. */
typedef void (*StkSampleHandler) (const ucontext_t *context);

bool stk_sharing_claim (StkSampleHandler sample_handler);
/* For the first thread of a process. */
void stk_sharing_start_reclaiming (void);
void stk_sharing_fork_child (void);

#pragma GCC visibility pop
