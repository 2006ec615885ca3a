/* Blocks that another thread freed: by threads, by stacks, or one by one. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/stack-list.h"
#include "cli/cli.h"
#include "cli/views/views.h"

#define TEXT_LIMIT 10
#define MAX_STACK_LINES 5

static void
add_report (const StkReport *report, const StkCrossThreadReport *frees)
{
  stk_data_add_boolean (report->data, "estimated", frees->estimated);
  stk_data_add_integer (report->data, "count", frees->count);
  stk_data_add_integer (report->data, "bytes", frees->bytes);
  stk_data_add_main_table (report->data, "rows",
                           stk_report_limit_rows (report, stk_handoff_rows (frees, frees->rows)));
  stk_data_add_table (report->data, "threads",
                      stk_report_limit_rows (report, stk_handoff_rows (frees, frees->cells)));
}

/* A stack from the user's own function outwards, without the runtime's frames at its root. */
static GArray *
get_own_part (const StkReport *report, StkStackId stack, StkFunctionId own)
{
  const guint8 *kinds = stk_code_kinds_get (report->profile);
  g_autoptr (GArray) functions =
      stk_stack_list_functions (report->profile, report->selection, stack);
  const StkFunctionId *ids = (const StkFunctionId *) functions->data;
  GArray *part = g_array_new (FALSE, FALSE, sizeof (StkFunctionId));
  guint first = 0;

  while (first < functions->len && ids[first] != own && kinds[ids[first]] == STK_CODE_RUNTIME)
    first++;
  for (guint i = functions->len; i-- > first && part->len < MAX_STACK_LINES;)
    if (part->len > 0 || ids[i] == own)
      g_array_append_val (part, ids[i]);
  if (part->len == 0)
    g_array_append_val (part, own);
  return part;
}

static void
add_frame (
    StkSheet *sheet, const StkProfile *profile, StkStackId stack, const GArray *part, guint line)
{
  StkFunctionId function = line < part->len ? g_array_index (part, StkFunctionId, line) : 0;
  g_autofree char *place = stk_location_describe (
      profile, line == 0 ? stk_stack_find_location (profile, stack, function) : 0);
  g_autofree char *suffix = g_strconcat (" ", place, NULL);

  stk_sheet_add (sheet, line < part->len ? stk_function_get_name (profile, function) : "");
  stk_sheet_set_affixes (sheet, line > 0 && line < part->len ? "‹ " : NULL,
                         *place != '\0' ? suffix : NULL);
}

static void
print_stacks (const StkReport *report, const StkCrossThreadReport *frees)
{
  const StkSheetColumn columns[] = {
    { _ ("Blocks") },
    { _ ("Bytes") },
    { _ ("Allocated In"), STK_SHEET_NAME },
    { _ ("Freed In"), STK_SHEET_NAME },
  };
  const StkProfile *profile = report->profile;
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, frees->rows->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkCrossThreadRow *row = &g_array_index (frees->rows, StkCrossThreadRow, i);
      g_autoptr (GArray) birth = get_own_part (report, row->alloc_stack, row->alloc_function);
      g_autoptr (GArray) death = get_own_part (report, row->free_stack, row->free_function);

      stk_sheet_add_value (sheet, row->count, STK_UNIT_COUNT);
      stk_sheet_add_value (sheet, row->bytes, STK_UNIT_BYTES);
      stk_sheet_take (sheet, stk_thread_describe (profile, row->alloc_thread));
      stk_sheet_set_style (sheet, STK_STYLE_BOLD);
      stk_sheet_take (sheet, stk_thread_describe (profile, row->free_thread));
      stk_sheet_set_style (sheet, STK_STYLE_BOLD);
      for (guint line = 0; line < MAX (birth->len, death->len); line++)
        {
          stk_sheet_add (sheet, "");
          stk_sheet_add (sheet, "");
          add_frame (sheet, profile, row->alloc_stack, birth, line);
          add_frame (sheet, profile, row->free_stack, death, line);
        }
    }
  putchar ('\n');
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, frees->rows->len);
}

static void
print_report (const StkReport *report, const StkCrossThreadReport *frees)
{
  stk_print_line (STK_STYLE_BOLD, "%s", _ ("Blocks That Another Thread Freed"));
  stk_report_print_selection (report);
  stk_report_print_totals (report, 1U << STK_TOPIC_CROSS_THREAD);
  if (frees->rows->len == 0)
    return;
  putchar ('\n');
  stk_report_print_table (report, NULL, stk_handoff_rows (frees, frees->cells),
                          "count,bytes,mean_lifetime_ns,allocated_by,freed_by", TEXT_LIMIT);
  print_stacks (report, frees);
}

static gboolean
list_blocks (const StkReport *report, GError **error)
{
  const StkProfile *profile = report->profile;
  g_autoptr (GArray) frees = stk_cross_thread_list_frees (profile, report->selection, NULL, error);

  if (frees == NULL)
    return FALSE;
  if (stk_metric_find (profile, STK_METRIC_CROSS_THREAD_COUNT, NULL)->estimated)
    stk_cli_note (_ ("Only sampled blocks are listed; for all, record with --heap-interval exact"));

  if (report->data != NULL)
    {
      stk_data_add_main_table (report->data, "rows",
                               stk_report_limit_rows (report, stk_free_rows (profile, frees)));
      return TRUE;
    }

  for (guint i = 0; i < stk_report_limit (report, frees->len, G_MAXUINT); i++)
    {
      const StkFree *end = &profile->frees[g_array_index (frees, guint32, i)];
      const StkAllocation *block = &profile->allocations[end->allocation];

      printf ("Alloc-Thread=%" G_GINT64_FORMAT " Free-Thread=%" G_GINT64_FORMAT
              " Size=%" G_GUINT64_FORMAT "\n",
              profile->threads[block->thread].tid, profile->threads[end->thread].tid, block->size);
    }
  return TRUE;
}

gboolean
stk_report_cross_thread (const StkReport *self, GError **error)
{
  g_autoptr (StkCrossThreadReport) frees = NULL;

  if (self->list)
    return list_blocks (self, error);

  frees = stk_cross_thread_report_new (self->profile, self->selection, NULL, error);
  if (frees != NULL)
    (self->data != NULL ? add_report : print_report) (self, frees);
  return frees != NULL;
}
