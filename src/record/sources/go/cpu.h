/* Turns snapshots of a Go process's threads into the samples that the agent's timer gives
 * elsewhere: all of them without perf, and with it those for the time that perf misses.
 */
#pragma once

#include "record/sources/go/process.h"
#include "record/sources/go/snapshot.h"

typedef struct _StkGoCpu StkGoCpu;

StkGoCpu *stk_go_cpu_new (StkGoProcess *process, StkGoWorkers *workers);
/* Hands over what it holds back. */
void stk_go_cpu_free (StkGoCpu *self);

/* Takes the answers of the workers, for all processes. */
void stk_go_cpu_take_answers (StkGoWorkers *workers);
/* Asks for a snapshot of each thread that is busy. */
void stk_go_cpu_tick (StkGoCpu *self, gint64 now_ns);
void stk_go_cpu_flush (StkGoCpu *self);

/* The stack of the latest sample, from any source, of the thread whose `m` is at @address; or 0. */
StkStackId stk_go_cpu_get_last_stack (StkGoCpu *self, guint64 address);
