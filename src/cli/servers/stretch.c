#include "cli/servers/stretch.h"

#include "analysis/edit/copier.h"
#include "analysis/metrics/metric.h"
#include "analysis/query/groups.h"
#include "formats/export.h"

/* Pyroscope's defaults are 16,000 samples, and a burst of 2 MiB before compression. */
#define MAX_STACKS 10000
#define MAX_PLAIN_SIZE (1U << 20)
#define MAX_METRICS 4
#define NAME_OF_THE_REST "[other stacks]"

static const char *const kinds[][MAX_METRICS] = {
  { STK_METRIC_CPU },
  { STK_METRIC_OFF_CPU },
  { STK_METRIC_ALLOC_COUNT, STK_METRIC_ALLOC_BYTES, STK_METRIC_LEAKED_COUNT,
    STK_METRIC_LEAKED_BYTES },
  { STK_METRIC_LOCK_COUNT, STK_METRIC_LOCK_WAIT },
};

typedef struct
{
  StkStackId stack;
  StkStringId process_name;
  gint64 values[MAX_METRICS];
  double share; /* the highest, of any metric's total */
} Sum;

typedef struct
{
  const StkProfile *profile;
  const StkStretchTimes *times;
  const StkMetric *metrics[MAX_METRICS];
  guint n_metrics;
  gint64 totals[MAX_METRICS];
  StkGroups sums;
} Kind;

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer data)
{
  Kind *self = data;
  const StkProfile *profile = self->profile;
  const guint index = self->n_metrics;

  for (const StkMetricRow *row = rows; row < rows + n_rows; row++)
    {
      const StkProcess *process = &profile->processes[profile->threads[row->thread].process];
      Sum *sum;

      if (!self->metrics[index]->additive && !self->times->is_last
          && process->end_ns != STK_TIME_OPEN)
        continue;
      sum = stk_groups_get (&self->sums, &(Sum){ row->stack, process->name });
      stk_accumulate (&sum->values[index], row->value);
      stk_accumulate (&self->totals[index], row->value);
    }
}

static int
compare_shares (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Sum *) b)->share, ((const Sum *) a)->share);
}

/* Returns the sums, heaviest first. */
static GArray *
sum_up (Kind *self, const char *const names[MAX_METRICS])
{
  self->sums = stk_groups_new (sizeof (Sum), offsetof (Sum, values));
  for (guint i = 0; i < MAX_METRICS && names[i] != NULL; i++)
    if ((self->metrics[self->n_metrics] = stk_metric_find (self->profile, names[i], NULL)) != NULL)
      {
        g_autoptr (StkSelection) all = stk_selection_new (names[i]);

        stk_metric_scan (self->profile, all, add_rows, self, NULL, NULL);
        self->n_metrics++;
      }

  for (guint i = 0; i < self->sums.rows->len; i++)
    {
      Sum *sum = &g_array_index (self->sums.rows, Sum, i);

      for (guint metric = 0; metric < self->n_metrics; metric++)
        sum->share = MAX (sum->share, stk_fraction (sum->values[metric], self->totals[metric]));
    }
  return stk_groups_finish (&self->sums, compare_shares);
}

/* A thread that has nothing but its process's name. */
static StkThreadId
get_thread (StkBuilder *builder, GHashTable *threads, const char *name)
{
  StkThreadId thread = GPOINTER_TO_UINT (g_hash_table_lookup (threads, name));

  if (thread == 0)
    {
      thread = stk_builder_add_thread (builder, stk_builder_add_process (builder, 0, name, 0), 0,
                                       NULL, 0);
      g_hash_table_insert (threads, (gpointer) name, GUINT_TO_POINTER (thread));
    }
  return thread;
}

static StkProfile *
make_profile (const Kind *self, const GArray *sums, guint n_stacks)
{
  const char *frequency = stk_profile_get_property (self->profile, STK_PROPERTY_FREQUENCY);
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkCopier) copier = stk_copier_new (self->profile, NULL, builder);
  g_autoptr (GHashTable) threads = g_hash_table_new (NULL, NULL);
  StkStackId rest = stk_builder_intern_stack (
      builder, 0, stk_builder_intern_pseudo_frame (builder, NAME_OF_THE_REST));

  stk_builder_get_info (builder)->started_at_us = self->times->from_us;
  stk_builder_get_info (builder)->duration_ns =
      (self->times->until_us - self->times->from_us) * STK_NS_PER_US;
  if (frequency != NULL)
    stk_builder_set_property (builder, STK_PROPERTY_FREQUENCY, frequency);

  for (guint metric = 0; metric < self->n_metrics; metric++)
    {
      const char *name = self->metrics[metric]->name;
      /* The server takes no hyphen. The other metrics get Go's names when they are written. */
      StkColumnId column = stk_builder_intern_column (
          builder, g_str_equal (name, STK_METRIC_OFF_CPU) ? "off_cpu" : name,
          self->metrics[metric]->unit, FALSE);

      for (guint i = 0; i < sums->len; i++)
        {
          const Sum *sum = &g_array_index (sums, Sum, i);

          stk_builder_add_value (
              builder,
              &(StkValue){
                  .value = sum->values[metric],
                  .column = column,
                  .stack =
                      i < n_stacks ? stk_copier_map (copier, STK_TABLE_STACKS, sum->stack) : rest,
                  .thread =
                      get_thread (builder, threads, self->profile->strings[sum->process_name]),
              });
        }
    }
  return stk_builder_snapshot (builder);
}

static GBytes *
write_pprof (const StkProfile *profile)
{
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  g_autoptr (StkSelection) all =
      stk_selection_new (profile->strings[profile->columns[profile->n_columns - 1].name]);
  g_autoptr (GError) error = NULL;

  stk_export_to_stream (stk_format_find ("pprof"),
                        &(StkExport){ .profile = profile, .selection = all, .stream = stream },
                        &error);
  g_assert_no_error (error);
  g_output_stream_close (stream, NULL, NULL);
  return g_memory_output_stream_steal_as_bytes (G_MEMORY_OUTPUT_STREAM (stream));
}

/* A gzip file ends with it. */
static guint32
get_plain_size (GBytes *packed)
{
  guint32 size;

  memcpy (&size, (const guint8 *) g_bytes_get_data (packed, NULL) + g_bytes_get_size (packed) - 4,
          4);
  return GUINT32_FROM_LE (size);
}

static GBytes *
encode (const Kind *self, const GArray *sums)
{
  for (guint n_stacks = MIN (sums->len, MAX_STACKS);; n_stacks /= 2)
    {
      g_autoptr (StkProfile) profile = make_profile (self, sums, n_stacks);
      g_autoptr (GBytes) bytes = write_pprof (profile);

      if (n_stacks == 0 || get_plain_size (bytes) <= MAX_PLAIN_SIZE)
        return g_steal_pointer (&bytes);
    }
}

GPtrArray *
stk_stretch_encode (const StkProfile *profile, const StkStretchTimes *times)
{
  GPtrArray *files = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);

  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      Kind kind = { profile, times };
      g_autoptr (GArray) sums = sum_up (&kind, kinds[i]);

      stk_groups_clear (&kind.sums);
      if (sums->len > 0)
        g_ptr_array_add (files, encode (&kind, sums));
    }
  return files;
}
