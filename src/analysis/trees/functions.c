#include "analysis/trees/functions.h"

#include "analysis/metrics/weights.h"
#include "analysis/query/names.h"
#include "analysis/trees/source-lines.h"
#include "base/arithmetic.h"

/* Sums by function during a walk. A total grows only where its function is not on the stack yet. */
typedef struct
{
  gint64 self;
  gint64 total;
  guint32 n_on_stack;
} Tally;

static inline void
tally_visit (Tally *tally, const StkPathWalk *walk, const gint64 *values, const gint64 *totals)
{
  if (walk->leaving)
    {
      tally->n_on_stack--;
      return;
    }
  stk_accumulate (&tally->self, values[walk->path]);
  if (tally->n_on_stack++ == 0)
    stk_accumulate (&tally->total, totals[walk->path]);
}

static int
compare_by_total (gconstpointer a, gconstpointer b, gpointer profile)
{
  const StkFunctionCost *x = a;
  const StkFunctionCost *y = b;

  if (x->total != y->total)
    return STK_COMPARE (y->total, x->total);
  return strcmp (stk_function_get_plain_name (profile, x->function),
                 stk_function_get_plain_name (profile, y->function));
}

static int
compare_by_self (gconstpointer a, gconstpointer b, gpointer profile)
{
  const StkFunctionCost *x = a;
  const StkFunctionCost *y = b;

  return x->self != y->self && x->self != -y->self
             ? STK_COMPARE (stk_magnitude (y->self), stk_magnitude (x->self))
             : compare_by_total (a, b, profile);
}

static GArray *
list_tallies (const StkProfile *profile, const Tally *tallies, GCompareDataFunc compare)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (StkFunctionCost));

  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    {
      StkFunctionCost cost = { tallies[function].self, tallies[function].total, function };

      if (cost.self != 0 || cost.total != 0)
        g_array_append_val (rows, cost);
    }
  g_array_sort_with_data (rows, compare, (gpointer) profile);
  return rows;
}

StkFunctionList *
stk_function_list_new (const StkProfile *profile,
                       const StkSelection *selection,
                       GCancellable *cancellable,
                       GError **error)
{
  g_auto (StkPathValues) sums = { 0 };
  g_autofree gint64 *totals = NULL;
  g_autofree Tally *tallies = NULL;
  StkFunctionList *self;

  if (!stk_path_values_init (&sums, profile, selection, cancellable, error))
    return NULL;

  totals = stk_paths_sum (sums.paths, sums.values);
  tallies = g_new0 (Tally, profile->n_functions);
  for (StkPathWalk walk = { 0 }; stk_paths_walk (sums.paths, &walk, TRUE);)
    tally_visit (&tallies[sums.paths->functions[walk.path]], &walk, sums.values, totals);

  self = g_new (StkFunctionList, 1);
  *self = (StkFunctionList){ stk_profile_ref (profile), sums.weights->metric, totals[0],
                             list_tallies (profile, tallies, compare_by_self) };
  return self;
}

void
stk_function_list_free (StkFunctionList *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->rows);
  g_free (self);
}

static void
tally_calls (StkFunctionDetails *self, const StkPaths *paths, const gint64 *values)
{
  const StkProfile *profile = self->profile;
  g_autofree gint64 *totals = stk_paths_sum (paths, values);
  g_autofree Tally *callers = g_new0 (Tally, profile->n_functions);
  g_autofree Tally *callees = g_new0 (Tally, profile->n_functions);
  Tally own = { 0 };

  for (StkPathWalk walk = { 0 }; stk_paths_walk (paths, &walk, TRUE);)
    {
      StkPathId parent = paths->parents[walk.path];
      StkFunctionId function = paths->functions[walk.path];

      if (function == self->cost.function)
        tally_visit (&own, &walk, values, totals);
      if (parent != 0 && function == self->cost.function)
        tally_visit (&callers[paths->functions[parent]], &walk, values, totals);
      if (parent != 0 && paths->functions[parent] == self->cost.function)
        tally_visit (&callees[function], &walk, values, totals);
    }

  self->selection_total = totals[0];
  self->cost.self = own.self;
  self->cost.total = own.total;
  self->callers = list_tallies (profile, callers, compare_by_total);
  self->callees = list_tallies (profile, callees, compare_by_total);
}

static StkStringId
find_main_file (const GArray *lines)
{
  StkStringId best_file = 0;
  gint64 best_cost = -1;
  gint64 cost = 0;

  for (guint i = 0; i < lines->len; i++)
    {
      const StkLineCost *line = &g_array_index (lines, StkLineCost, i);

      if (i > 0 && line->file != line[-1].file)
        cost = 0;
      stk_accumulate (&cost, stk_magnitude (line->total));
      if (cost > best_cost)
        {
          best_cost = cost;
          best_file = line->file;
        }
    }
  return best_file;
}

StkFunctionDetails *
stk_function_details_new (const StkProfile *profile,
                          const StkSelection *selection,
                          StkFunctionId function,
                          GCancellable *cancellable,
                          GError **error)
{
  g_auto (StkPathValues) sums = { 0 };
  StkFunctionDetails *self;

  if (!stk_path_values_init (&sums, profile, selection, cancellable, error))
    return NULL;

  self = g_new0 (StkFunctionDetails, 1);
  self->profile = stk_profile_ref (profile);
  self->metric = sums.weights->metric;
  self->cost.function = function;
  tally_calls (self, sums.paths, sums.values);
  self->lines = stk_source_lines_new (profile, sums.weights, sums.paths, function);
  self->file = find_main_file (self->lines);
  return self;
}

void
stk_function_details_free (StkFunctionDetails *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->callers);
  g_array_unref (self->callees);
  g_array_unref (self->lines);
  g_free (self);
}
