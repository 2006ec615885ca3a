/* What the views share. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/findings/quality.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "cli/views/views.h"

#define MAX_HISTOGRAM_BARS 10

guint
stk_report_limit (const StkReport *self, guint n_rows, guint text_limit)
{
  if (self->limit > 0)
    return MIN (n_rows, (guint) self->limit);
  return self->limit < 0 && self->data == NULL ? MIN (n_rows, text_limit) : n_rows;
}

void
stk_report_print_rest (guint n_shown, guint n_rows)
{
  g_autofree char *count = stk_format_value (n_rows - n_shown, STK_UNIT_COUNT);

  if (n_shown < n_rows)
    stk_print_line (STK_STYLE_DIM, _ ("… and %s more; --limit 0 shows all."), count);
}

StkTableRows
stk_report_limit_rows (const StkReport *self, StkTableRows rows)
{
  return stk_table_slice (rows, 0, stk_report_limit (self, rows.n_rows, G_MAXUINT));
}

void
stk_report_print_table (const StkReport *self,
                        const char *heading,
                        StkTableRows rows,
                        const char *names,
                        guint text_limit)
{
  const guint n_shown = stk_report_limit (self, rows.n_rows, text_limit);
  g_autoptr (StkSheet) sheet =
      stk_sheet_new_for_table (stk_table_slice (rows, 0, n_shown), names, NULL);

  if (heading != NULL && n_shown > 0)
    stk_print_heading (heading);
  stk_sheet_print (sheet);
  stk_report_print_rest (n_shown, rows.n_rows);
}

char *
stk_format_total (const StkMetric *metric, StkTotal total)
{
  g_autofree char *value =
      (metric->estimated ? stk_format_estimate : stk_format_value) (total.value, metric->unit);
  g_autofree char *error = stk_format_percent (total.error, total.value);

  if (!metric->estimated)
    return g_steal_pointer (&value);
  return total.error > 0 ? g_strdup_printf ("≈ %s ± %s", value, error)
                         : g_strdup_printf ("≈ %s", value);
}

void
stk_report_print_selection (const StkReport *self)
{
  const StkSelection *selection = self->selection;
  g_autoptr (GPtrArray) steps = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  g_autofree char *text = NULL;

  if (stk_selection_has_range (selection))
    g_ptr_array_add (steps, stk_selection_describe_range (selection, self->profile));
  if (selection->threads != NULL)
    g_ptr_array_add (steps, stk_selection_describe_threads (selection, self->profile));
  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    if (selection->states & 1U << state)
      g_ptr_array_add (steps, g_strdup (stk_state_get_name (state)));
  for (guint i = 0; i < selection->transforms->len; i++)
    g_ptr_array_add (
        steps, stk_transform_describe (&g_array_index (selection->transforms, StkTransform, i)));

  text = g_strjoinv (" › ", (char **) steps->pdata);
  if (steps->len > 0)
    stk_print_line (STK_STYLE_DIM, _ ("Selected: %s"), text);
}

void
stk_report_print_total (const StkReport *self, const StkMetric *metric)
{
  g_autofree char *value = NULL;
  StkTotal total;

  stk_metric_get_total (self->profile, self->selection, &total, NULL, NULL);
  value = stk_format_total (metric, total);
  stk_print_line (STK_STYLE_BOLD, "%s: %s", metric->title, value);
  stk_report_print_selection (self);
  putchar ('\n');
}

void
stk_report_print_empty (const StkReport *self)
{
  stk_print_line (STK_STYLE_PLAIN, "%s",
                  stk_profile_is_empty (self->profile) ? _ ("The profile is empty.")
                                                       : _ ("The selection is empty."));
}

void
stk_report_add_total (const StkReport *self, const StkMetric *metric, gint64 total)
{
  stk_data_add_text (self->data, "metric", metric->name);
  stk_data_add_text (self->data, "unit", stk_unit_get_name (metric->unit));
  stk_data_add_integer (self->data, "total", total);
  stk_data_add_boolean (self->data, "estimated", metric->estimated);
}

void
stk_print_histogram (const StkHistogram *histogram, StkUnit unit)
{
  const StkSheetColumn columns[] = {
    { unit == STK_UNIT_BYTES ? _ ("Size") : _ ("Length") },
    { _ ("Count") },
    { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  gint64 counts[STK_HISTOGRAM_BUCKETS] = { 0 };
  gint64 highest = 0;
  guint first;
  guint end;
  guint step;

  stk_histogram_get_extent (histogram, &first, &end);
  step = (end - first) / MAX_HISTOGRAM_BARS + 1;
  for (guint bucket = first; bucket < end; bucket++)
    {
      stk_accumulate (&counts[(bucket - first) / step], histogram->counts[bucket]);
      highest = MAX (highest, counts[(bucket - first) / step]);
    }

  for (guint bar = 0; first + bar * step < end; bar++)
    {
      g_autofree char *limit = stk_format_value (
          stk_histogram_get_limit (MIN (first + (bar + 1) * step, end) - 1), unit);

      if (counts[bar] == 0)
        continue;
      stk_sheet_take (sheet, g_strconcat ("≤ ", limit, NULL));
      stk_sheet_add_value (sheet, counts[bar], STK_UNIT_COUNT);
      stk_sheet_add_bar (sheet, counts[bar], highest);
    }
  stk_sheet_print (sheet);
}

StkTotal
stk_report_get_total (const StkReport *self, const StkMetric *metric)
{
  g_autoptr (StkSelection) selection =
      stk_selection_copy_for_metric (self->selection, metric->name);
  StkTotal total;

  stk_metric_get_total (self->profile, selection, &total, NULL, NULL);
  return total;
}

void
stk_report_print_totals (const StkReport *self, guint topics)
{
  static const StkSheetColumn columns[] = {
    { NULL, STK_SHEET_NAME },
    { NULL, STK_SHEET_NUMBER },
    { NULL, STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (self->profile, &n_metrics);

  for (const StkMetric *metric = metrics; metric < metrics + n_metrics; metric++)
    if (topics & 1U << metric->topic)
      {
        stk_sheet_add (sheet, metric->title);
        stk_sheet_take (sheet, stk_format_total (metric, stk_report_get_total (self, metric)));
        stk_sheet_take (sheet, g_strconcat ("--metric ", metric->name, NULL));
      }
  stk_sheet_print (sheet);
}
