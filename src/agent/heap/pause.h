/* Only a thread itself can show its registers, short of ptrace. So for a leak check the recorder
 * sends each one a signal, whose handler says where they are, and waits.
 */
#pragma once

#include "agent/agent.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

/* Makes sure that the signal comes to the agent. */
void stk_pause_claim_signal (void);
/* For whichever handler of the agent's has the signal. Says whether it was the recorder's. */
bool stk_pause_take_signal (const siginfo_t *info, ucontext_t *context);

/* Keeps the signal away from a call of exec, and lets it come again if that has failed. */
void stk_pause_begin_exec (void);
void stk_pause_end_exec (void);

/* Of the calling thread, in the handler that has this @context. */
StkThreadRoots stk_pause_get_roots (const ucontext_t *context);

/* Sleeps a little. Returns false once the recorder has gone or stands still. Start at zero. */
typedef struct
{
  uint64_t n_rounds;
  uint64_t since_ns;
  uint32_t n_doublings; /* of the shortest sleep */
} StkPauseWait;

bool stk_pause_wait (StkPauseWait *wait);

#pragma GCC visibility pop
