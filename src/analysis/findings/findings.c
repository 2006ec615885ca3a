#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/activity.h"
#include "analysis/findings/findings-private.h"
#include "analysis/findings/own-tree.h"
#include "analysis/findings/quality.h"
#include "analysis/heap/sites.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/runtime-work.h"
#include "analysis/query/units.h"
#include "analysis/trees/functions.h"
#include "base/arithmetic.h"

#define NAME_COLUMNS 48

static const struct
{
  const char *name;
  const char *title;
  StkTopic topic;
} kinds[STK_N_FINDING_KINDS] = {
  [STK_FINDING_CPU] = { "cpu", N_ ("CPU"), STK_TOPIC_CPU },
  [STK_FINDING_WAIT] = { "wait", N_ ("Waiting"), STK_TOPIC_WAITING },
  [STK_FINDING_LOCK] = { "lock", N_ ("Lock"), STK_TOPIC_LOCKS },
  [STK_FINDING_LEAK] = { "leak", N_ ("Leak"), STK_TOPIC_MEMORY },
  [STK_FINDING_GROWTH] = { "growth", N_ ("Growth"), STK_TOPIC_MEMORY },
  [STK_FINDING_PEAK] = { "peak", N_ ("Peak"), STK_TOPIC_MEMORY },
  [STK_FINDING_CHURN] = { "churn", N_ ("Churn"), STK_TOPIC_MEMORY },
  [STK_FINDING_CROSS_THREAD] = { "cross-thread", N_ ("Cross-Thread"), STK_TOPIC_CROSS_THREAD },
  [STK_FINDING_FRAME] = { "frame", N_ ("Slow Frames"), STK_TOPIC_CPU },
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
  return STK_COMPARE (((const StkFunctionSum *) b)->value, ((const StkFunctionSum *) a)->value);
}

GArray *
stk_finder_sum_by_function (const StkFinder *self, const gint64 *values, gint64 *total)
{
  g_autofree StkFunctionSum *sums = g_new0 (StkFunctionSum, self->profile->n_functions);
  GArray *culprits = g_array_new (FALSE, FALSE, sizeof (StkFunctionSum));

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

gboolean
stk_finder_may_name (const StkFinder *self, StkFunctionId function)
{
  return stk_function_get_name (self->profile, function)[0] != '['
         && !stk_function_is_event_loop (self->profile, function)
         && !((self->profile->functions[function].flags & STK_FUNCTION_UNNAMED)
              && stk_function_get_origin (self->profile, function) != STK_ORIGIN_USER);
}

/* "main" or "<module>" could be anything, so work in their own lines goes by its script or program.
 */
static char *
dup_name (const StkProfile *profile, StkFunctionId function)
{
  const char *path = stk_language_is_native (stk_function_get_language (profile, function))
                         ? stk_profile_get_module_name (profile, function)
                         : stk_function_get_file (profile, function);

  return stk_function_is_entry (profile, function) && *path != '\0'
             ? g_path_get_basename (path)
             : g_strdup (stk_function_get_plain_name (profile, function));
}

char *
stk_finder_quote (const StkFinder *self, StkFunctionId function)
{
  g_autofree char *full = stk_function_is_entry (self->profile, function)
                              ? dup_name (self->profile, function)
                              : g_strdup (stk_function_get_name (self->profile, function));
  g_autofree char *name = stk_name_shorten (full, NAME_COLUMNS);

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

static StkLocationId
find_costliest_line (const StkFunctionDetails *details, gboolean is_self)
{
  const StkProfile *profile = details->profile;
  const StkLineCost *top = NULL;

  for (guint i = 0; i < details->lines->len; i++)
    {
      const StkLineCost *line = &g_array_index (details->lines, StkLineCost, i);

      if (top == NULL || (is_self ? line->self > top->self : line->total > top->total))
        top = line;
    }
  for (StkLocationId id = 1; top != NULL && id < profile->n_locations; id++)
    if (profile->locations[id].function == details->cost.function
        && profile->locations[id].file == top->file && profile->locations[id].line == top->line)
      return id;
  return 0;
}

StkFinding *
stk_finder_add_with_proof (StkFinder *self,
                           StkFindingKind kind,
                           StkSelection *proof,
                           StkFunctionId function,
                           gboolean is_self)
{
  g_autoptr (StkFunctionDetails) details =
      function != 0
          ? stk_function_details_new (self->profile, proof, function, self->cancellable, NULL)
          : NULL;
  StkFinding *finding = g_new (StkFinding, 1);

  *finding = (StkFinding){ kind,
                           .advice = g_strdup (""),
                           .cause = "",
                           .name = dup_name (self->profile, function),
                           .function = function,
                           .topic = kinds[kind].topic,
                           .selection = proof };
  if (details != NULL)
    {
      finding->cost = is_self ? details->cost.self : details->cost.total;
      finding->unit = details->metric->unit;
      finding->location = find_costliest_line (details, is_self);
    }
  g_ptr_array_add (self->findings, finding);
  return finding;
}

StkFinding *
stk_finder_add (StkFinder *self, StkFindingKind kind, const char *metric, const StkFunctionSum *sum)
{
  StkFinding *finding = stk_finder_add_with_proof (
      self, kind, stk_selection_copy_for_metric (self->selection, metric), sum->function, FALSE);

  finding->cost = sum->value;
  if (finding->location == 0 || metric == NULL)
    finding->location = stk_stack_find_location (self->profile, sum->stack, sum->function);
  if (stk_finding_kind_is_of_memory (kind))
    finding->gain_bytes = sum->value;
  return finding;
}

void
stk_finding_say (StkFinding *self, const char *format, ...)
{
  g_autofree char *before = self->text;
  g_autofree char *sentence = NULL;
  va_list arguments;

  va_start (arguments, format);
  sentence = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  self->text =
      before != NULL ? g_strconcat (before, " ", sentence, NULL) : g_steal_pointer (&sentence);
}

void
stk_finding_advise (StkFinding *self, const char *cause, const char *advice)
{
  g_free (self->advice);
  self->advice = g_strdup (advice);
  self->cause = cause;
}

static void
free_finding (gpointer data)
{
  StkFinding *finding = data;

  g_free (finding->text);
  g_free (finding->advice);
  g_free (finding->name);
  stk_selection_free (finding->selection);
  g_free (finding);
}

static int
compare_findings (gconstpointer a, gconstpointer b, gpointer is_memory_first)
{
  const StkFinding *x = *(StkFinding *const *) a, *y = *(StkFinding *const *) b;
  int order = stk_finding_kind_is_of_memory (x->kind) - stk_finding_kind_is_of_memory (y->kind);

  if (order != 0)
    return is_memory_first != NULL ? -order : order;
  return STK_COMPARE (y->severity, x->severity);
}

/* The time that it takes to pile memory up is a symptom of that. */
static void
absorb_allocation_time (GPtrArray *findings)
{
  for (guint i = findings->len; i-- > 0;)
    {
      const StkFinding *symptom = findings->pdata[i];

      if (!g_str_equal (symptom->cause, "allocation")
          && !g_str_equal (symptom->cause, "page-faults"))
        continue;
      for (guint j = 0; j < findings->len; j++)
        {
          StkFinding *finding = findings->pdata[j];

          if (symptom->kind == STK_FINDING_CPU && finding->function == symptom->function
              && (finding->kind == STK_FINDING_LEAK || finding->kind == STK_FINDING_GROWTH))
            {
              stk_finding_say (finding, "%s", symptom->text);
              finding->gain_ns = symptom->gain_ns;
              g_ptr_array_remove_index (findings, i);
              break;
            }
        }
    }
}

/* Every program has a heaviest function, so memory that runs away matters more than that. */
static void
sort_findings (GPtrArray *findings)
{
  const StkFinding *first;
  gboolean runs_away = FALSE;

  g_ptr_array_sort_with_data (findings, compare_findings, NULL);
  for (guint i = 0; i < findings->len; i++)
    {
      StkFindingKind kind = ((const StkFinding *) findings->pdata[i])->kind;

      runs_away |= kind == STK_FINDING_LEAK || kind == STK_FINDING_GROWTH;
    }
  first = runs_away ? findings->pdata[0] : NULL;
  if (first != NULL && first->kind != STK_FINDING_LOCK && first->kind != STK_FINDING_WAIT
      && first->kind != STK_FINDING_FRAME)
    g_ptr_array_sort_with_data (findings, compare_findings, findings);
}

/* What a runtime allocates for itself is no fault of its user's. */
static StkFunctionId *
list_sites (const StkProfile *profile, const StkSelection *selection)
{
  StkFunctionId *sites = stk_site_functions_new (profile, selection);
  g_autofree guint8 *is_runtime = g_new (guint8, profile->n_modules);
  const StkStackWork *works = stk_stack_works_get (profile);
  const guint8 *code_kinds = stk_code_kinds_get (profile);

  for (StkModuleId id = 0; id < profile->n_modules; id++)
    is_runtime[id] = stk_module_is_interpreter (profile, id);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    if (sites[stack] != STK_FUNCTION_DROPPED
        && (stk_stack_work_is_background (works[stack])
            || (code_kinds[sites[stack]] == STK_CODE_RUNTIME
                && is_runtime[profile->functions[sites[stack]].module])))
      sites[stack] = stk_function_get_unknown (profile);
  return sites;
}

GPtrArray *
stk_findings_new_with_suppressions (const StkProfile *profile,
                                    const StkSelection *selection,
                                    const char *const *suppressions,
                                    GCancellable *cancellable,
                                    GError **error)
{
  static const struct
  {
    void (*find) (StkFinder *finder);
    gboolean names_sites;
  } rules[] = {
    { stk_find_deadlocks },   { stk_find_delays },       { stk_find_jank },
    { stk_find_leaks, TRUE }, { stk_find_growth, TRUE }, { stk_find_peak, TRUE },
    { stk_find_churn, TRUE },
  };
  g_autoptr (GPtrArray) findings = g_ptr_array_new_with_free_func (free_finding);
  g_autofree StkFunctionId *own_functions = stk_own_functions_new (profile, selection);
  g_autofree StkFunctionId *sites = list_sites (profile, selection);
  StkFinder finder = { profile, selection, suppressions, cancellable, .findings = findings };

  stk_selection_get_range (selection, profile, &finder.from_ns, &finder.to_ns);
  finder.stretch = stk_profile_get_stretch (profile);
  for (guint i = 0; i < G_N_ELEMENTS (rules); i++)
    {
      finder.own_functions = rules[i].names_sites ? sites : own_functions;
      rules[i].find (&finder);
      if (g_cancellable_set_error_if_cancelled (cancellable, error))
        return NULL;
    }
  absorb_allocation_time (findings);
  sort_findings (findings);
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
