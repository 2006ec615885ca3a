#include "analysis/metrics/weights.h"

#include <math.h>

#include "analysis/metrics/scan.h"
#include "analysis/query/recent.h"
#include "base/large.h"

/* The window shows totals of five metrics, and each new range starts from the last one's. */
#define N_REMEMBERED 8
#define PREFETCH_DISTANCE 32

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
  return stk_recent_new (N_REMEMBERED, weigh_alike, (GDestroyNotify) stk_weights_unref);
}

/* One part's sums. */
typedef struct
{
  gint64 *of_stack;
  gint64 magnitude;
  gboolean subtract;
} Adder;

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer user_data)
{
  Adder *adder = user_data;
  gint64 *of_stack = adder->of_stack;
  gint64 magnitude = adder->magnitude;

  /* Stacks come in any order, so these are cache misses, and better waited for together. */
  for (guint i = 0; i < MIN (n_rows, PREFETCH_DISTANCE); i++)
    __builtin_prefetch (&of_stack[rows[i].stack]);
  for (guint i = 0; i < n_rows; i++)
    {
      __builtin_prefetch (&of_stack[rows[MIN (i + PREFETCH_DISTANCE, n_rows - 1)].stack]);
      stk_accumulate (&magnitude, stk_magnitude (rows[i].value));
      stk_accumulate (&of_stack[rows[i].stack],
                      adder->subtract ? stk_subtract (0, rows[i].value) : rows[i].value);
    }
  adder->magnitude = magnitude;
}

typedef struct
{
  const StkProfile *profile;
  const StkSelection *selection;
  const StkWeights *start; /* may be NULL */
  GCancellable *cancellable;
  StkWeights *result;
  Adder adders[STK_MAX_PARTS];
} Weigher;

/* Adds the rows from one time to another, or takes them away if those are in reverse order. */
static void
add_range (Weigher *self, StkPart part, gint64 from_ns, gint64 to_ns)
{
  StkSelection range = *self->selection;
  Adder *adder = &self->adders[part.index];
  StkScan scan = { self->profile,      .cancellable = self->cancellable,     .func = add_rows,
                   .user_data = adder, .variances = self->result->variances, .part = part };

  range.from_ns = MIN (from_ns, to_ns);
  range.to_ns = MAX (from_ns, to_ns);
  adder->subtract = from_ns > to_ns;
  if (from_ns != to_ns)
    stk_scan_run (&scan, &range, NULL);
}

static void
weigh_part (StkPart part, gpointer user_data)
{
  Weigher *self = user_data;
  Adder *adder = &self->adders[part.index];

  adder->of_stack = stk_large_new0 (gint64, self->profile->n_stacks);
  if (self->start == NULL)
    {
      add_range (self, part, self->result->from_ns, self->result->to_ns);
      return;
    }

  if (part.index == 0)
    {
      memcpy (adder->of_stack, self->start->of_stack, self->profile->n_stacks * sizeof (gint64));
      adder->magnitude = self->start->magnitude;
    }
  add_range (self, part, self->result->from_ns, self->start->from_ns);
  add_range (self, part, self->start->to_ns, self->result->to_ns);
}

typedef struct
{
  const StkProfile *profile;
  const StkSelection *selection;
} Goal;

/* The time that lies in only one of two ranges. */
static double
get_distance (const StkSelection *known, gconstpointer user_data)
{
  const Goal *goal = user_data;
  StkSelection moved = *known;
  gint64 from_ns[2];
  gint64 to_ns[2];

  moved.from_ns = goal->selection->from_ns;
  moved.to_ns = goal->selection->to_ns;
  if (!weigh_alike (&moved, goal->selection))
    return INFINITY;

  stk_selection_get_range (known, goal->profile, &from_ns[0], &to_ns[0]);
  stk_selection_get_range (goal->selection, goal->profile, &from_ns[1], &to_ns[1]);
  return fabs ((double) (from_ns[0] - from_ns[1])) + fabs ((double) (to_ns[0] - to_ns[1]));
}

/* Adjacent ranges add up exactly, so a range that is being dragged needs only its edges scanned. */
static StkWeights *
find_nearby (StkRecent *recent,
             const StkProfile *profile,
             const StkMetric *metric,
             const StkSelection *selection)
{
  gint64 from_ns;
  gint64 to_ns;

  stk_selection_get_range (selection, profile, &from_ns, &to_ns);
  if (!metric->additive || metric->estimated)
    return NULL;
  return stk_recent_find_cheapest (recent, get_distance, &(Goal){ profile, selection },
                                   (double) (to_ns - from_ns));
}

/* @start may be NULL. */
static StkWeights *
weigh (const StkProfile *profile,
       const StkMetric *metric,
       const StkSelection *selection,
       const StkWeights *start,
       GCancellable *cancellable,
       GError **error)
{
  g_autoptr (StkWeights) self = g_atomic_rc_box_new0 (StkWeights);
  Weigher weigher = { profile, selection, start, cancellable, self };
  guint n_parts = stk_scan_count_parts (profile, metric);

  self->metric = metric;
  self->from_ns = selection->from_ns;
  self->to_ns = MAX (selection->from_ns, selection->to_ns);
  if (metric->estimated)
    self->variances = stk_large_new0 (double, profile->n_stacks);
  stk_run_parts (n_parts, weigh_part, &weigher);

  self->of_stack = weigher.adders[0].of_stack;
  self->magnitude = weigher.adders[0].magnitude;
  for (const Adder *adder = weigher.adders + 1; adder < weigher.adders + n_parts; adder++)
    {
      for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
        stk_accumulate (&self->of_stack[stack], adder->of_stack[stack]);
      stk_accumulate (&self->magnitude, adder->magnitude);
      g_free (adder->of_stack);
    }
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL : g_steal_pointer (&self);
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
  g_autoptr (StkWeights) nearby = NULL;
  StkWeights *self;

  if (metric == NULL || g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  key = stk_selection_copy_for_metric (selection, metric->name);
  self = stk_recent_find (recent, key);
  if (self != NULL)
    return self;

  nearby = find_nearby (recent, profile, metric, key);
  self = weigh (profile, metric, key, nearby, cancellable, error);
  /* A sum that stopped at its limit cannot be taken apart again. */
  if (self != NULL && nearby != NULL && self->magnitude == G_MAXINT64)
    {
      stk_weights_unref (self);
      self = weigh (profile, metric, key, NULL, cancellable, error);
    }
  if (self != NULL)
    stk_recent_add (recent, key, self);
  return self;
}

static gint64 *
sum_by_path (const StkWeights *self, const StkProfile *profile, const StkPaths *paths)
{
  gint64 *values = stk_large_new0 (gint64, paths->n_paths);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (self->of_stack[stack] != 0 && paths->of_stack[stack] != STK_PATH_DROPPED)
      stk_accumulate (&values[paths->of_stack[stack]], self->of_stack[stack]);
  return values;
}

gboolean
stk_path_values_init (StkPathValues *self,
                      const StkProfile *profile,
                      const StkSelection *selection,
                      GCancellable *cancellable,
                      GError **error)
{
  g_return_val_if_fail (error == NULL || *error == NULL, FALSE);

  self->weights = stk_weights_get (profile, selection, cancellable, error);
  if (self->weights == NULL)
    return FALSE;

  self->paths = stk_paths_get (profile, selection);
  self->values = sum_by_path (self->weights, profile, self->paths);
  return TRUE;
}

void
stk_path_values_clear (StkPathValues *self)
{
  g_clear_pointer (&self->weights, stk_weights_unref);
  g_clear_pointer (&self->paths, stk_paths_unref);
  g_clear_pointer (&self->values, g_free);
}

gint64 *
stk_paths_sum (const StkPaths *paths, const gint64 *self_values)
{
  gint64 *totals =
      memcpy (stk_large_new (gint64, paths->n_paths), self_values, paths->n_paths * sizeof *totals);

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
