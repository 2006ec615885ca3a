/* On a busy machine a thread may get its CPU at each tick, and be asleep again before the next. The
 * timer never meets it, and the first function that runs for longer would get all of that time.
 */
#pragma once

#include "agent/writer.h"

#pragma GCC visibility push(hidden)

/* The thread has waited at @stack until @now_ns, or starts a program there. If it has run for long
 * without a sample, that time goes there.
 */
void stk_sampler_catch_up (StkWriter *writer, StkStackKey stack, uint64_t now_ns);

#pragma GCC visibility pop
