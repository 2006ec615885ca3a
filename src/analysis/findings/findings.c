#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/findings-private.h"
#include "analysis/findings/quality.h"
#include "analysis/heap/sites.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/units.h"
#include "base/arithmetic.h"

#define NAME_COLUMNS 60

static const struct
{
  const char *name;
  const char *title;
  StkTopic topic;
  void (*find) (StkFinder *finder);
} kinds[STK_N_FINDING_KINDS] = {
  [STK_FINDING_CPU] = { "cpu", N_ ("CPU"), STK_TOPIC_CPU, stk_find_hot_code },
  [STK_FINDING_WAIT] = { "wait", N_ ("Waiting"), STK_TOPIC_WAITING, stk_find_waiting },
  [STK_FINDING_LOCK] = { "lock", N_ ("Lock"), STK_TOPIC_LOCKS, stk_find_contention },
  [STK_FINDING_LEAK] = { "leak", N_ ("Leak"), STK_TOPIC_MEMORY, stk_find_leaks },
  [STK_FINDING_GROWTH] = { "growth", N_ ("Growth"), STK_TOPIC_MEMORY, stk_find_growth },
  [STK_FINDING_PEAK] = { "peak", N_ ("Peak"), STK_TOPIC_MEMORY, stk_find_peak },
  [STK_FINDING_CHURN] = { "churn", N_ ("Churn"), STK_TOPIC_MEMORY, stk_find_churn },
  [STK_FINDING_CROSS_THREAD] = { "cross-thread", N_ ("Cross-Thread"), STK_TOPIC_CROSS_THREAD,
                                 stk_find_cross_thread_frees },
  [STK_FINDING_FRAME] = { "frame", N_ ("Slow Frames"), STK_TOPIC_CPU, stk_find_jank },
};

const char *
stk_finding_kind_get_name (StkFindingKind kind)
{
  return kinds[kind].name;
}

const char *
stk_finding_kind_get_title (StkFindingKind kind)
{
  return _ (kinds[kind].title);
}

gint64 *
stk_finder_weigh (const StkFinder *self, const char *metric)
{
  g_autoptr (StkSelection) selection = stk_selection_copy_for_metric (self->selection, metric);
  g_autoptr (StkWeights) weights =
      stk_weights_get (self->profile, selection, self->cancellable, NULL);

  if (weights == NULL)
    return g_new0 (gint64, self->profile->n_stacks);
  return g_memdup2 (weights->of_stack, self->profile->n_stacks * sizeof (gint64));
}

static int
compare_culprits (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkCulprit *) b)->value, ((const StkCulprit *) a)->value);
}

GArray *
stk_finder_list_culprits (const StkFinder *self, const gint64 *values, gint64 *total)
{
  g_autofree StkCulprit *sums = g_new0 (StkCulprit, self->profile->n_functions);
  GArray *culprits = g_array_new (FALSE, FALSE, sizeof (StkCulprit));

  *total = 0;
  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    {
      StkFunctionId function = self->own_functions[stack];

      if (values[stack] <= 0 || function == STK_FUNCTION_DROPPED)
        continue;
      if (sums[function].value == 0 || values[stack] > values[sums[function].stack])
        sums[function].stack = stack;
      sums[function].function = function;
      stk_accumulate (&sums[function].value, values[stack]);
      stk_accumulate (total, values[stack]);
    }

  /* A label such as "[unknown]" is nothing to go and look at. */
  for (StkFunctionId function = 1; function < self->profile->n_functions; function++)
    if (sums[function].value > 0 && stk_function_get_name (self->profile, function)[0] != '[')
      g_array_append_val (culprits, sums[function]);
  g_array_sort (culprits, compare_culprits);
  return culprits;
}

char *
stk_finder_quote (const StkFinder *self, StkFunctionId function)
{
  g_autofree char *name =
      stk_name_shorten (stk_function_get_name (self->profile, function), NAME_COLUMNS);

  return g_strdup_printf (_ ("“%s”"), name);
}

char *
stk_finder_format_amount (gint64 value, StkUnit unit, gboolean estimated)
{
  g_autofree char *amount = (estimated ? stk_format_estimate : stk_format_value) (value, unit);

  return estimated ? g_strdup_printf (_ ("about %s"), amount) : g_steal_pointer (&amount);
}

double
stk_finder_get_share_of_run (const StkFinder *self, gint64 time_ns)
{
  return stk_fraction (time_ns, self->to_ns - self->from_ns);
}

StkFinding *
stk_finder_add (StkFinder *self, StkFindingKind kind, const char *metric, const StkCulprit *culprit)
{
  const StkMetric *found = stk_metric_find (self->profile, metric, NULL);
  StkFinding *finding = g_new0 (StkFinding, 1);

  finding->kind = kind;
  finding->function = culprit->function;
  finding->location = stk_stack_find_location (self->profile, culprit->stack, culprit->function);
  finding->cost = culprit->value;
  finding->unit = found != NULL ? found->unit : STK_UNIT_COUNT;
  finding->topic = kinds[kind].topic;
  finding->selection = stk_selection_copy_for_metric (self->selection, metric);
  g_ptr_array_add (self->findings, finding);
  return finding;
}

static void
free_finding (gpointer data)
{
  StkFinding *finding = data;

  g_free (finding->text);
  g_free (finding->advice);
  stk_selection_free (finding->selection);
  g_free (finding);
}

static int
compare_findings (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE ((*(StkFinding *const *) b)->severity, (*(StkFinding *const *) a)->severity);
}

GPtrArray *
stk_findings_new_with_suppressions (const StkProfile *profile,
                                    const StkSelection *selection,
                                    const char *const *suppressions,
                                    GCancellable *cancellable,
                                    GError **error)
{
  g_autoptr (GPtrArray) findings = g_ptr_array_new_with_free_func (free_finding);
  g_autofree StkFunctionId *own_functions = stk_own_functions_new (profile, selection);
  g_autofree StkFunctionId *sites = stk_site_functions_new (profile, selection);
  StkFinder finder = { profile,
                       selection,
                       suppressions,
                       cancellable,
                       .own_functions = own_functions,
                       .findings = findings };

  stk_selection_get_range (selection, profile, &finder.from_ns, &finder.to_ns);
  finder.stretch = stk_profile_get_stretch (profile);
  for (StkFindingKind kind = 0; kind < STK_N_FINDING_KINDS; kind++)
    {
      double ceiling = 1;

      finder.own_functions =
          kinds[kind].topic == STK_TOPIC_MEMORY || kinds[kind].topic == STK_TOPIC_CROSS_THREAD
              ? sites
              : own_functions;
      kinds[kind].find (&finder);
      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return NULL;

      /* The sort is stable, so this keeps the order that the rule chose. */
      for (guint i = 0; i < findings->len; i++)
        {
          StkFinding *finding = findings->pdata[i];

          if (finding->kind == kind)
            ceiling = finding->severity = CLAMP (finding->severity, 0, ceiling);
        }
    }
  g_ptr_array_sort (findings, compare_findings);
  return g_steal_pointer (&findings);
}

GPtrArray *
stk_findings_new (const StkProfile *profile,
                  const StkSelection *selection,
                  GCancellable *cancellable,
                  GError **error)
{
  return stk_findings_new_with_suppressions (profile, selection, NULL, cancellable, error);
}
