/* Copies both sides' paths into one small profile, as two columns, and asks that the usual way. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/weights.h"
#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/trees/call-tree-private.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/functions.h"
#include "analysis/trees/matching.h"
#include "base/error.h"
#include "profile/builder.h"

typedef struct
{
  const StkProfile *profile;
  StkPathValues sums;
  guint8 *has_value; /* for each path: in itself or below */
  guint32 *numbers;  /* for each function; see StkMatchSide */
} Side;

static void
side_clear (Side *self)
{
  stk_path_values_clear (&self->sums);
  g_free (self->has_value);
  g_free (self->numbers);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Side, side_clear)

GPtrArray *
stk_diff_list_metrics (const StkProfile *before, const StkProfile *after)
{
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (after, &n_metrics);
  GPtrArray *common = g_ptr_array_new ();

  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    {
      const StkMetric *other = stk_metric_find (before, metric->name, NULL);

      if (other != NULL && other->unit == metric->unit)
        g_ptr_array_insert (common, metric == stk_metric_find (after, NULL, NULL) ? 0 : -1,
                            (gpointer) metric);
    }
  return common;
}

static const StkMetric *
choose_metric (const StkProfile *before, const StkProfile *after, const char *name, GError **error)
{
  g_autoptr (GPtrArray) common = stk_diff_list_metrics (before, after);
  g_autoptr (GString) choices = g_string_new (NULL);

  for (guint i = 0; i < common->len; i++)
    {
      const StkMetric *metric = common->pdata[i];

      if (name == NULL || g_str_equal (name, metric->name))
        return metric;
      g_string_append_printf (choices, "%s%s", i > 0 ? ", " : "", metric->name);
    }

  if (common->len > 0)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("The profiles do not both have the metric “%s”; they share %s"), name,
                 choices->str);
  else
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("The profiles have no metric in common: one measures %s, the other %s"),
                 stk_metric_find (before, NULL, NULL)->name,
                 stk_metric_find (after, NULL, NULL)->name);
  return NULL;
}

static gboolean
side_init (Side *self,
           const StkProfile *profile,
           const StkSelection *selection,
           const char *metric,
           GCancellable *cancellable,
           GError **error)
{
  g_autoptr (StkSelection) chosen = stk_selection_copy_for_metric (selection, metric);
  const StkPaths *paths;

  if (!stk_path_values_init (&self->sums, profile, chosen, cancellable, error))
    return FALSE;

  paths = self->sums.paths;
  self->profile = profile;
  self->has_value = g_new0 (guint8, paths->n_paths);
  self->numbers = g_new0 (guint32, profile->n_functions);
  for (StkPathId path = paths->n_paths - 1; path > 0; path--)
    if (self->has_value[path] || self->sums.values[path] != 0)
      self->numbers[paths->functions[path]] = self->has_value[path] =
          self->has_value[paths->parents[path]] = TRUE;
  return TRUE;
}

static StkFrameId
copy_function (StkBuilder *builder, const StkProfile *profile, StkFunctionId id)
{
  StkFunction function = profile->functions[id];
  const StkModule *module = &profile->modules[function.module];

  function.name = stk_builder_intern (builder, stk_function_get_plain_name (profile, id));
  function.module =
      stk_builder_intern_module (builder, profile->strings[module->path], NULL, module->flags);
  function.file = stk_builder_intern (builder, profile->strings[function.file]);
  function.language = stk_function_get_language (profile, id);
  function.origin = stk_function_get_origin (profile, id);
  return stk_builder_intern_function_frame (
      builder, stk_builder_intern_source_function (builder, &function));
}

/* @frames are by the numbers of functions. Each describes the first of its matches to be copied. */
static void
copy_side (StkBuilder *builder, const Side *side, StkFrameId *frames, const char *column_name)
{
  const StkMetric *metric = side->sums.weights->metric;
  const StkPaths *paths = side->sums.paths;
  StkColumnId column =
      stk_builder_intern_column (builder, column_name, metric->unit, metric->estimated);
  g_autofree StkStackId *stacks = g_new0 (StkStackId, paths->n_paths);

  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      StkFrameId *frame = &frames[side->numbers[paths->functions[path]]];
      gint64 value = side->sums.values[path];

      if (!side->has_value[path])
        continue;
      if (*frame == 0)
        *frame = copy_function (builder, side->profile, paths->functions[path]);
      stacks[path] = stk_builder_intern_stack (builder, stacks[paths->parents[path]], *frame);
      if (value != 0)
        stk_builder_add_value (builder, &(StkValue){ 0, value, column, stacks[path] });
    }
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const StkDiffRow *x = a;
  const StkDiffRow *y = b;
  gint64 x_change = stk_magnitude (stk_subtract (x->self_after, x->self_before));
  gint64 y_change = stk_magnitude (stk_subtract (y->self_after, y->self_before));

  if (x_change != y_change)
    return STK_COMPARE (y_change, x_change);
  return STK_COMPARE (stk_magnitude (stk_subtract (y->total_after, y->total_before)),
                      stk_magnitude (stk_subtract (x->total_after, x->total_before)));
}

/* Every function of the profile has a value on one side or the other. */
static void
fill_rows (StkDiff *self, const StkFunctionList *before, const StkFunctionList *after)
{
  g_array_set_size (self->rows, self->profile->n_functions);
  for (StkFunctionId function = 0; function < self->profile->n_functions; function++)
    g_array_index (self->rows, StkDiffRow, function).function = function;

  for (guint i = 0; i < before->rows->len + after->rows->len; i++)
    {
      gboolean is_before = i < before->rows->len;
      const StkFunctionCost *cost =
          is_before ? &g_array_index (before->rows, StkFunctionCost, i)
                    : &g_array_index (after->rows, StkFunctionCost, i - before->rows->len);
      StkDiffRow *row = &g_array_index (self->rows, StkDiffRow, cost->function);

      *(is_before ? &row->self_before : &row->self_after) = cost->self;
      *(is_before ? &row->total_before : &row->total_after) = cost->total;
    }
  g_array_remove_index (self->rows, 0);
  g_array_sort (self->rows, compare_rows);
  self->before = before->total;
  self->after = after->total;
}

static gboolean
compare_columns (StkDiff *self,
                 const char *before_column,
                 gboolean invert,
                 GCancellable *cancellable,
                 GError **error)
{
  g_autoptr (StkSelection) before = stk_selection_new (before_column);
  g_autoptr (StkSelection) after = stk_selection_new (self->metric->name);
  g_autoptr (StkFunctionList) before_list =
      stk_function_list_new (self->profile, before, NULL, NULL);
  g_autoptr (StkFunctionList) after_list = stk_function_list_new (self->profile, after, NULL, NULL);
  g_auto (StkPathValues) earlier = { 0 };
  g_auto (StkPathValues) later = { 0 };

  if (!stk_path_values_init (&earlier, self->profile, before, cancellable, error)
      || !stk_path_values_init (&later, self->profile, after, cancellable, error))
    return FALSE;

  fill_rows (self, before_list, after_list);
  self->tree = stk_call_tree_build (&(StkTreeInput){ self->profile, self->metric, later.paths,
                                                     later.values, earlier.values, invert },
                                    cancellable, error);
  return self->tree != NULL;
}

StkDiff *
stk_diff_new (const StkProfile *before,
              const StkSelection *before_selection,
              const StkProfile *after,
              const StkSelection *after_selection,
              GCancellable *cancellable,
              GError **error)
{
  const StkMetric *metric = choose_metric (before, after, after_selection->metric, error);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_auto (Side) earlier = { 0 };
  g_auto (Side) later = { 0 };
  g_autoptr (StkDiff) self = NULL;
  g_autofree char *before_column = NULL;
  g_autofree StkFrameId *frames = NULL;
  guint32 n_numbers;

  if (metric == NULL
      || !side_init (&later, after, after_selection, metric->name, cancellable, error)
      || !side_init (&earlier, before, before_selection, metric->name, cancellable, error))
    return NULL;

  n_numbers = stk_match_functions (
      (StkMatchSide[]){ { before, earlier.numbers }, { after, later.numbers } });
  frames = g_new0 (StkFrameId, n_numbers + 1);
  before_column = g_strconcat (metric->name, " before", NULL);
  copy_side (builder, &later, frames, metric->name);
  copy_side (builder, &earlier, frames, before_column);

  self = g_new0 (StkDiff, 1);
  self->profile = stk_builder_snapshot (builder);
  self->metric = stk_metric_find (self->profile, metric->name, NULL);
  self->noise = stk_noise_new (before, after, metric->name);
  self->rows = g_array_new (FALSE, TRUE, sizeof (StkDiffRow));
  if (!compare_columns (self, before_column, after_selection->invert, cancellable, error))
    return NULL;
  return g_steal_pointer (&self);
}

void
stk_diff_free (StkDiff *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->rows);
  g_clear_pointer (&self->tree, stk_call_tree_unref);
  g_free (self);
}

gboolean
stk_diff_exceeds (const StkDiff *self, double percent)
{
  return (long double) stk_subtract (self->after, self->before) * 100
         > (long double) percent * stk_magnitude (self->before);
}

gboolean
stk_thread_is_baseline (const StkProfile *profile, StkThreadId thread)
{
  return g_str_has_suffix (profile->strings[profile->threads[thread].name], STK_NAME_BASELINE);
}

gboolean
stk_profile_has_baseline (const StkProfile *profile)
{
  for (StkThreadId id = 1; id < profile->n_threads && profile->n_values > 0; id++)
    if (stk_thread_is_baseline (profile, id))
      return TRUE;
  return FALSE;
}

gint64
stk_get_whole (const StkProfile *profile, const StkMetric *metric, gint64 total)
{
  gint64 baseline = 0;

  if (!stk_profile_has_baseline (profile))
    return total;
  for (const StkValue *row = profile->values; row < profile->values + profile->n_values; row++)
    if (stk_thread_is_baseline (profile, row->thread)
        && g_str_equal (profile->strings[profile->columns[row->column].name], metric->name))
      stk_accumulate (&baseline, stk_magnitude (row->value));
  return baseline != 0 ? baseline : total;
}
