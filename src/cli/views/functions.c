/* The list of functions, and one function's callers, callees and lines. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/report.h"

#define TEXT_LIMIT 30

void
stk_report_print_functions (const StkFunctionList *list, guint n_rows)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Self") },
    { NULL },
    { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
    { N_ ("Total") },
    { NULL },
    { N_ ("Function"), STK_SHEET_NAME },
    { N_ ("Module"), STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < n_rows; i++)
    {
      const StkFunctionCost *cost = &g_array_index (list->rows, StkFunctionCost, i);

      stk_sheet_add_value (sheet, cost->self, list->metric->unit);
      stk_sheet_add_percent (sheet, cost->self, list->total);
      stk_sheet_add_bar (sheet, cost->self, list->total);
      stk_sheet_add_value (sheet, cost->total, list->metric->unit);
      stk_sheet_add_percent (sheet, cost->total, list->total);
      stk_sheet_add (sheet, stk_function_get_name (list->profile, cost->function));
      stk_sheet_add (sheet, stk_profile_get_module_name (list->profile, cost->function));
    }
  stk_sheet_print (sheet);
}

static void
add_costs (const StkReport *report, const GArray *costs)
{
  for (guint i = 0; i < stk_report_limit (report, costs->len, 0); i++)
    {
      const StkFunctionCost *cost = &g_array_index (costs, StkFunctionCost, i);

      stk_data_begin_object (report->data, NULL);
      stk_data_add_function (report->data, report->profile, cost->function);
      stk_data_add_integer (report->data, "self", cost->self);
      stk_data_add_integer (report->data, "total", cost->total);
      stk_data_end (report->data);
    }
  stk_data_end (report->data);
}

static void
add_details (const StkReport *report, const StkFunctionDetails *details)
{
  StkData *data = report->data;

  stk_report_add_total (report, details->metric, details->cost.total);
  stk_data_add_function (data, report->profile, details->cost.function);
  stk_data_add_integer (data, "self", details->cost.self);
  stk_data_begin_list (data, "callers");
  add_costs (report, details->callers);
  stk_data_begin_list (data, "callees");
  add_costs (report, details->callees);

  stk_data_begin_table (data, "lines", "file,line,self,total");
  for (guint i = 0; i < details->lines->len; i++)
    {
      const StkLineCost *line = &g_array_index (details->lines, StkLineCost, i);

      stk_data_begin_object (data, NULL);
      stk_data_add_text (data, "file", report->profile->strings[line->file]);
      stk_data_add_integer (data, "line", line->line);
      stk_data_add_integer (data, "self", line->self);
      stk_data_add_integer (data, "total", line->total);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static const StkSheetColumn share_columns[] = {
  { NULL },
  { NULL },
  { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
  { NULL, STK_SHEET_NAME },
};

static void
add_share (StkSheet *sheet, const StkFunctionDetails *details, gint64 value, const char *name)
{
  stk_sheet_add_value (sheet, value, details->metric->unit);
  stk_sheet_add_percent (sheet, value, details->cost.total);
  stk_sheet_add_bar (sheet, value, details->cost.total);
  stk_sheet_add (sheet, name);
}

static void
print_calls (const StkReport *report,
             const StkFunctionDetails *details,
             const char *title,
             const GArray *costs)
{
  g_autoptr (StkSheet) sheet = stk_sheet_new (share_columns, G_N_ELEMENTS (share_columns));
  guint n_rows = stk_report_limit (report, costs->len, TEXT_LIMIT);

  if (n_rows > 0)
    stk_print_heading (title);
  for (guint i = 0; i < n_rows; i++)
    {
      const StkFunctionCost *cost = &g_array_index (costs, StkFunctionCost, i);

      add_share (sheet, details, cost->total,
                 stk_function_get_name (report->profile, cost->function));
    }
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, costs->len);
}

static void
print_details (const StkReport *report, const StkFunctionDetails *details)
{
  g_autoptr (StkSheet) sheet = stk_sheet_new (share_columns, G_N_ELEMENTS (share_columns));
  g_autofree char *total = stk_format_value (details->cost.total, details->metric->unit);
  g_autofree char *share = stk_format_percent (details->cost.total, details->selection_total);
  g_autofree char *self = stk_format_value (details->cost.self, details->metric->unit);

  stk_report_print_total (report, details->metric);
  stk_print_line (STK_STYLE_PLAIN, _ ("%s has %s (%s), of which %s in its own code."),
                  stk_function_get_name (report->profile, details->cost.function), total, share,
                  self);
  print_calls (report, details, _ ("Callers"), details->callers);
  print_calls (report, details, _ ("Callees"), details->callees);

  if (details->lines->len > 0)
    stk_print_heading (_ ("Lines"));
  for (guint i = 0; i < details->lines->len; i++)
    {
      const StkLineCost *line = &g_array_index (details->lines, StkLineCost, i);
      g_autofree char *place =
          g_strdup_printf ("%s:%u", report->profile->strings[line->file], line->line);

      add_share (sheet, details, line->total, place);
    }
  stk_sheet_print (sheet);
}

/* The heaviest function with this name. */
static const StkFunctionCost *
find_function (const StkFunctionList *list, const char *wanted, GError **error)
{
  g_autofree const char **names = g_new0 (const char *, list->rows->len + 1);
  const StkFunctionCost *found = NULL;
  const char *suggestion;

  for (guint i = 0; i < list->rows->len; i++)
    {
      const StkFunctionCost *cost = &g_array_index (list->rows, StkFunctionCost, i);
      const char *name = names[i] = stk_function_get_name (list->profile, cost->function);

      if (stk_name_is (name, wanted) && (found == NULL || cost->total > found->total))
        found = cost;
    }
  if (found != NULL)
    return found;

  suggestion = stk_cli_suggest (wanted, names);
  if (suggestion != NULL)
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("The selection has no function “%s”; did you mean “%s”?"), wanted, suggestion);
  else
    g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                 _ ("The selection has no function “%s”; --view functions lists them"), wanted);
  return NULL;
}

static gboolean
report_details (const StkReport *self, const StkFunctionList *list, GError **error)
{
  const StkFunctionCost *cost = find_function (list, self->function, error);
  g_autoptr (StkFunctionDetails) details =
      cost != NULL
          ? stk_function_details_new (self->profile, self->selection, cost->function, NULL, error)
          : NULL;

  if (details != NULL)
    (self->data != NULL ? add_details : print_details) (self, details);
  return details != NULL;
}

gboolean
stk_report_functions (const StkReport *self, GError **error)
{
  g_autoptr (StkFunctionList) list =
      stk_function_list_new (self->profile, self->selection, NULL, error);
  guint n_rows;

  if (list == NULL)
    return FALSE;
  if (self->function != NULL)
    return report_details (self, list, error);

  if (self->data != NULL)
    {
      stk_report_add_total (self, list->metric, list->total);
      stk_data_begin_table (self->data, "rows", "function,module,self,total");
      add_costs (self, list->rows);
      return TRUE;
    }

  n_rows = stk_report_limit (self, list->rows->len, TEXT_LIMIT);
  stk_report_print_total (self, list->metric);
  if (n_rows == 0)
    stk_report_print_empty (self);
  stk_report_print_functions (list, n_rows);
  stk_report_print_rest (n_rows, list->rows->len);
  return TRUE;
}
