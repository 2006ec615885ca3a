/* No thread sleeps for a goroutine that waits, so its wait shows in no thread's time. This reads
 * the runtime's list of goroutines again and again, and the stacks of those that have parked.
 *
 * A goroutine that is seen to wait gets a thread's row, which later ones that start in the same
 * function carry on. Its running stays with the threads that ran it.
 */
#pragma once

#include "record/sources/go/cpu.h"

typedef struct _StkGoroutines StkGoroutines;

/* @cpu may be NULL, and must outlive the result. */
StkGoroutines *stk_goroutines_new (StkGoProcess *process, StkGoCpu *cpu);
/* Waits that go on are written up to @end_ns. */
void stk_goroutines_free (StkGoroutines *self, gint64 end_ns);

void stk_goroutines_sweep (StkGoroutines *self, gint64 now_ns);
/* Says that the process has not run since the last sweep. */
void stk_goroutines_skip (StkGoroutines *self, gint64 now_ns);
void stk_goroutines_flush (StkGoroutines *self);
