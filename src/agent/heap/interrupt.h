/* Ctrl-C is how a server is stopped, and it ends a program that has no handler before anything can
 * look for lost blocks. So while SIGINT has its default action, the kernel is given a handler that
 * waits for the check, and then lets the signal end the process. The program reads back the
 * default.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

/* @before_death runs in the signal's handler. */
void stk_interrupt_start (void (*before_death) (const ucontext_t *context));
/* For good. */
void stk_interrupt_stop (void);

/* The program has set an action for the signal @number, which may be the default. */
void stk_interrupt_see_action (int number);
/* Returns the action that the program is to see where the kernel has @found. */
StkKernelAction stk_interrupt_reveal (StkKernelAction found);
bool stk_interrupt_is_handler (const void *handler);

#pragma GCC visibility pop
