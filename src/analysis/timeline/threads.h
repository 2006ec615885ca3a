/* Stacks don't show that one thread did all the work while the others slept. This gives each
 * thread's time in each state within a selection.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef struct
{
  StkThreadId thread;
  gint64 value;                  /* of the selection's metric */
  gint64 state_ns[STK_N_STATES]; /* the time in each StkThreadState */
} StkThreadTime;

/* The StkThreadTime of each selected thread that lived or did something in the range. They are
 * grouped by process, and the busiest process and thread come first; with the critical path as
 * the metric, those that have most of it.
 */
GArray *stk_thread_times_new (const StkProfile *profile,
                              const StkSelection *selection,
                              GCancellable *cancellable,
                              GError **error);

/* The sum of @times over its threads. */
StkThreadTime stk_thread_times_sum (const GArray *times);
gint64 stk_thread_time_get_off_cpu (const StkThreadTime *self);
/* The off-CPU state with the most time. */
StkThreadState stk_thread_time_get_main_wait (const StkThreadTime *self);

/* When a thread ended, or the profile did. */
gint64 stk_thread_get_end (const StkProfile *profile, StkThreadId thread);
gboolean stk_thread_is_main (const StkProfile *profile, StkThreadId thread);
