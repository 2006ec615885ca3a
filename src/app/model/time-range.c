#include "config.h"

#include "app/model/time-range.h"

#include <math.h>

#define SHORTEST_NS 1000
#define LONGEST_NS (G_MAXINT64 / 16)

StkTimeRange
stk_time_range_all (const StkProfile *profile)
{
  return (StkTimeRange){ 0, CLAMP (profile->info.duration_ns, SHORTEST_NS, LONGEST_NS) };
}

StkTimeRange
stk_time_range_selected (const StkProfile *profile, const StkSelection *selection)
{
  StkTimeRange range;

  stk_selection_get_range (selection, profile, &range.from_ns, &range.to_ns);
  return stk_time_range_fit (range, stk_time_range_all (profile));
}

gboolean
stk_time_range_equal (StkTimeRange a, StkTimeRange b)
{
  return a.from_ns == b.from_ns && a.to_ns == b.to_ns;
}

StkTimeRange
stk_time_range_fit (StkTimeRange range, StkTimeRange bounds)
{
  gint64 from_ns = CLAMP (range.from_ns, -2 * LONGEST_NS, 2 * LONGEST_NS);
  gint64 span_ns = CLAMP (range.to_ns, from_ns, 4 * LONGEST_NS) - from_ns;

  span_ns = CLAMP (span_ns, SHORTEST_NS, bounds.to_ns - bounds.from_ns);
  from_ns = CLAMP (from_ns, bounds.from_ns, bounds.to_ns - span_ns);
  return (StkTimeRange){ from_ns, from_ns + span_ns };
}

StkTimeRange
stk_time_range_move (
    StkTimeRange self, StkTimeRange bounds, double pivot, double factor, double shift)
{
  double span_ns = (double) (self.to_ns - self.from_ns);
  double new_span_ns =
      CLAMP (span_ns * factor, SHORTEST_NS, (double) (bounds.to_ns - bounds.from_ns));

  self.from_ns +=
      (gint64) (CLAMP (pivot, 0, 1) * (span_ns - new_span_ns) + CLAMP (shift, -1, 1) * new_span_ns);
  self.to_ns = self.from_ns + (gint64) ceil (new_span_ns);
  return stk_time_range_fit (self, bounds);
}

double
stk_time_range_locate (StkTimeRange self, gint64 time_ns)
{
  return (double) ((__int128) time_ns - self.from_ns) / (double) (self.to_ns - self.from_ns);
}

gint64
stk_time_range_get_time (StkTimeRange self, double fraction)
{
  return self.from_ns + llround (CLAMP (fraction, 0, 1) * (double) (self.to_ns - self.from_ns));
}

gint64
stk_time_range_choose_step (StkTimeRange self, double n_steps)
{
  double least_ns = (double) (self.to_ns - self.from_ns) / MAX (n_steps, 1);
  gint64 power = 1;

  while ((double) power * 5 < least_ns)
    power *= 10;

  if ((double) power >= least_ns)
    return power;
  return (double) power * 2 >= least_ns ? power * 2 : power * 5;
}
