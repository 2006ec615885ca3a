/* A handler ends most sleeps with EINTR, whatever its flags, and the program must not see that of a
 * pause. So the call is made again, for what is left of its time.
 */
#pragma once

#include "agent/agent.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

typedef struct
{
  StkArchCall call; /* with a number of -1 if there is nothing to resume */
  uint64_t since_ns;
} StkResumption;

/* Call it before the handler sleeps. @seen is what the recorder saw before it sent the signal. */
StkResumption stk_resumption_prepare (const ucontext_t *context, const StkSeenSleep *seen);
void stk_resumption_apply (StkResumption *self, ucontext_t *context);

#pragma GCC visibility pop
