/* Three ways to be too large: memory that is lost, memory that is reachable but keeps growing, and
 * one function that holds most of the peak. Each is weighed against its own process's size.
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/findings/findings-private.h"
#include "analysis/heap/heap-growth.h"
#include "analysis/heap/leak-check.h"
#include "analysis/heap/suppressions.h"
#include "analysis/metrics/heap-index.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/units.h"

#define N_SLICES 32
#define MIN_RISES 4
#define MIN_STEADY_SLICES 12
/* Of the range. The memory of a shorter process is given back too soon to build up. */
#define MIN_PROCESS_SHARE 0.25

/* Shares of the process's size. A steady leak counts if it would double that within an hour. */
#define MIN_LOST_SHARE 0.02
#define MIN_LOST_BYTES (16 << 10)
#define MIN_STEADY_SHARE 0.001
#define SECONDS_TO_DOUBLE 3600
#define MIN_GROWTH_SHARE 0.05
#define MIN_PEAK_SHARE 0.4
/* A program that ends by itself has a bound on its growth, as a server has not. */
#define MIN_BOUNDED_BYTES (32 << 20)
#define MIN_UNBOUNDED_BYTES (1 << 20)
#define MIN_FURTHER_SHARE 0.1

/* One function's memory in one process, as changes in each slice of that process's life. */
typedef struct
{
  StkFunctionId function;
  StkProcessId process;
  gint64 changes[N_SLICES];
  gint64 count;
  gint64 of_kind[STK_N_LOSS_KINDS];
  gint64 largest_block;
} Series;

typedef struct
{
  StkFinder *finder;
  const StkProfile *profile;
  StkScope scope;
  guint8 *exemptions;
  StkGroups series;
} Survey;

typedef struct
{
  gint64 from_ns;
  gint64 length_ns;
} Life;

typedef struct
{
  const Series *series;
  gint64 bytes;
  double per_second; /* 0 unless it keeps rising */
} Suspect;

static Survey
survey_new (StkFinder *finder)
{
  return (Survey){ finder, finder->profile, stk_scope_new (finder->profile, finder->selection),
                   stk_leak_exemptions_new (finder->profile, finder->suppressions),
                   stk_groups_new (sizeof (Series), G_STRUCT_OFFSET (Series, changes)) };
}

static void
survey_clear (Survey *self)
{
  stk_scope_clear (&self->scope);
  g_free (self->exemptions);
  stk_groups_clear (&self->series);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Survey, survey_clear)

static Life
get_life (const Survey *self, StkProcessId id)
{
  const StkProcess *process = &self->profile->processes[id];
  gint64 from_ns = MAX (process->start_ns, self->finder->from_ns);
  gint64 end_ns =
      stk_subtract (MIN (process->end_ns, self->profile->info.duration_ns), process->teardown_ns);

  return (Life){ from_ns, MAX (stk_subtract (MIN (end_ns, self->finder->to_ns), from_ns), 1) };
}

static gboolean
is_long_lived (const Survey *self, StkProcessId process)
{
  return stk_finder_get_share_of_run (self->finder,
                                      stk_add (get_life (self, process).length_ns,
                                               self->profile->processes[process].teardown_ns))
         >= MIN_PROCESS_SHARE;
}

/* Gives NULL for what is outside the selection, or excused. */
static Series *
find_series (Survey *self, StkStackId stack, StkThreadId thread, gint64 time_ns)
{
  guint32 key[] = { self->finder->own_functions[stack], self->profile->threads[thread].process };

  if (key[0] == STK_FUNCTION_DROPPED || self->exemptions[stack] != 0
      || !stk_scope_has_time (&self->scope, time_ns)
      || !stk_scope_has_thread (&self->scope, thread))
    return NULL;
  return stk_groups_get (&self->series, key);
}

static void
add_change (const Survey *self, Series *series, gint64 time_ns, gint64 bytes)
{
  Life life = get_life (self, series->process);
  double slice = N_SLICES * stk_fraction (stk_subtract (time_ns, life.from_ns), life.length_ns);

  stk_accumulate (&series->changes[(guint) CLAMP (slice, 0, N_SLICES - 1)], bytes);
}

static double
get_share (const Survey *self, const Series *series, gint64 bytes)
{
  return stk_fraction (bytes,
                       MAX (self->profile->processes[series->process].peak_rss_bytes, bytes));
}

static double
get_rate (const Survey *self, const Series *series, gint64 bytes, guint n_slices)
{
  return (double) bytes * 1e9 * N_SLICES / n_slices
         / (double) get_life (self, series->process).length_ns;
}

static int
compare_suspects (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Suspect *) b)->bytes, ((const Suspect *) a)->bytes);
}

/* One function gets one finding about its memory, and a label such as "[unknown]" none. */
static gboolean
may_name (const StkFinder *self, StkFunctionId function)
{
  for (guint i = 0; i < self->findings->len; i++)
    {
      const StkFinding *other = self->findings->pdata[i];

      if (other->function == function && stk_finding_kind_is_of_memory (other->kind))
        return FALSE;
    }
  return stk_finder_may_name (self, function);
}

static StkFunctionSum
find_culprit (const StkFinder *self, const char *metric, StkFunctionId function)
{
  g_autofree gint64 *values = stk_finder_weigh (self, metric);
  StkFunctionSum culprit = { .function = function };

  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    if (self->own_functions[stack] == function && values[stack] > 0)
      {
        if (culprit.value == 0 || values[stack] > values[culprit.stack])
          culprit.stack = stack;
        stk_accumulate (&culprit.value, values[stack]);
      }
  return culprit;
}

/* A gibibyte is as bad as it gets. A leak is a sure fault, and the others may be by design. */
static double
get_severity (StkFindingKind kind, gint64 bytes)
{
  double size = MIN (pow ((double) bytes / 0x1p30, 0.2), 1);

  return kind == STK_FINDING_LEAK ? 0.2 + 0.8 * size
                                  : (kind == STK_FINDING_GROWTH ? 0.2 : 0.1) * size;
}

typedef gboolean (*Judge) (const Survey *self, Suspect *suspect);
typedef void (*Teller) (const Survey *self, const Suspect *suspect);

static void
tell_worst (const Survey *self, Judge judge, Teller tell)
{
  g_autoptr (GArray) suspects = g_array_new (FALSE, FALSE, sizeof (Suspect));
  guint n_told = 0;

  for (guint i = 0; i < self->series.rows->len; i++)
    {
      Suspect suspect = { &g_array_index (self->series.rows, Series, i) };

      if (judge (self, &suspect))
        g_array_append_val (suspects, suspect);
    }
  g_array_sort (suspects, compare_suspects);

  for (guint i = 0; i < suspects->len && n_told < STK_MAX_FINDINGS_OF_A_KIND; i++)
    {
      const Suspect *suspect = &g_array_index (suspects, Suspect, i);

      if (may_name (self->finder, suspect->series->function)
          && stk_fraction (suspect->bytes, g_array_index (suspects, Suspect, 0).bytes)
                 >= MIN_FURTHER_SHARE)
        {
          tell (self, suspect);
          n_told++;
        }
    }
}

/* Leaks. */

static gboolean
judge_leak (const Survey *self, Suspect *suspect)
{
  const Series *series = suspect->series;
  guint n_rises = 0, first = 0, last = 0;
  gint64 largest = 0;
  double share;

  for (guint i = 0; i < N_SLICES; i++)
    if (series->changes[i] > 0)
      {
        first = n_rises++ == 0 ? i : first;
        last = i;
        largest = MAX (largest, series->changes[i]);
        stk_accumulate (&suspect->bytes, series->changes[i]);
      }
  if (n_rises >= MIN_RISES && last - first + 1 >= MIN_STEADY_SLICES && last >= N_SLICES * 3 / 4
      && largest <= suspect->bytes / 2 && is_long_lived (self, series->process))
    suspect->per_second = get_rate (self, series, suspect->bytes, N_SLICES - first);

  share = get_share (self, series, suspect->bytes);
  return (share >= MIN_LOST_SHARE && suspect->bytes >= MIN_LOST_BYTES
          && (series->count > 1 || suspect->bytes >= MIN_UNBOUNDED_BYTES)
          && (is_long_lived (self, series->process) || suspect->bytes >= MIN_BOUNDED_BYTES))
         || (share >= MIN_STEADY_SHARE
             && get_share (self, series, stk_round (suspect->per_second * SECONDS_TO_DOUBLE)) >= 1);
}

static char *
describe_leak (
    const Series *series, const char *name, const char *bytes, gint64 n, const char *count)
{
  gint64 of_blocks = stk_add (series->of_kind[STK_LOSS_BLOCK], series->of_kind[STK_LOSS_INDIRECT]);

  if (series->of_kind[STK_LOSS_THREAD] > MAX (of_blocks, series->of_kind[STK_LOSS_MAPPING]))
    return g_strdup_printf (ngettext ("%s lost %s in %s thread that ended and was never joined.",
                                      "%s lost %s in %s threads that ended and were never joined.",
                                      n),
                            name, bytes, count);
  if (series->of_kind[STK_LOSS_MAPPING] > of_blocks)
    return g_strdup_printf (ngettext ("%s lost %s in %s mapping that was never unmapped.",
                                      "%s lost %s in %s mappings that were never unmapped.", n),
                            name, bytes, count);
  return g_strdup_printf (ngettext ("%s lost %s in %s block that nothing points to any more.",
                                    "%s lost %s in %s blocks that nothing points to any more.", n),
                          name, bytes, count);
}

static const char *
advise_on_leak (const Series *series)
{
  gint64 of_blocks = stk_add (series->of_kind[STK_LOSS_BLOCK], series->of_kind[STK_LOSS_INDIRECT]);

  if (series->of_kind[STK_LOSS_THREAD] > MAX (of_blocks, series->of_kind[STK_LOSS_MAPPING]))
    return _ ("Join or detach each thread.");
  if (series->of_kind[STK_LOSS_MAPPING] > of_blocks)
    return _ ("Unmap each before its address is dropped.");
  return _ ("Free them on every path before the last pointer is dropped, and break any cycle of "
            "references.");
}

static void
tell_leak (const Survey *self, const Suspect *suspect)
{
  const Series *series = suspect->series;
  gboolean estimated = stk_heap_is_sampled (self->profile)
                       && series->of_kind[STK_LOSS_BLOCK] + series->of_kind[STK_LOSS_INDIRECT] > 0;
  StkFunctionSum culprit = find_culprit (self->finder, STK_METRIC_LOST_BYTES, series->function);
  gint64 n_blocks = find_culprit (self->finder, STK_METRIC_LOST_COUNT, series->function).value;
  g_autofree char *name = stk_finder_quote (self->finder, series->function);
  g_autofree char *bytes = stk_finder_format_amount (culprit.value, STK_UNIT_BYTES, estimated);
  g_autofree char *count = stk_finder_format_amount (n_blocks, STK_UNIT_COUNT, estimated);
  g_autofree char *rate = stk_format_value (stk_round (suspect->per_second * 60), STK_UNIT_BYTES);
  g_autofree char *text = describe_leak (series, name, bytes, n_blocks, count);
  StkFinding *finding =
      stk_finder_add (self->finder, STK_FINDING_LEAK, STK_METRIC_LOST_BYTES, &culprit);

  finding->text = suspect->per_second > 0
                      ? g_strdup_printf (_ ("%s It leaks steadily, %s a minute."), text, rate)
                      : g_steal_pointer (&text);
  stk_finding_advise (finding, "lost", advise_on_leak (series));
  finding->severity = get_severity (STK_FINDING_LEAK, culprit.value);
}

void
stk_find_leaks (StkFinder *self)
{
  const StkProfile *profile = self->profile;
  g_auto (Survey) survey = survey_new (self);

  if (!stk_profile_has_leak_checks (profile))
    stk_find_unfreed (self);

  for (const StkLoss *row = profile->losses; row < profile->losses + profile->n_losses; row++)
    {
      Series *series = find_series (&survey, row->stack, row->thread, row->time_ns);

      if (series == NULL)
        continue;
      add_change (&survey, series, row->time_ns, stk_to_signed (row->bytes));
      stk_accumulate (&series->of_kind[row->kind], stk_to_signed (row->bytes));
      stk_accumulate (&series->count, row->count);
    }
  tell_worst (&survey, judge_leak, tell_leak);
}

/* Growth. The floor is the level that a function's memory does not fall below again before the
 * teardown. It rises in one step for a table, until it is full for a cache, and to the end here.
 */

/* In a collected heap, whoever touched a page first need not be who fills it now. */
static gboolean
is_collected (const StkProfile *profile, StkStackId stack)
{
  StkFunctionId function =
      profile->locations[stk_stack_find_own_location (profile, stack)].function;
  StkLanguage language = stk_function_get_language (profile, function);

  return language == STK_LANGUAGE_GO || !stk_language_is_native (language)
         || stk_module_is_interpreter (profile, profile->functions[function].module);
}

static gpointer
compute_is_heap_minor (const StkProfile *profile)
{
  g_autoptr (StkSelection) all = stk_selection_new (STK_METRIC_PEAK_BYTES);
  g_autofree gint64 *resident = g_new0 (gint64, profile->n_processes);
  gboolean *is_minor = g_new0 (gboolean, 1);
  StkTotal heap = { 0 };

  if (profile->n_touches > 0)
    stk_metric_get_total (profile, all, &heap, NULL, NULL);
  for (const StkTouch *row = profile->touches; row < profile->touches + profile->n_touches; row++)
    {
      gint64 *sum = &resident[profile->threads[row->thread].process];

      stk_accumulate (sum, row->stack != 0 && !is_collected (profile, row->stack) ? row->bytes : 0);
      *is_minor |= *sum / 2 > heap.value;
    }
  return is_minor;
}

/* Whether pools and mappings outweigh malloc. Then who touched the memory says more. */
static gboolean
is_heap_minor (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_is_heap_minor, g_free };

  return *(const gboolean *) stk_profile_derive (profile, &derivation);
}

static const char *
choose_metric (const StkProfile *profile)
{
  return is_heap_minor (profile) ? STK_METRIC_RESIDENT_BYTES : STK_METRIC_PEAK_BYTES;
}

static gboolean
is_unbounded (const Survey *self, StkProcessId process)
{
  StkLeakCheck check = self->profile->processes[process].leak_check;

  return check == STK_LEAK_CHECK_AT_STOP || check == STK_LEAK_CHECK_KILLED
         || MIN (self->profile->processes[process].end_ns, self->profile->info.duration_ns)
                > self->finder->to_ns
         || stk_profile_get_property (self->profile, STK_PROPERTY_STOPPED) != NULL;
}

static gboolean
judge_growth (const Survey *self, Suspect *suspect)
{
  const Series *series = suspect->series;
  gint64 floors[N_SLICES + 1] = { 0 };
  guint end = N_SLICES, n_rises = 0, first = 0, last = 0;
  gint64 highest = 0, largest_burst = 0;
  gboolean is_rising, is_doubling;

  for (guint i = 1; i <= N_SLICES; i++)
    highest = MAX (highest, floors[i] = stk_add (floors[i - 1], series->changes[i - 1]));
  while (end > 0 && stk_fraction (floors[end], highest) < 0.9)
    end--;
  if (end < N_SLICES * 3 / 4 || !is_long_lived (self, series->process))
    return FALSE;

  for (guint i = end - 1; i > 0; i--)
    floors[i] = MIN (floors[i], floors[i + 1]);
  for (guint i = 1; i <= end; i++)
    if (floors[i] > floors[i - 1])
      {
        first = n_rises++ == 0 ? i : first;
        last = i;
        largest_burst = MAX (largest_burst, stk_subtract (floors[i], floors[MAX (i, 2) - 2]));
      }

  suspect->bytes = floors[end];
  /* At a third of the mean pace or more, and not just by the block that a full cache replaces. One
   * array that doubles rises ever more seldom. */
  is_rising = stk_fraction (floors[end - N_SLICES / 8], floors[end]) <= 1 - 1.0 / 24
              && stk_fraction (floors[end / 2], floors[end]) <= 0.85
              && stk_fraction (largest_burst, floors[end]) <= 0.6;
  is_doubling = stk_fraction (series->largest_block, floors[end]) >= 0.9 && last > end / 2;
  if (n_rises < MIN_RISES || last - first + 1 < MIN_STEADY_SLICES || !(is_rising || is_doubling))
    return FALSE;

  suspect->per_second = get_rate (self, series, suspect->bytes, end - first + 1);
  return get_share (self, series, suspect->bytes) >= MIN_GROWTH_SHARE
         && suspect->bytes
                >= (is_unbounded (self, series->process) ? MIN_UNBOUNDED_BYTES : MIN_BOUNDED_BYTES);
}

static void
tell_growth (const Survey *self, const Suspect *suspect)
{
  const Series *series = suspect->series;
  StkFunctionSum culprit =
      find_culprit (self->finder, choose_metric (self->profile), series->function);
  g_autofree char *name = stk_finder_quote (self->finder, series->function);
  g_autofree char *bytes = NULL;
  g_autofree char *rate = stk_format_value (stk_round (suspect->per_second), STK_UNIT_BYTES);
  StkFinding *finding;

  /* The page has its memory at the peak, which is the same unless something else made that peak. */
  culprit.value = culprit.value >= suspect->bytes / 4 * 3 ? culprit.value : suspect->bytes;
  bytes = stk_finder_format_amount (culprit.value, STK_UNIT_BYTES,
                                    stk_heap_is_sampled (self->profile)
                                        || is_heap_minor (self->profile));
  finding =
      stk_finder_add (self->finder, STK_FINDING_GROWTH, choose_metric (self->profile), &culprit);
  finding->text = g_strdup_printf (
      _ ("Memory from %s grew to %s, and was still growing at the end, by %s a second."), name,
      bytes, rate);
  stk_finding_advise (
      finding, "growth",
      stk_process_was_checked (&self->profile->processes[series->process])
          ? _ ("It is not lost. Unless all of it is needed, bound what holds it.")
          : _ ("Whether it is lost was not checked. Free it, or bound what holds it."));
  finding->severity = get_severity (STK_FINDING_GROWTH, suspect->bytes);
}

/* Then a leak explains those pages, whoever touched them. */
static gboolean
has_lost_mappings (const StkFinder *self)
{
  gint64 lost = 0, resident = 0;

  for (guint32 i = 0; i < self->profile->n_losses; i++)
    if (self->profile->losses[i].kind > STK_LOSS_INDIRECT)
      stk_accumulate (&lost, stk_to_signed (self->profile->losses[i].bytes));
  for (guint32 i = 0; i < self->profile->n_touches; i++)
    stk_accumulate (&resident, self->profile->touches[i].bytes);
  return lost > resident / 2;
}

/* These collectors let a large heap fill with garbage first, so fresh pages say nothing of need. */
static gboolean
collects_late (const StkProfile *profile, StkFunctionId function)
{
  StkLanguage language = stk_function_get_language (profile, function);

  return language == STK_LANGUAGE_JAVA || language == STK_LANGUAGE_CSHARP;
}

/* They are those of the peak, so they rise to the end only if the process does. */
static void
add_touches (Survey *self)
{
  const StkProfile *profile = self->profile;

  for (const StkTouch *row = profile->touches; row < profile->touches + profile->n_touches; row++)
    {
      Series *series = find_series (self, row->stack, row->thread, row->time_ns);

      if (series != NULL && !collects_late (profile, series->function))
        add_change (self, series, row->time_ns, row->bytes);
    }
}

void
stk_find_growth (StkFinder *self)
{
  const StkProfile *profile = self->profile;
  const StkHeapIndex *index = stk_heap_index_get (profile);
  g_auto (Survey) survey = survey_new (self);

  if (is_heap_minor (profile) && !has_lost_mappings (self))
    {
      g_auto (Survey) of_pages = survey_new (self);

      add_touches (&of_pages);
      tell_worst (&of_pages, judge_growth, tell_growth);
    }
  if (!stk_profile_has_leak_checks (profile))
    return;

  for (StkAllocationId id = 0; id < profile->n_allocations; id++)
    {
      const StkAllocation *block = &profile->allocations[id];
      const StkFree *end = stk_heap_get_free (profile, index, id);
      Series *series = find_series (&survey, block->stack, block->thread, block->time_ns);
      Life life;

      if (series == NULL || !stk_block_bears_on_growth (block, end))
        continue;
      add_change (&survey, series, block->time_ns, stk_to_signed (block->bytes));
      series->largest_block = MAX (series->largest_block, stk_to_signed (block->size));
      life = get_life (&survey, series->process);
      if (end != NULL && stk_subtract (end->time_ns, life.from_ns) < life.length_ns)
        add_change (&survey, series, stk_heap_get_free_time (profile, end),
                    -stk_to_signed (block->bytes));
    }
  for (const StkLoss *row = profile->losses; row < profile->losses + profile->n_losses; row++)
    {
      /* Those at time 0 are from before the profile. */
      Series *series = row->kind <= STK_LOSS_INDIRECT && row->time_ns != 0
                           ? find_series (&survey, row->own_stack, row->thread, row->time_ns)
                           : NULL;

      if (series != NULL)
        add_change (&survey, series, row->time_ns, -stk_to_signed (row->bytes));
    }
  tell_worst (&survey, judge_growth, tell_growth);
}

/* The peak. */

static gint64
sum_lost (const StkFinder *self, StkFunctionId function)
{
  const StkProfile *profile = self->profile;
  gint64 bytes = 0;

  for (const StkLoss *row = profile->losses; row < profile->losses + profile->n_losses; row++)
    if (self->own_functions[row->own_stack] == function)
      stk_accumulate (&bytes, stk_to_signed (row->bytes));
  return bytes;
}

/* A block that is never touched takes no memory, so the kernel's figure has to bear the heap out.
 */
void
stk_find_peak (StkFinder *self)
{
  const StkMetric *metric = stk_metric_find (self->profile, choose_metric (self->profile), NULL);
  g_autofree gint64 *values = NULL;
  g_autoptr (GArray) culprits = NULL;
  g_autofree char *name = NULL, *bytes = NULL, *share = NULL;
  const StkFunctionSum *culprit;
  StkFinding *finding;
  gint64 resident = 0, total;

  for (StkProcessId id = 1; id < self->profile->n_processes; id++)
    resident = MAX (resident, self->profile->processes[id].peak_rss_bytes);
  if (metric == NULL || resident < MIN_BOUNDED_BYTES
      || (is_heap_minor (self->profile) && has_lost_mappings (self)))
    return;

  values = stk_finder_weigh (self, metric->name);
  culprits = stk_finder_sum_by_function (self, values, &total);
  culprit = (const StkFunctionSum *) culprits->data;
  if (culprits->len == 0 || culprit->value < MAX (total / 2, MIN_BOUNDED_BYTES)
      || stk_fraction (stk_subtract (culprit->value, MAX (stk_subtract (total, resident), 0)),
                       resident)
             < MIN_PEAK_SHARE
      || culprit->value / 2 > resident || !may_name (self, culprit->function)
      || collects_late (self->profile, culprit->function)
      || sum_lost (self, culprit->function) > culprit->value / 2)
    return;

  name = stk_finder_quote (self, culprit->function);
  bytes = stk_finder_format_amount (culprit->value, STK_UNIT_BYTES, metric->estimated);
  share = stk_format_percent (culprit->value, total);
  finding = stk_finder_add (self, STK_FINDING_PEAK, metric->name, culprit);
  finding->text = g_strdup_printf (
      is_heap_minor (self->profile)
          ? _ ("%s first touched %s of the memory that was resident at the peak, %s of it.")
          : _ ("%s held %s when the heap was largest, %s of it."),
      name, bytes, share);
  stk_finding_advise (finding, "peak",
                      _ ("To lower the peak, work on less at a time, or free it sooner."));
  finding->severity = get_severity (STK_FINDING_PEAK, culprit->value);
}
