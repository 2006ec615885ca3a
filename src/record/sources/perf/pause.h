/* Perf's clock is a hardware timer, set each time that a thread gets a CPU and cancelled when it
 * leaves. In a virtual machine that can take longer than the switch itself, and makes threads that
 * take turns several times slower. The agent's timer costs nothing at a switch.
 *
 * So this pauses perf's samples, and has the timer's stand in: while switches are too many for the
 * budget, while the recording as a whole is over it, and while nobody uses perf's samples anyway.
 * It never does while threads without a timer are busy. Where there is no agent at all, switches
 * lengthen the period instead: a timer that is due after the kernel's next tick is cheap to set.
 */
#pragma once

#include "record/session/overhead.h"
#include "record/session/session-private.h"
#include "record/sources/perf/events.h"

typedef struct
{
  StkSession *session;
  StkPerfEvents *events; /* NULL if the clock can't be paused */
  gboolean is_paused;
  gboolean has_told;
  gint64 barred_until_ns;
  gint64 switch_cost_ns; /* 0 until it has been measured */
  StkOverhead switching; /* what the clock costs, or would cost, at switches */

  /* As of the last review. */
  guint64 n_runs;
  StkLedgerTotals totals;
} StkSamplingPause;

void stk_sampling_pause_init (StkSamplingPause *self, StkSession *session, StkPerfEvents *events);

/* @n_runs is how often threads have got a CPU so far. Returns by what factor the period should be
 * longer than was asked for.
 */
guint stk_sampling_pause_review (StkSamplingPause *self, gint64 now_ns, guint64 n_runs);
