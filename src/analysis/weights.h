/* A selection's value at each stack and at each path: the first step of every tree and list. */
#pragma once

#include "analysis/metric.h"
#include "analysis/paths.h"

typedef struct
{
  const StkMetric *metric;
  gint64 *of_stack;
  double *variances; /* by stack; NULL unless the metric is estimated */

  gint64 from_ns;
  gint64 to_ns;
  gint64 magnitude; /* no sum on the way was further from 0 */
} StkWeights;

/* Only the selection's metric, range and threads matter. Recent results are remembered. */
StkWeights *stk_weights_get (const StkProfile *profile,
                             const StkSelection *selection,
                             GCancellable *cancellable,
                             GError **error);
void stk_weights_unref (StkWeights *self);

/* The self value of each path. */
gint64 *
stk_weights_by_path (const StkWeights *self, const StkProfile *profile, const StkPaths *paths);
/* The total of each path, given its self value. */
gint64 *stk_paths_sum (const StkPaths *paths, const gint64 *self_values);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkWeights, stk_weights_unref)
