/* Two runs of one program never give the same samples, so a small change may mean nothing.
 *
 * A sampled value is a count of samples times what each stands for, and such a count varies by
 * about its square root. A change is noise unless it exceeds two standard deviations of that. It
 * says nothing of how much the runs themselves vary.
 */
#pragma once

#include "analysis/metrics/metric.h"

/* What one sample stands for on each side; 0 where the metric is measured, not sampled. */
typedef struct
{
  double before;
  double after;
} StkNoise;

StkNoise stk_noise_new (const StkProfile *before, const StkProfile *after, const char *metric);

/* FALSE for no change at all. */
gboolean stk_noise_explains (StkNoise self, gint64 before, gint64 after);
