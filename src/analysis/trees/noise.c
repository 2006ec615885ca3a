#include "analysis/trees/noise.h"

#include <math.h>

#include "base/arithmetic.h"

static StkTotal
get_total (const StkProfile *profile, const char *metric)
{
  g_autoptr (StkSelection) all = stk_selection_new (metric);
  StkTotal total = { 0 };

  stk_metric_get_total (profile, all, &total, NULL, NULL);
  return total;
}

static double
get_sample_value (const StkProfile *profile, const char *name)
{
  const StkMetric *metric = stk_metric_find (profile, name, NULL);
  const char *interval = stk_profile_get_property (profile, STK_PROPERTY_HEAP_INTERVAL);
  StkTotal total;

  if (g_str_equal (name, STK_METRIC_SAMPLES))
    return 1;
  if (g_str_equal (name, STK_METRIC_CPU))
    return stk_fraction (get_total (profile, name).value,
                         get_total (profile, STK_METRIC_SAMPLES).value);
  if (metric == NULL || !metric->estimated)
    return 0;
  if (metric->unit == STK_UNIT_BYTES && interval != NULL)
    return g_ascii_strtod (interval, NULL);

  total = get_total (profile, name);
  return stk_fraction (total.error, total.value) * (double) total.error / 4;
}

StkNoise
stk_noise_new (const StkProfile *before, const StkProfile *after, const char *metric)
{
  g_return_val_if_fail (before != NULL && after != NULL && metric != NULL, (StkNoise){ 0 });

  return (StkNoise){ get_sample_value (before, metric), get_sample_value (after, metric) };
}

gboolean
stk_noise_explains (StkNoise self, gint64 before, gint64 after)
{
  const double variance = fabs (self.before * (double) before) + fabs (self.after * (double) after);

  return before != after && fabs ((double) after - (double) before) <= 2 * sqrt (variance);
}
