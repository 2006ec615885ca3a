/* Functions that use much of the CPU time, in their own code or in the libraries that they call. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/paths.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"

#define MIN_FIRST_SHARE 0.10
#define MIN_FURTHER_SHARE 0.20
#define MIN_TIME_NS 20000000
#define MIN_SHARE_OF_RUN 0.02
#define MIN_SAMPLES 10
#define INSTRUCTIONS "Ir" /* Valgrind's name for them */

/* The innermost function with more than half of a culprit's value, or 0. */
static StkFunctionId
find_main_leaf (const StkFinder *self, const gint64 *values, const StkCulprit *culprit)
{
  g_autoptr (StkPaths) paths = stk_paths_get (self->profile, self->selection);
  g_autofree gint64 *sums = g_new0 (gint64, self->profile->n_functions);

  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    if (values[stack] > 0 && self->own_functions[stack] == culprit->function)
      {
        StkFunctionId leaf = paths->functions[paths->of_stack[stack]];

        stk_accumulate (&sums[leaf], values[stack]);
        if (sums[leaf] > culprit->value / 2)
          return leaf;
      }
  return 0;
}

static char *
describe (const StkFinder *self,
          const char *metric,
          const StkFinding *finding,
          StkFunctionId leaf,
          gint64 total)
{
  const StkProfile *profile = self->profile;
  StkLocationId outer = profile->locations[finding->location].inlined_into;
  g_autofree char *name = stk_finder_quote (self, finding->function);
  g_autofree char *cost = stk_format_value (finding->cost, finding->unit);
  g_autofree char *share = stk_format_percent (finding->cost, total);
  g_autofree char *other = NULL;
  GString *text = g_string_new (NULL);

  if (g_str_equal (metric, STK_METRIC_WALL))
    g_string_printf (text, _ ("%s took %s, %s of all."), name, cost, share);
  else if (g_str_equal (metric, INSTRUCTIONS))
    g_string_printf (text, _ ("%s ran %s instructions, %s of all."), name, cost, share);
  else if (finding->unit == STK_UNIT_NANOSECONDS)
    g_string_printf (text, _ ("%s used %s of CPU time, %s of all."), name, cost, share);
  else
    g_string_printf (text, _ ("%s has %s samples, %s of all."), name, cost, share);

  if (leaf != 0 && leaf != finding->function)
    g_string_append_printf (g_string_append_c (text, ' '), _ ("Most of that was in %s."),
                            other = stk_finder_quote (self, leaf));
  else if (outer != 0)
    g_string_append_printf (g_string_append_c (text, ' '), _ ("It is inlined into %s."),
                            other = stk_finder_quote (self, profile->locations[outer].function));
  return g_string_free (text, FALSE);
}

/* An imported file may have no CPU time. Wall time will do if it isn't mostly known waiting. */
static const char *
choose_metric (const StkProfile *profile)
{
  static const char *const names[] = { STK_METRIC_CPU, STK_METRIC_SAMPLES, INSTRUCTIONS };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    if (stk_metric_find (profile, names[i], NULL) != NULL)
      return names[i];
  return profile->info.data & STK_DATA_OFF_CPU ? STK_METRIC_CPU : STK_METRIC_WALL;
}

/* V8 samples a thread that runs no script too, and converters pass its labels on. */
static gint64 *
weigh_running (StkFinder *self, const char *metric)
{
  const StkProfile *profile = self->profile;
  gint64 *values = stk_finder_weigh (self, metric);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    if (values[stack] != 0)
      {
        StkLocationId leaf = profile->frames[profile->stacks[stack].frame].location;
        const char *name =
            stk_profile_get_function_name (profile, profile->locations[leaf].function);

        if (*name == '(' && (g_str_equal (name, "(idle)") || g_str_equal (name, "(program)")))
          values[stack] = 0;
      }
  return values;
}

void
stk_find_hot_code (StkFinder *self)
{
  const char *metric = choose_metric (self->profile);
  gboolean is_timed = g_str_equal (metric, STK_METRIC_CPU) || g_str_equal (metric, STK_METRIC_WALL);
  g_autofree gint64 *values = weigh_running (self, metric);
  gint64 total;
  g_autoptr (GArray) culprits = stk_finder_list_culprits (self, values, &total);

  for (guint i = 0; i < MIN (culprits->len, STK_MAX_FINDINGS_OF_A_KIND); i++)
    {
      const StkCulprit *culprit = &g_array_index (culprits, StkCulprit, i);
      double share = stk_fraction (culprit->value, total);
      double share_of_run = is_timed && self->to_ns > self->from_ns
                                ? self->stretch * stk_finder_get_share_of_run (self, culprit->value)
                                : share;
      StkFinding *finding;

      if (share < (i == 0 ? MIN_FIRST_SHARE : MIN_FURTHER_SHARE) || share_of_run < MIN_SHARE_OF_RUN
          || culprit->value < (is_timed ? MIN_TIME_NS : MIN_SAMPLES))
        return;

      finding = stk_finder_add (self, STK_FINDING_CPU, metric, culprit);
      finding->text =
          describe (self, metric, finding, find_main_leaf (self, values, culprit), total);
      finding->advice = g_strdup (_ ("Call it less often, or make its hottest lines cheaper."));
      finding->severity = MIN (share, share_of_run);
    }
}
