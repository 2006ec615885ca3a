#include "formats/extract.h"

#include "analysis/edit/copier.h"
#include "analysis/query/scope.h"
#include "formats/io/import.h"

typedef struct
{
  StkBuilder *builder;
  StkCopier *copier;
  StkExtractFlags flags;
  GArray *rows;
  StkIdMap row_numbers; /* without times */
  guint32 metric;
} Extractor;

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer data)
{
  Extractor *self = data;

  for (guint i = 0; i < n_rows; i++)
    {
      StkExtractRow row = { 0, rows[i].value, 0, rows[i].stack, self->metric };
      guint32 number = G_MAXUINT32;

      if (!stk_copier_transform_stack (self->copier, &row.stack))
        continue;
      if (row.stack == 0)
        row.stack = stk_builder_intern_stack (
            self->builder, 0, stk_builder_intern_pseudo_frame (self->builder, STK_NAME_UNKNOWN));
      row.thread = stk_copier_map (self->copier, STK_TABLE_THREADS, rows[i].thread);

      if (self->flags & STK_EXTRACT_TIMES)
        row.time_ns = rows[i].time_ns;
      else
        number = stk_id_map_intern (&self->row_numbers, (guint64) row.thread << 32 | row.stack,
                                    row.metric);
      if (number > self->rows->len)
        g_array_append_val (self->rows, row);
      else
        stk_accumulate (&g_array_index (self->rows, StkExtractRow, number - 1).value, row.value);
    }
}

static void
add_timeline (Extractor *self, const StkProfile *profile, const StkSelection *selection)
{
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree guint8 *has_process = stk_list_selected_processes (profile, selection);

  for (guint32 i = 0; i < profile->n_marks; i++)
    {
      StkMark mark = profile->marks[i];

      if (!stk_scope_overlaps (&scope, mark.time_ns, mark.span_ns)
          || (mark.thread != 0 && !stk_scope_has_thread (&scope, mark.thread)))
        continue;
      stk_copier_map_row (self->copier, STK_TABLE_MARKS, &mark);
      stk_builder_add_mark (self->builder, &mark);
    }
  for (guint32 i = 0; i < profile->n_readings; i++)
    {
      StkReading reading = profile->readings[i];

      if (!stk_scope_has_time (&scope, reading.time_ns)
          || !has_process[profile->counters[reading.counter].process])
        continue;
      stk_copier_map_row (self->copier, STK_TABLE_READINGS, &reading);
      stk_builder_add_reading (self->builder, &reading);
    }
}

static int
compare_rows (gconstpointer first, gconstpointer second)
{
  const StkExtractRow *a = first, *b = second;

  if (a->thread != b->thread)
    return STK_COMPARE (a->thread, b->thread);
  return a->time_ns != b->time_ns ? STK_COMPARE (a->time_ns, b->time_ns)
                                  : STK_COMPARE (a->stack, b->stack);
}

StkExtract *
stk_extract_new (const StkExport *export,
                 const StkMetric *const *metrics,
                 guint n_metrics,
                 StkExtractFlags flags,
                 GError **error)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkCopier) copier = stk_copier_new (export->profile, export->selection, builder);
  g_autoptr (StkSelection) selection = stk_selection_copy (export->selection);
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (StkExtractRow));
  Extractor self = { builder, copier, flags, rows };
  gboolean is_scanned = TRUE;
  StkExtract *extract;

  stk_copier_omit_command_lines (copier);
  stk_id_map_init (&self.row_numbers);
  for (; self.metric < n_metrics && is_scanned; self.metric++)
    {
      stk_selection_set_metric (selection, metrics[self.metric]->name);
      is_scanned =
          stk_metric_scan (export->profile, selection, add_rows, &self, export->cancellable, error);
    }
  stk_id_map_clear (&self.row_numbers);
  if (!is_scanned)
    return NULL;
  if (flags & STK_EXTRACT_TIMELINE)
    add_timeline (&self, export->profile, selection);

  g_array_sort (rows, compare_rows);
  extract = g_new (StkExtract, 1);
  *extract = (StkExtract){ stk_builder_snapshot (builder), g_steal_pointer (&rows) };
  return extract;
}

void
stk_extract_free (StkExtract *self)
{
  stk_profile_unref (self->profile);
  g_array_unref (self->rows);
  g_free (self);
}

const StkExtractRow *
stk_extract_take (const StkExtract *self, guint *index, gint64 *values, guint n_metrics)
{
  const StkExtractRow *first = &g_array_index (self->rows, StkExtractRow, *index);

  memset (values, 0, n_metrics * sizeof *values);
  for (const StkExtractRow *row = first; *index < self->rows->len && compare_rows (first, row) == 0;
       row++, ++*index)
    stk_accumulate (&values[row->metric], row->value);
  return first;
}

gint64
stk_get_sampling_period (const StkProfile *profile, gint64 fallback_ns)
{
  const char *frequency = stk_profile_get_property (profile, STK_PROPERTY_FREQUENCY);
  gint64 rate_hz = frequency != NULL ? g_ascii_strtoll (frequency, NULL, 10) : 0;

  return rate_hz > 0 ? MAX (STK_NS_PER_S / rate_hz, 1) : fallback_ns;
}
