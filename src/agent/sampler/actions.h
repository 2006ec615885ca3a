/* Some of the program's handlers would notice the sampler, so the kernel is given a stand-in for
 * them. The program reads back the action that it gave.
 *
 * - A handler with SA_ONSTACK would run on the agent's signal stack. Its stand-in moves it.
 * - While a thread blocks a signal for the whole process, the kernel wakes some other thread for
 * it, out of a system call. So in a program with threads a sample blocks none of the program's, and
 * each handler has a stand-in. One that finds itself on top of a sample has the handler run after
 * that.
 *
 * Samples may interrupt any handler, whatever its mask.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

void stk_actions_resolve (void);
/* From now on there may be samples. */
void stk_actions_start (void);
/* From now on there may be threads. */
void stk_actions_start_relay (void);
/* The signals that a sample blocks. */
uint64_t stk_actions_get_sample_mask (void);

/* As the system call, whose result it gives. */
long stk_actions_exchange (int number, const StkKernelAction *wanted, StkKernelAction *old);

#pragma GCC visibility pop
