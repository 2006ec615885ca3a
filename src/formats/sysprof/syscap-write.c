/* Decides what goes into a Sysprof capture, which knows only plain samples and single blocks.
 *
 * A row that stands for many samples or blocks is written as that many. A metric that is neither
 * becomes samples that are each worth the same, and a note in the file says how much.
 */
#include "analysis/edit/trim.h"
#include "analysis/metrics/metric.h"
#include "base/arithmetic.h"
#include "formats/io/import.h"
#include "formats/sysprof/syscap-frames.h"

/* Beyond these the file would be too large for Sysprof, so one stands for several. */
#define MAX_MADE_SAMPLES 1000000
#define MAX_REAL_SAMPLES 20000000
#define MAX_BLOCKS 20000000

typedef struct
{
  const StkProfile *profile;
  StkSyscapOutput *output;
  GCancellable *cancellable;
} Writer;

/* An allocation, a free or a churn. */
typedef struct
{
  gint64 time_ns;
  StkTableId table;
  guint32 row;
} HeapRow;

static void
collect_rows (const StkMetricRow *rows, guint n_rows, gpointer array)
{
  for (guint i = 0; i < n_rows; i++)
    if (rows[i].value > 0)
      g_array_append_vals (array, &rows[i], 1);
}

/* For anything that starts with its time. */
static int
compare_times (gconstpointer a, gconstpointer b)
{
  gint64 first = *(const gint64 *) a, second = *(const gint64 *) b;

  return (first > second) - (first < second);
}

static GArray *
scan (Writer *self, const char *metric)
{
  g_autoptr (StkSelection) all = stk_selection_new (metric);
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (StkMetricRow));

  stk_metric_scan (self->profile, all, collect_rows, rows, self->cancellable, NULL);
  g_array_sort (rows, compare_times);
  return rows;
}

static gint64
find_common_divisor (gint64 a, gint64 b)
{
  while (b != 0)
    {
      gint64 rest = a % b;

      a = b;
      b = rest;
    }
  return a;
}

/* Exact if that takes few enough samples. */
static gint64
choose_sample_value (GArray *rows, const StkMetric *metric)
{
  gint64 total = 0, divisor = 0, coarse;

  for (guint i = 0; i < rows->len; i++)
    {
      total = stk_add (total, g_array_index (rows, StkMetricRow, i).value);
      divisor = find_common_divisor (g_array_index (rows, StkMetricRow, i).value, divisor);
    }

  if (total == 0 || (g_str_equal (metric->name, STK_METRIC_SAMPLES) && total <= MAX_REAL_SAMPLES))
    return 1;
  if (total / divisor <= MAX (MAX_MADE_SAMPLES, rows->len))
    return divisor;

  coarse = total / MAX_MADE_SAMPLES + 1;
  return metric->unit == STK_UNIT_NANOSECONDS ? MAX (coarse, MIN (STK_NS_PER_MS, total / 1000))
                                              : coarse;
}

static void
note_sample_value (Writer *self, gint64 value, StkUnit unit, const char *metric)
{
  g_autofree char *text = g_strdup_printf ("%" G_GINT64_FORMAT " %u %s", value, unit, metric);

  stk_syscap_output_metadata (self->output, STK_SYSCAP_SAMPLE_VALUE_ID, text);
}

/* Where every sample has the same CPU time, that survives. */
static void
note_period (Writer *self)
{
  gint64 period_ns = 0;

  for (guint32 i = 0; i < self->profile->n_samples; i++)
    {
      const StkSample *sample = &self->profile->samples[i];

      if (sample->state != STK_STATE_RUNNING)
        continue;
      if (period_ns == 0 && sample->count > 0)
        period_ns = sample->weight_ns / sample->count;
      if ((double) period_ns * sample->count != (double) sample->weight_ns)
        return;
    }
  if (period_ns > 0)
    note_sample_value (self, period_ns, STK_UNIT_NANOSECONDS, STK_METRIC_CPU);
}

static void
write_samples (Writer *self, const StkMetric *metric)
{
  g_autoptr (GArray) rows = scan (self, metric->name);
  gint64 value = choose_sample_value (rows, metric);
  /* Each stack carries what its rows have left over, so it is off by half a sample at most. */
  g_autofree gint64 *carried = g_new0 (gint64, self->profile->n_stacks);

  if (value == 1 && g_str_equal (metric->name, STK_METRIC_SAMPLES))
    note_period (self);
  else if (!g_str_equal (metric->name, STK_METRIC_SAMPLES))
    note_sample_value (self, value, metric->unit, metric->name);
  else
    note_sample_value (self, value, metric->unit, "weight");

  for (guint i = 0; i < rows->len && !stk_syscap_output_has_failed (self->output); i++)
    {
      const StkMetricRow *row = &g_array_index (rows, StkMetricRow, i);
      gint64 due = stk_add (carried[row->stack], row->value);
      gint64 count = stk_add (due, value / 2) / value;

      carried[row->stack] = due - count * value;
      for (gint64 k = 0; k < count && !stk_syscap_output_has_failed (self->output); k++)
        stk_syscap_output_sample (self->output, stk_add (row->time_ns, row->span_ns / count * k),
                                  row->thread, row->stack);
    }
}

/* Totals of bytes have no frees, so each becomes one block that stays. */
static void
write_totals_as_blocks (Writer *self, const StkMetric *metric)
{
  g_autoptr (GArray) rows = scan (self, metric->name);

  for (guint i = 0; i < rows->len; i++)
    {
      const StkMetricRow *row = &g_array_index (rows, StkMetricRow, i);

      stk_syscap_output_block (self->output, row->time_ns, row->thread, row->stack,
                               16 * ((guint64) i + 1), row->value);
    }
}

/* A block of no bytes would be read as a free. */
static guint64
count_blocks (guint64 count, guint64 bytes, gboolean is_split)
{
  return MIN (is_split ? MAX (count, 1) : 1, bytes);
}

static guint64
get_share (guint64 bytes, guint64 count, guint64 index)
{
  return bytes / count + (index < bytes % count);
}

static void
write_allocation (Writer *self, const HeapRow *heap_row, gboolean is_split)
{
  const StkFree *free_row =
      heap_row->table == STK_TABLE_FREES ? &self->profile->frees[heap_row->row] : NULL;
  StkAllocationId id = free_row != NULL ? free_row->allocation : heap_row->row;
  const StkAllocation *allocation = &self->profile->allocations[id];
  guint64 count = count_blocks (allocation->count, allocation->bytes, is_split);
  StkThreadId thread = allocation->thread;

  /* A free counts only within its process. */
  if (free_row != NULL && !(free_row->flags & STK_FREE_EXEC)
      && self->profile->threads[free_row->thread].process == self->profile->threads[thread].process)
    thread = free_row->thread;

  for (guint64 i = 0; i < count && !stk_syscap_output_has_failed (self->output); i++)
    stk_syscap_output_block (self->output, heap_row->time_ns, thread,
                             free_row != NULL ? free_row->stack : allocation->stack,
                             ((guint64) id + 1) << 32 | i << 4,
                             free_row != NULL ? 0 : get_share (allocation->bytes, count, i));
}

static void
write_churn (Writer *self, const StkChurn *churn, gboolean is_split)
{
  const guint64 address = 16;
  guint64 count = count_blocks (churn->count, churn->bytes, is_split);

  for (guint64 i = 0; i < count && !stk_syscap_output_has_failed (self->output); i++)
    {
      stk_syscap_output_block (self->output, churn->time_ns, churn->thread, churn->stack, address,
                               get_share (churn->bytes, count, i));
      stk_syscap_output_block (self->output, churn->time_ns, churn->thread, 0, address, 0);
    }
}

/* In time order, as Sysprof pairs blocks by their order in the file. */
static void
write_heap (Writer *self)
{
  const StkProfile *profile = self->profile;
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (HeapRow));
  double n_blocks = 0;

  for (guint32 i = 0; i < profile->n_churns; i++)
    {
      g_array_append_vals (rows, &(HeapRow){ profile->churns[i].time_ns, STK_TABLE_CHURNS, i }, 1);
      n_blocks += (double) profile->churns[i].count;
    }
  for (guint32 i = 0; i < profile->n_allocations; i++)
    {
      g_array_append_vals (
          rows, &(HeapRow){ profile->allocations[i].time_ns, STK_TABLE_ALLOCATIONS, i }, 1);
      n_blocks += profile->allocations[i].count;
    }
  for (guint32 i = 0; i < profile->n_frees; i++)
    {
      const StkFree *row = &profile->frees[i];
      gint64 time_ns = MAX (row->time_ns, profile->allocations[row->allocation].time_ns);

      g_array_append_vals (rows, &(HeapRow){ time_ns, STK_TABLE_FREES, i }, 1);
    }

  g_array_sort (rows, compare_times); /* stable */
  for (guint i = 0; i < rows->len && !stk_syscap_output_has_failed (self->output); i++)
    {
      const HeapRow *row = &g_array_index (rows, HeapRow, i);

      if (row->table == STK_TABLE_CHURNS)
        write_churn (self, &profile->churns[row->row], n_blocks <= MAX_BLOCKS);
      else
        write_allocation (self, row, n_blocks <= MAX_BLOCKS);
    }
}

static void
write_metrics (Writer *self, const StkMetric *chosen, gboolean only_chosen)
{
  const StkMetric *samples = stk_metric_find (self->profile, STK_METRIC_SAMPLES, NULL);
  gboolean has_blocks = self->profile->info.data & STK_DATA_HEAP;
  gboolean is_heap = chosen->topic == STK_TOPIC_MEMORY || chosen->topic == STK_TOPIC_CROSS_THREAD;

  if (has_blocks && (is_heap || !only_chosen))
    write_heap (self);

  if (!only_chosen && samples != NULL && (chosen->topic != STK_TOPIC_OTHER || has_blocks))
    write_samples (self, samples);
  else if (is_heap && !has_blocks && chosen->unit == STK_UNIT_BYTES)
    write_totals_as_blocks (self, chosen);
  else if (!is_heap || !has_blocks)
    write_samples (self, chosen);
}

gboolean
stk_syscap_write (const StkExport *export, GError **error)
{
  g_autoptr (StkProfile) profile =
      stk_trim (export->profile, export->selection, export->cancellable, error);
  const StkMetric *metric =
      profile != NULL ? stk_metric_find (profile, export->selection->metric, error) : NULL;
  Writer self = { profile, .cancellable = export->cancellable };

  if (metric == NULL)
    return FALSE;

  self.output = stk_syscap_output_new (profile, export);
  write_metrics (&self, metric, export->only_metric);
  for (guint32 i = 0; i < profile->n_marks; i++)
    stk_syscap_output_mark (self.output, &profile->marks[i]);
  for (guint32 i = 0; i < profile->n_readings; i++)
    stk_syscap_output_reading (self.output, &profile->readings[i]);
  for (guint32 i = 0; i < profile->n_logs; i++)
    stk_syscap_output_log (self.output, &profile->logs[i]);
  return stk_syscap_output_finish (self.output, error)
         && !g_cancellable_set_error_if_cancelled (export->cancellable, error);
}
