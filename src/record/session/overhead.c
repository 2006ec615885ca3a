#include "record/session/overhead.h"

#define BORNE_DEBT (50 * STK_MILLISECOND)
/* Opening a large binary must not be paid for with minutes of thin sampling. */
#define MAX_DEBT (2 * BORNE_DEBT)
#define MIN_TIME_TO_RELAX (200 * STK_MILLISECOND)

void
stk_overhead_review (StkOverhead *self, StkOverheadReading now)
{
  gint64 cost_ns, allowed_ns;

  g_return_if_fail (self != NULL && self->thinning > 0);

  cost_ns = now.cost_ns - self->last.cost_ns;
  allowed_ns =
      MAX (now.run_ns - self->last.run_ns, now.time_ns - self->last.time_ns) * self->percent / 100;
  self->last = now;
  if (self->percent == 0)
    return;

  self->debt_ns = CLAMP (self->debt_ns + cost_ns - allowed_ns, 0, MAX_DEBT);
  if (self->debt_ns > BORNE_DEBT && cost_ns > allowed_ns)
    {
      self->thinning = MIN (2 * self->thinning, STK_OVERHEAD_MAX_THINNING);
      self->changed_ns = now.time_ns;
    }
  else if (self->debt_ns < BORNE_DEBT / 2 && cost_ns < allowed_ns && self->thinning > 1
           && now.time_ns - self->changed_ns >= MIN_TIME_TO_RELAX)
    {
      self->thinning /= 2;
      self->changed_ns = now.time_ns;
    }
}
