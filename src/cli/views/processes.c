/* The tree of processes, and the runs of each program summed. */
#include "config.h"

#include <glib/gi18n.h>

#include "cli/views/views.h"
#include "tables/processes.h"

#define TEXT_LIMIT 40
#define PROGRAM_LIMIT 10
#define MAX_INDENT 12

static void
print_tree (const StkProcessReport *processes, GArray *tree)
{
  g_auto (GStrv) indents = g_new0 (char *, tree->len + 1);
  g_autoptr (StkSheet) sheet = NULL;

  for (guint i = 0; i < tree->len; i++)
    indents[i] = g_strnfill (
        (gsize) 2 * MIN (g_array_index (tree, StkProcessCost, i).depth, MAX_INDENT), ' ');
  sheet = stk_sheet_new_for_table (stk_process_rows (processes, tree),
                                   "total,value,cpu_ns,peak_rss_bytes,start_ns,life,pid,process",
                                   indents);
  stk_sheet_print (sheet);
  stk_report_print_rest (tree->len, processes->tree->len);
}

gboolean
stk_report_processes (const StkReport *self, GError **error)
{
  g_autoptr (StkProcessReport) processes =
      stk_process_report_new (self->profile, self->selection, NULL, error);
  g_autoptr (GArray) tree = NULL;

  if (processes == NULL)
    return FALSE;

  tree = stk_process_report_prune (processes,
                                   stk_report_limit (self, processes->tree->len, TEXT_LIMIT));
  if (self->data != NULL)
    {
      stk_report_add_total (self, processes->metric, processes->total);
      stk_data_add_main_table (self->data, "rows", stk_process_rows (processes, tree));
      stk_data_add_table (self->data, "programs",
                          stk_report_limit_rows (self, stk_program_rows (processes)));
      return TRUE;
    }

  stk_report_print_total (self, processes->metric);
  if (tree->len == 0)
    stk_print_line (STK_STYLE_PLAIN, "%s", _ ("The selection has no processes."));
  print_tree (processes, tree);
  if (processes->programs->len < processes->tree->len)
    stk_report_print_table (self, _ ("By Program"), stk_program_rows (processes),
                            "value,cpu_ns,count,peak_rss_bytes,name,heaviest", PROGRAM_LIMIT);
  return TRUE;
}
