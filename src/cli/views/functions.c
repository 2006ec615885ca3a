/* The list of functions, and one function's callers, callees and lines. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/waits/gain.h"
#include "base/error.h"
#include "cli/cli.h"
#include "cli/views/views.h"

#define TEXT_LIMIT 30
#define HEADING_COLUMNS 60

/* -1 where it does not apply. */
static gint64
estimate_gain (const StkReport *report, const StkFunctionDetails *details)
{
  return stk_gain_goes_with (details->metric, report->selection)
             ? stk_gain_estimate (report->profile, details->cost.function)
             : -1;
}

static void
print_gain (const StkReport *report, gint64 gain_ns)
{
  g_autofree char *time = stk_format_value (gain_ns, STK_UNIT_NANOSECONDS);
  g_autofree char *share = stk_format_percent (gain_ns, report->profile->info.duration_ns);

  if (gain_ns >= 0)
    stk_print_line (STK_STYLE_PLAIN, _ ("Without it, the run would end up to %s (%s) sooner."),
                    time, share);
}

static void
add_details (const StkReport *report, const StkFunctionDetails *details, const StkDisassembly *code)
{
  gint64 gain_ns = estimate_gain (report, details);

  StkTableRows itself = { &stk_function_table, &details->cost, 1, .profile = details->profile,
                          details->metric };
  StkData *data = report->data;

  stk_report_add_total (report, details->metric, details->cost.total);
  stk_data_add_cells (data, itself, 0, "function,module,self,file,line,language,origin,shared");
  if (gain_ns >= 0)
    stk_data_add_integer (report->data, "gain_ns", gain_ns);
  stk_data_add_table (data, "callers",
                      stk_report_limit_rows (report, stk_call_rows (details, details->callers)));
  stk_data_add_table (data, "callees",
                      stk_report_limit_rows (report, stk_call_rows (details, details->callees)));
  (code != NULL ? stk_data_add_table : stk_data_add_main_table) (data, "lines",
                                                                 stk_line_rows (details));
  if (code != NULL)
    stk_data_add_main_table (data, "instructions", stk_instruction_rows (code));
}

/* A table for each symbol that has some of the function's code. */
static void
print_instructions (const StkDisassembly *code)
{
  const StkInstruction *rows = (const StkInstruction *) code->instructions->data;
  const char *name = stk_function_get_plain_name (code->profile, code->function);

  for (guint first = 0, end = 0; first < code->instructions->len; first = end)
    {
      g_autofree char *host = stk_name_shorten (rows[first].symbol, HEADING_COLUMNS);
      g_autofree char *heading = *host == '\0' || g_str_equal (rows[first].symbol, name)
                                     ? g_strdup (_ ("Instructions"))
                                     : g_strdup_printf (_ ("Instructions, Inlined Into %s"), host);
      g_autoptr (StkSheet) sheet = NULL;

      while (end < code->instructions->len && rows[end].symbol == rows[first].symbol)
        end++;
      sheet = stk_sheet_new_for_table (stk_table_slice (stk_instruction_rows (code), first, end),
                                       NULL, NULL);
      stk_print_heading (heading);
      stk_sheet_print (sheet);
    }
}

static void
print_details (const StkReport *report,
               const StkFunctionDetails *details,
               const StkDisassembly *code)
{
  g_autoptr (StkSheet) lines = stk_sheet_new_for_table (stk_line_rows (details), NULL, NULL);
  g_autofree char *total = stk_format_value (details->cost.total, details->metric->unit);
  g_autofree char *share = stk_format_percent (details->cost.total, details->selection_total);
  g_autofree char *self = stk_format_value (details->cost.self, details->metric->unit);

  stk_report_print_total (report, details->metric);
  stk_print_line (STK_STYLE_PLAIN, _ ("%s has %s (%s), of which %s in its own code."),
                  stk_function_get_name (report->profile, details->cost.function), total, share,
                  self);
  print_gain (report, estimate_gain (report, details));
  stk_report_print_table (report, _ ("Callers"), stk_call_rows (details, details->callers),
                          "total,function+module", TEXT_LIMIT);
  stk_report_print_table (report, _ ("Callees"), stk_call_rows (details, details->callees),
                          "total,function+module", TEXT_LIMIT);

  if (details->lines->len > 0)
    stk_print_heading (_ ("Lines"));
  stk_sheet_print (lines);
  if (code != NULL)
    print_instructions (code);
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
  g_autoptr (StkDisassembly) code = NULL;

  if (details == NULL
      || (self->binaries != NULL
          && (code = stk_disassembly_new (self->profile, self->selection, cost->function,
                                          self->binaries, NULL, error))
                 == NULL))
    return FALSE;
  (self->data != NULL ? add_details : print_details) (self, details, code);
  return TRUE;
}

gboolean
stk_report_functions (const StkReport *self, GError **error)
{
  g_autoptr (StkFunctionList) list =
      stk_function_list_new (self->profile, self->selection, NULL, error);

  if (list == NULL)
    return FALSE;
  if (self->function != NULL)
    return report_details (self, list, error);

  if (self->data != NULL)
    {
      stk_report_add_total (self, list->metric, list->total);
      stk_data_add_main_table (self->data, "rows",
                               stk_report_limit_rows (self, stk_function_rows (list)));
      return TRUE;
    }

  stk_report_print_total (self, list->metric);
  if (list->rows->len == 0)
    stk_report_print_empty (self);
  stk_report_print_table (self, NULL, stk_function_rows (list), NULL, TEXT_LIMIT);
  return TRUE;
}
