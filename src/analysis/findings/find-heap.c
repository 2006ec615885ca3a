/* For a profile of the heap alone: what was not freed, and churn. */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/findings/findings-private.h"
#include "analysis/heap/heap.h"
#include "analysis/query/names.h"
#include "analysis/query/origin.h"
#include "analysis/query/units.h"

#define MIN_STEADY_BYTES (16 << 10)
#define MIN_STEADY_BLOCKS 100
/* Memory that did not build up steadily needs more, in each process and in many blocks. */
#define MIN_OTHER_BYTES (64 << 10)
#define MIN_OTHER_BLOCKS 100
#define MIN_OTHER_SHARE 0.25
#define MIN_FURTHER_SHARE 0.2
#define NS_TO_DOUBLE 3600e9

#define MIN_CHURN_BLOCKS 20000
/* A rough cost of a malloc() and its free(). */
#define BLOCK_COST_NS 50

static char *
describe_leak (const StkFinder *self, const StkHeapSite *site, gboolean estimated)
{
  g_autofree char *name = stk_finder_quote (self, site->function);
  g_autofree char *bytes = stk_finder_format_amount (site->leaked_bytes, STK_UNIT_BYTES, estimated);
  g_autofree char *count = stk_finder_format_amount (site->leaked_count, STK_UNIT_COUNT, estimated);

  if (site->leaked_count == 0)
    return g_strdup_printf (_ ("%s allocated %s that were not freed."), name, bytes);
  if (site->leak == STK_LEAK_STEADY)
    return g_strdup_printf (
        ngettext ("Memory from %s grew steadily: %s in %s block were not freed.",
                  "Memory from %s grew steadily: %s in %s blocks were not freed.",
                  site->leaked_count),
        name, bytes, count);
  return g_strdup_printf (ngettext ("%s allocated %s in %s block that was not freed.",
                                    "%s allocated %s in %s blocks that were not freed.",
                                    site->leaked_count),
                          name, bytes, count);
}

/* A script makes a block for every value, and keeps its modules to the end. Its author has no say
 * in either, and what the blocks cost shows in the function's CPU time.
 */
static gboolean
is_script (const StkProfile *profile, StkFunctionId function)
{
  return !stk_language_is_native (stk_function_get_language (profile, function));
}

/* Modules load one after the other, which looks like growth. */
static gboolean
is_importing (const StkProfile *profile, StkStackId stack)
{
  for (; stack != 0; stack = profile->stacks[stack].parent)
    {
      StkLocationId location = profile->frames[profile->stacks[stack].frame].location;

      if (g_str_has_prefix (profile->strings[profile->locations[location].file],
                            "<frozen importlib"))
        return TRUE;
    }
  return FALSE;
}

/* A program that is still running holds much that it will free. Only what would soon double the
 * largest process is news.
 */
static gboolean
is_in_ordinary_use (const StkProfile *profile, const StkHeapSite *site)
{
  gint64 size = 0;

  if (stk_profile_get_property (profile, STK_PROPERTY_STOPPED) == NULL)
    return FALSE;
  for (StkProcessId id = 1; id < profile->n_processes; id++)
    size = MAX (size, profile->processes[id].peak_rss_bytes);
  return site->leak != STK_LEAK_STEADY
         || stk_fraction (site->growth_bytes, profile->info.duration_ns) * NS_TO_DOUBLE
                < (double) size;
}

static gboolean
is_worth_telling (const StkHeapReport *report, const StkHeapSite *site, const StkHeapSite *first)
{
  if (stk_function_get_name (report->profile, site->function)[0] == '['
      || is_importing (report->profile, site->stack) || is_in_ordinary_use (report->profile, site))
    return FALSE;
  if (site->leak == STK_LEAK_STEADY)
    return (site->growth_bytes >= MIN_STEADY_BYTES || site->leaked_count >= MIN_STEADY_BLOCKS)
           && (first == NULL
               || stk_fraction (site->growth_bytes, first->growth_bytes) >= MIN_FURTHER_SHARE);
  /* A file of totals may be a sample, in which one small block stands for thousands. */
  if (report->profile->n_allocations == 0)
    return first == NULL && site->leaked_bytes >= MIN_OTHER_BYTES
           && stk_fraction (site->leaked_bytes, report->total.leaked_bytes) >= MIN_OTHER_SHARE;
  return first == NULL && !is_script (report->profile, site->function)
         && site->leaked_bytes / MAX (report->profile->n_processes - 1, 1) >= MIN_OTHER_BYTES
         && site->leaked_count >= MIN_OTHER_BLOCKS
         && stk_fraction (site->leaked_count, report->total.leaked_count) >= MIN_OTHER_SHARE;
}

void
stk_find_unfreed (StkFinder *self)
{
  g_autoptr (StkHeapReport) report = NULL;
  const StkHeapSite *first = NULL;
  guint n_found = 0;

  /* What was freed after the cut is unknown. */
  if (!self->profile->info.truncated
      && stk_metric_find (self->profile, STK_METRIC_LEAKED_BYTES, NULL) != NULL)
    report = stk_heap_report_new_of_leaks (self->profile, self->selection, self->suppressions,
                                           self->cancellable, NULL);

  for (guint i = 0;
       report != NULL && i < report->sites->len && n_found < STK_MAX_FINDINGS_OF_A_KIND; i++)
    {
      const StkHeapSite *site = &g_array_index (report->sites, StkHeapSite, i);
      gboolean is_steady = site->leak == STK_LEAK_STEADY;
      StkFinding *finding;

      if (site->leak > STK_LEAK_ONCE || !is_worth_telling (report, site, first))
        continue;

      finding =
          stk_finder_add (self, STK_FINDING_LEAK, STK_METRIC_LEAKED_BYTES,
                          &(StkFunctionSum){ site->leaked_bytes, site->function, site->stack });
      finding->text = describe_leak (self, site, report->estimated);
      stk_finding_advise (finding, "not-freed",
                          is_steady ? _ ("Unless the program still needs them, it leaks.")
                                    : _ ("That is harmless if it happens only once."));
      /* A gibibyte is as bad as it gets. */
      finding->severity = is_steady ? pow ((double) site->growth_bytes / 0x1p30, 0.2) : 0.01;
      first = first != NULL ? first : site;
      n_found++;
    }
}

/* The blocks that their own thread freed again. */
static gint64 *
count_short_lived (const StkFinder *self)
{
  g_autofree gint64 *leaked = stk_finder_weigh (self, STK_METRIC_LEAKED_COUNT);
  g_autofree gint64 *passed_on = stk_finder_weigh (self, STK_METRIC_CROSS_THREAD_COUNT);
  gint64 *counts = stk_finder_weigh (self, STK_METRIC_ALLOC_COUNT);

  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    counts[stack] = stk_subtract (counts[stack], stk_add (leaked[stack], passed_on[stack]));
  return counts;
}

static gint64
sum_for_function (const StkFinder *self, const char *metric, StkFunctionId function)
{
  g_autofree gint64 *values = stk_finder_weigh (self, metric);
  gint64 sum = 0;

  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    if (self->own_functions[stack] == function)
      stk_accumulate (&sum, values[stack]);
  return sum;
}

static void
add_churn (StkFinder *self, const StkFunctionSum *culprit, gint64 total, gboolean estimated)
{
  gint64 n_temporary = sum_for_function (self, STK_METRIC_TEMPORARY_COUNT, culprit->function);
  g_autofree char *name = stk_finder_quote (self, culprit->function);
  g_autofree char *count = stk_finder_format_amount (culprit->value, STK_UNIT_COUNT, estimated);
  g_autofree char *share = stk_format_percent (culprit->value, total);
  StkFinding *finding = stk_finder_add (self, STK_FINDING_CHURN, STK_METRIC_ALLOC_COUNT, culprit);

  finding->text = g_strdup_printf (
      _ ("%s allocated and freed %s blocks, %s of all short-lived blocks."), name, count, share);
  stk_finding_advise (finding, "allocation",
                      n_temporary > culprit->value / 2
                          ? _ ("Most were freed at once: reuse one buffer, or use the stack.")
                          : _ ("Reuse them, or allocate many at a time."));
  finding->gain_ns = stk_round ((double) culprit->value * BLOCK_COST_NS);
  finding->severity = MIN (stk_finder_get_share_of_run (self, finding->gain_ns), 1);
}

void
stk_find_churn (StkFinder *self)
{
  const StkMetric *metric = stk_metric_find (self->profile, STK_METRIC_ALLOC_COUNT, NULL);
  double run_ns = (double) (self->to_ns - self->from_ns) / self->stretch;
  g_autofree gint64 *counts = NULL;
  g_autoptr (GArray) culprits = NULL;
  gint64 total;

  if (metric == NULL || stk_metric_find (self->profile, STK_METRIC_LEAKED_COUNT, NULL) == NULL
      || stk_metric_find (self->profile, STK_METRIC_CPU, NULL) != NULL)
    return;

  counts = count_short_lived (self);
  culprits = stk_finder_sum_by_function (self, counts, &total);
  for (guint i = 0; i < MIN (culprits->len, STK_MAX_FINDINGS_OF_A_KIND); i++)
    {
      const StkFunctionSum *culprit = &g_array_index (culprits, StkFunctionSum, i);

      if (culprit->value >= MIN_CHURN_BLOCKS && !is_script (self->profile, culprit->function)
          && (double) culprit->value * BLOCK_COST_NS >= STK_MIN_GAIN_SHARE * run_ns
          && (i == 0 || stk_fraction (culprit->value, total) >= MIN_FURTHER_SHARE))
        add_churn (self, culprit, total, metric->estimated);
    }
}
