/* Blocks that another thread freed: by threads, by stacks, or one by one. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/heap/cross-thread.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "cli/cli.h"
#include "cli/report.h"

#define TEXT_LIMIT 10
#define MAX_STACK_LINES 5

static void
add_threads (const StkReport *report, StkThreadId allocator, StkThreadId freer)
{
  const StkProfile *profile = report->profile;

  stk_data_add_integer (report->data, "pid",
                        profile->processes[profile->threads[allocator].process].pid);
  stk_data_add_integer (report->data, "alloc_thread", profile->threads[allocator].tid);
  stk_data_add_integer (report->data, "free_thread", profile->threads[freer].tid);
}

static void
add_rows (const StkReport *report, const GArray *rows, gboolean has_stacks)
{
  const StkProfile *profile = report->profile;
  StkData *data = report->data;

  for (guint i = 0; i < stk_report_limit (report, rows->len, 0); i++)
    {
      const StkCrossThreadRow *row = &g_array_index (rows, StkCrossThreadRow, i);

      stk_data_begin_object (data, NULL);
      add_threads (report, row->alloc_thread, row->free_thread);
      stk_data_add_text (data, "alloc_thread_name",
                         stk_thread_get_name (profile, row->alloc_thread));
      stk_data_add_text (data, "free_thread_name", stk_thread_get_name (profile, row->free_thread));
      stk_data_add_integer (data, "count", row->count);
      stk_data_add_integer (data, "bytes", row->bytes);
      stk_data_add_integer (data, "mean_lifetime_ns", row->mean_lifetime_ns);
      stk_data_add_integer (data, "max_lifetime_ns", row->max_lifetime_ns);
      if (has_stacks)
        {
          stk_data_add_stack (data, "alloc_stack", profile, row->alloc_stack);
          stk_data_add_stack (data, "free_stack", profile, row->free_stack);
        }
      stk_data_end (data);
    }
  stk_data_end (data);
}

static void
add_report (const StkReport *report, const StkCrossThreadReport *frees)
{
  stk_data_add_boolean (report->data, "estimated", frees->estimated);
  stk_data_add_integer (report->data, "count", frees->count);
  stk_data_add_integer (report->data, "bytes", frees->bytes);
  stk_data_begin_table (report->data, "rows",
                        "pid,alloc_thread,free_thread,count,bytes,mean_lifetime_ns,max_lifetime_ns,"
                        "alloc_stack,free_stack");
  add_rows (report, frees->rows, TRUE);
  stk_data_begin_list (report->data, "threads");
  add_rows (report, frees->cells, FALSE);
}

static void
print_cells (const StkReport *report, const StkCrossThreadReport *frees)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Blocks") },
    { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
    { N_ ("Bytes") },
    { N_ ("Mean Lifetime") },
    { N_ ("Allocated By"), STK_SHEET_TEXT },
    { N_ ("Freed By"), STK_SHEET_TEXT },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, frees->cells->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkCrossThreadRow *cell = &g_array_index (frees->cells, StkCrossThreadRow, i);

      stk_sheet_add_value (sheet, cell->count, STK_UNIT_COUNT);
      stk_sheet_add_bar (sheet, cell->count, frees->count);
      stk_sheet_add_value (sheet, cell->bytes, STK_UNIT_BYTES);
      stk_sheet_add_value (sheet, cell->mean_lifetime_ns, STK_UNIT_NANOSECONDS);
      stk_sheet_take (sheet, stk_thread_describe (report->profile, cell->alloc_thread));
      stk_sheet_take (sheet, stk_thread_describe (report->profile, cell->free_thread));
    }
  putchar ('\n');
  stk_sheet_print (sheet);
  stk_report_print_rest (n_rows, frees->cells->len);
}

/* A stack from the user's own function outwards, without the runtime's frames at its root. */
static GArray *
get_own_part (const StkProfile *profile, StkStackId stack, StkFunctionId own)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  g_autoptr (GArray) functions = stk_stack_get_functions (profile, stack);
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
  static const StkSheetColumn columns[] = {
    { N_ ("Blocks") },
    { N_ ("Bytes") },
    { N_ ("Allocated In"), STK_SHEET_NAME },
    { N_ ("Freed In"), STK_SHEET_NAME },
  };
  const StkProfile *profile = report->profile;
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  guint n_rows = stk_report_limit (report, frees->rows->len, TEXT_LIMIT);

  for (guint i = 0; i < n_rows; i++)
    {
      const StkCrossThreadRow *row = &g_array_index (frees->rows, StkCrossThreadRow, i);
      g_autoptr (GArray) birth = get_own_part (profile, row->alloc_stack, row->alloc_function);
      g_autoptr (GArray) death = get_own_part (profile, row->free_stack, row->free_function);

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
  print_cells (report, frees);
  print_stacks (report, frees);
}

static gboolean
list_blocks (const StkReport *report, GError **error)
{
  const StkProfile *profile = report->profile;
  g_autoptr (GArray) frees = stk_cross_thread_list_frees (profile, report->selection, NULL, error);
  StkData *data = report->data;

  if (frees == NULL)
    return FALSE;
  if (stk_metric_find (profile, STK_METRIC_CROSS_THREAD_COUNT, NULL)->estimated)
    stk_cli_note (_ ("Only sampled blocks are listed; for all, record with --heap-interval exact"));

  if (data != NULL)
    stk_data_begin_table (data, "rows", "pid,alloc_thread,free_thread,size,alloc_ns,free_ns");
  for (guint i = 0; i < stk_report_limit (report, frees->len, G_MAXUINT); i++)
    {
      const StkFree *end = &profile->frees[g_array_index (frees, guint32, i)];
      const StkAllocation *block = &profile->allocations[end->allocation];

      if (data == NULL)
        {
          printf ("Alloc-Thread=%" G_GINT64_FORMAT " Free-Thread=%" G_GINT64_FORMAT
                  " Size=%" G_GUINT64_FORMAT "\n",
                  profile->threads[block->thread].tid, profile->threads[end->thread].tid,
                  block->size);
          continue;
        }
      stk_data_begin_object (data, NULL);
      add_threads (report, block->thread, end->thread);
      stk_data_add_integer (data, "size", stk_to_signed (block->size));
      stk_data_add_integer (data, "alloc_ns", block->time_ns);
      stk_data_add_integer (data, "free_ns", end->time_ns);
      stk_data_end (data);
    }
  if (data != NULL)
    stk_data_end (data);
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
