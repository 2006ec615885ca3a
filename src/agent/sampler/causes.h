/* No timer runs while the kernel makes a process, loads a program or frees either, and in a build
 * that is a good part of all CPU time. Its amount is measured. These find the stacks that it
 * belongs under: the calls of fork, exec and exit, and the roots of the loader and of a thread.
 *
 * A process's first stack costs as much as a tenth of a very short life. So the parent takes the
 * stack where it can, and a short process mostly relies on the exits of its likes.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

void stk_causes_resolve (void);
void stk_causes_fork_child (void);

/* For the handover to a new program. @function is what was called, and is added to the stack. */
StkStartCause stk_causes_find_for_exec (const void *function);
/* The same for a call that makes the process too. */
StkStartCause stk_causes_find_for_spawn (const void *function);

/* Fills in the stacks for the calling thread, of which @start has the origin and the clocks. */
void stk_causes_find_for_start (StkWriter *writer, StkSamplerStartMessage *start);

/* The stack that called exit(), or else @function; or 0 if that is not worth its cost. @stop has
 * the clock and the name.
 */
StkStackKey stk_causes_find_for_exit (StkWriter *writer,
                                      const StkSamplerStopMessage *stop,
                                      const void *function);

#pragma GCC visibility pop
