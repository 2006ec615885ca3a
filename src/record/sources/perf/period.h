/* A new thread's first sample comes a whole period after its start, so threads that live for less
 * are never sampled. Where the agent's timer doesn't make up for that, the period that new threads
 * inherit is shortened, for as long as such threads use a good part of the CPU time.
 */
#pragma once

#include "record/session/clock.h"

#define STK_PERIOD_MIN (100 * STK_MICROSECOND)
#define STK_PERIOD_REVIEW_INTERVAL (200 * STK_MILLISECOND)
#define STK_PERIOD_SAMPLES_PER_THREAD 3

/* Set the first two members alike, and leave the rest at zero. */
typedef struct
{
  gint64 usual_ns;
  gint64 present_ns;

  /* Since the last review. */
  gint64 reviewed_ns;
  gint64 earlier_run_ns;
  gint64 short_run_ns;
  guint n_short_threads;
} StkPeriod;

/* A thread has ended that used @run_ns. */
static inline void
stk_period_see_thread (StkPeriod *self, gint64 run_ns)
{
  if (run_ns > STK_PERIOD_MIN && run_ns < 2 * self->usual_ns)
    {
      self->short_run_ns += run_ns;
      self->n_short_threads++;
    }
}

/* @run_ns is what all threads have used so far. Returns whether the period has changed. */
static inline gboolean
stk_period_review (StkPeriod *self, gint64 now_ns, gint64 run_ns)
{
  gboolean is_needed =
      self->n_short_threads >= 8 && 10 * self->short_run_ns > run_ns - self->earlier_run_ns;
  gint64 last_ns = self->present_ns;
  gint64 period_ns = self->usual_ns;

  if (now_ns - self->reviewed_ns < STK_PERIOD_REVIEW_INTERVAL
      && !(is_needed && last_ns == self->usual_ns))
    return FALSE;

  /* It varies, so that samples don't always fall at the same points in a thread's life. */
  if (is_needed)
    period_ns = self->short_run_ns / self->n_short_threads / STK_PERIOD_SAMPLES_PER_THREAD
                * g_random_int_range (60, 140) / 100;
  *self = (StkPeriod){ self->usual_ns, MIN (MAX (period_ns, STK_PERIOD_MIN), self->usual_ns),
                       now_ns, run_ns };
  return self->present_ns != last_ns;
}
