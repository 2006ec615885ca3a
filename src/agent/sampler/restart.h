/* Gives a system call the EINTR that the program's own signal would have given it.
 *
 * A tick during a call raises our signal as the call ends. If another signal has ended it, the
 * kernel still delivers ours first, and lets the first handler's SA_RESTART decide for both.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

/* These take the context of a sample. The first is for a handler without SA_RESTART that has come
 * during it, and the second for a sample that keeps the program's signals pending.
 */
void stk_restart_cancel (ucontext_t *context);
void stk_restart_correct (ucontext_t *context);

#pragma GCC visibility pop
