/* Finds stacks for the CPU time between a thread's last sample and its end.
 *
 * Samples come once a tick, so for threads that live a few ticks or less these last runs are most
 * of the time, and many such threads are never sampled at all. Every sample is equally likely, and
 * so should weigh a whole period. But a thread's first can only weigh what the thread has used so
 * far. Across many threads, what first samples lack equals what last runs have left over. So within
 * a family of like threads the one pays for the other: each thread's total is exact, and each
 * function's is unbiased.
 */
#pragma once

#include "profile/builder.h"

typedef struct _StkLastRuns StkLastRuns;

typedef struct
{
  StkStackId stack;
  gint64 weight_ns;
  gboolean is_in_kernel;
} StkShare;

/* What a thread's samples have shown. Start it at zero. */
typedef struct
{
  StkShare first;
  StkStackId last_stack;
  gint64 total_ns;
} StkSampledLife;

typedef void (*StkShareFunc) (gpointer user_data, StkShare share);

StkLastRuns *stk_last_runs_new (gint64 period_ns);
void stk_last_runs_free (StkLastRuns *self);

void stk_sampled_life_add (StkSampledLife *self, StkShare sample);

/* Hands out @last_run_ns, or nothing if no stack is known. Threads are alike if their @family is.
 */
void stk_last_runs_share (StkLastRuns *self,
                          const char *family,
                          const StkSampledLife *life,
                          gint64 last_run_ns,
                          StkShareFunc func,
                          gpointer user_data);
