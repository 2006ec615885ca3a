#include "analysis/weights.h"

#include <math.h>

#include "analysis/metric-source.h"
#include "analysis/recent.h"

static void
clear_weights (gpointer data)
{
  StkWeights *self = data;

  g_free (self->of_stack);
  g_free (self->variances);
}

void
stk_weights_unref (StkWeights *self)
{
  g_atomic_rc_box_release_full (self, clear_weights);
}

static gboolean
weigh_alike (const StkSelection *a, const StkSelection *b)
{
  return g_str_equal (a->metric, b->metric) && stk_selection_equal_scope (a, b);
}

static gpointer
create_recent (const StkProfile *profile)
{
  return stk_recent_new (weigh_alike, (GDestroyNotify) stk_weights_unref);
}

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer user_data)
{
  gint64 *of_stack = user_data;

  for (guint i = 0; i < n_rows; i++)
    stk_accumulate (&of_stack[rows[i].stack], rows[i].value);
}

static StkWeights *
weigh (const StkProfile *profile,
       const StkMetric *metric,
       const StkSelection *selection,
       GCancellable *cancellable,
       GError **error)
{
  g_autoptr (StkWeights) self = g_atomic_rc_box_new0 (StkWeights);
  StkScan scan = { profile, .cancellable = cancellable, .func = add_rows };

  self->metric = metric;
  scan.user_data = self->of_stack = g_new0 (gint64, profile->n_stacks);
  if (metric->estimated)
    scan.variances = self->variances = g_new0 (double, profile->n_stacks);
  return stk_scan_run (&scan, selection, error) ? g_steal_pointer (&self) : NULL;
}

StkWeights *
stk_weights_get (const StkProfile *profile,
                 const StkSelection *selection,
                 GCancellable *cancellable,
                 GError **error)
{
  static const StkDerivation derivation = { create_recent, stk_recent_free };
  StkRecent *recent = (StkRecent *) stk_profile_derive (profile, &derivation);
  const StkMetric *metric = stk_metric_find (profile, selection->metric, error);
  g_autoptr (StkSelection) key = NULL;
  StkWeights *self;

  if (metric == NULL || g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  key = stk_selection_copy_for_metric (selection, metric->name);
  self = stk_recent_find (recent, key);
  if (self != NULL)
    return self;

  self = weigh (profile, metric, key, cancellable, error);
  if (self != NULL)
    stk_recent_add (recent, key, self);
  return self;
}

gint64 *
stk_weights_by_path (const StkWeights *self, const StkProfile *profile, const StkPaths *paths)
{
  gint64 *values = g_new0 (gint64, paths->n_paths);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (self->of_stack[stack] != 0 && paths->of_stack[stack] != STK_PATH_DROPPED)
      stk_accumulate (&values[paths->of_stack[stack]], self->of_stack[stack]);
  return values;
}

gint64 *
stk_paths_sum (const StkPaths *paths, const gint64 *self_values)
{
  gint64 *totals = g_memdup2 (self_values, paths->n_paths * sizeof *totals);

  for (StkPathId path = paths->n_paths - 1; path > 0; path--)
    stk_accumulate (&totals[paths->parents[path]], totals[path]);
  return totals;
}

gboolean
stk_metric_get_total (const StkProfile *profile,
                      const StkSelection *selection,
                      StkTotal *total,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (StkWeights) weights = stk_weights_get (profile, selection, cancellable, error);
  g_autoptr (StkPaths) paths = NULL;
  double variance = 0;

  *total = (StkTotal){ 0 };
  if (weights == NULL)
    return FALSE;

  if (selection->transforms->len > 0)
    paths = stk_paths_get (profile, selection);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (paths == NULL || paths->of_stack[stack] != STK_PATH_DROPPED)
      {
        stk_accumulate (&total->value, weights->of_stack[stack]);
        variance += weights->variances != NULL ? weights->variances[stack] : 0;
      }
  total->error = stk_round (2 * sqrt (variance));
  return TRUE;
}
