/* A probe costs some microseconds, and a program may sleep a million times a second. This keeps
 * probing to a small share of one core.
 *
 * While the budget lasts, every sleep is looked at. Once it is overdrawn, a thread must have gone
 * unseen for a time that grows with the debt, so the cost settles at the share, and the longest
 * waits are the ones that get probed.
 */
#pragma once

#include "record/session/clock.h"

#define STK_PROBE_PERCENT 5
#define STK_PROBE_RESERVE (10 * STK_MILLISECOND)
#define STK_PROBE_DELAY_PER_DEBT 40
/* A look that took longer was preempted, or had to load a binary. */
#define STK_PROBE_MAX_COST (60 * STK_MICROSECOND)

/* Zero bytes are a full budget. */
typedef struct
{
  gint64 spent_ns;
  gint64 refilled_ns;
} StkProbeBudget;

static inline void
stk_probe_budget_refill (StkProbeBudget *self, gint64 now_ns, guint thinning)
{
  gint64 earned_ns = (now_ns - self->refilled_ns) * STK_PROBE_PERCENT / 100 / thinning;

  self->spent_ns = MAX (self->spent_ns - earned_ns, 0);
  self->refilled_ns = now_ns;
}

static inline void
stk_probe_budget_spend (StkProbeBudget *self, gint64 cost_ns)
{
  self->spent_ns += MIN (cost_ns, STK_PROBE_MAX_COST);
}

static inline gint64
stk_probe_budget_get_delay (const StkProbeBudget *self)
{
  return MAX (self->spent_ns - STK_PROBE_RESERVE, 0) * STK_PROBE_DELAY_PER_DEBT;
}
