/* Gives a system call the EINTR that the program's own signal would have given it.
 *
 * A tick during a call raises our signal as the call ends. If another signal has ended it, the
 * kernel still delivers ours first, and lets the first handler's SA_RESTART decide for both.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

/* For the context of the sampler's handler. */
void stk_restart_correct (ucontext_t *context);

#pragma GCC visibility pop
