/* Some of the program's handlers would notice the sampler, so the kernel is given a stand-in for
 * them. The program reads back the action that it gave.
 *
 * - A handler with SA_ONSTACK would run on the agent's signal stack. Its stand-in moves it.
 * - The program's CPU timers expire on the same ticks as ours, and our signal is delivered first.
 * If our handler blocked theirs, the kernel would wake some other thread for it, out of a system
 * call. So in a program with threads ours begins with those signals open. A stand-in that finds
 * itself on top of ours sends its signal again, to this thread alone, where it waits for the
 * sample's end.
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
/* The signals that the sampler's handler begins with open, and has to block itself. */
uint64_t stk_actions_get_relayed (void);

/* As the system call, whose result it gives. */
long stk_actions_exchange (int number, const StkKernelAction *wanted, StkKernelAction *old);

#pragma GCC visibility pop
