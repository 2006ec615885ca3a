/* A profile has far more events than stacks, and every tree and list needs only their sums. Weights
 * are a selection's value at each stack, and from there at each path.
 */
#pragma once

#include "analysis/metrics/metric.h"
#include "analysis/query/paths.h"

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

/* A selection, weighed and transformed. */
typedef struct
{
  StkWeights *weights;
  StkPaths *paths;
  gint64 *values; /* the self value of each path */
} StkPathValues;

/* @self must be zero. Clear it also after a failure. */
gboolean stk_path_values_init (StkPathValues *self,
                               const StkProfile *profile,
                               const StkSelection *selection,
                               GCancellable *cancellable,
                               GError **error);
void stk_path_values_clear (StkPathValues *self);

/* The total of each path, given its self value. */
gint64 *stk_paths_sum (const StkPaths *paths, const gint64 *self_values);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkWeights, stk_weights_unref)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkPathValues, stk_path_values_clear)
