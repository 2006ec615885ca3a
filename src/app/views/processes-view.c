/* The tree of processes, and the runs of each program summed. Activating a row picks its threads.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/table-panel.h"
#include "tables/processes.h"

G_DECLARE_FINAL_TYPE (StkProcessesView, stk_processes_view, STK, PROCESSES_VIEW, StkTablePanel)
G_DECLARE_FINAL_TYPE (StkProgramsView, stk_programs_view, STK, PROGRAMS_VIEW, StkTablePanel)

struct _StkProcessesView
{
  StkTablePanel parent_instance;
};

struct _StkProgramsView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkProcessesView, stk_processes_view, STK_TYPE_TABLE_PANEL)
G_DEFINE_FINAL_TYPE (StkProgramsView, stk_programs_view, STK_TYPE_TABLE_PANEL)

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_process_report_new (asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_process_report_free };

static guint64
identify (gconstpointer row)
{
  return ((const StkProcessCost *) row)->process;
}

/* Picks @row's process with its descendants, or with @by_name all runs of its program. */
static void
pick (StkTablePanel *self, const StkProcessCost *row, gboolean by_name)
{
  g_autoptr (StkAnswer) answer =
      stk_answer_ref (stk_table_view_get_answer (stk_table_panel_get_table (self)));
  const StkMetric *metric = ((const StkProcessReport *) answer->result)->metric;
  const StkProfile *profile = answer->profile;
  const char *name = profile->strings[profile->processes[row->process].name];
  g_autoptr (GArray) threads = g_array_new (FALSE, FALSE, sizeof (StkThreadId));
  g_autofree guint8 *is_picked = g_malloc0 (profile->n_processes);

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    is_picked[id] = by_name ? g_str_equal (profile->strings[profile->processes[id].name], name)
                            : id == row->process || is_picked[profile->processes[id].parent];
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    if (is_picked[profile->threads[id].process])
      g_array_append_val (threads, id);

  stk_document_pick_threads (stk_panel_get_document (self), (const StkThreadId *) threads->data,
                             threads->len, FALSE);
  stk_document_show_page (stk_panel_get_document (self),
                          stk_page_for_metric (metric->name, metric->topic));
  stk_document_show_metric (stk_panel_get_document (self), metric->name);
}

static StkTableRows
get_processes (const StkAnswer *answer)
{
  return stk_process_rows (answer->result, ((const StkProcessReport *) answer->result)->tree);
}

static void
indent (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  if (content->cell.kind != STK_CELL_TEXT)
    return;
  content->depth = ((const StkProcessCost *) row)->depth + 1;
  content->max_depth = ((const StkProcessReport *) answer->result)->max_depth + 1;
}

static void
process_activated (StkTablePanel *self, gconstpointer row)
{
  pick (self, row, FALSE);
}

static void
stk_processes_view_class_init (StkProcessesViewClass *klass)
{
  static const StkTableViewSpec spec = {
    .name = N_ ("Processes"),
    .table = &stk_process_table,
    .layout = "process,total,value,cpu_ns,peak_rss_bytes,start_ns,life,pid",
    .decorate = indent,
    .identify = identify,
    .fixed_order = TRUE
  };

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS | STK_CHANGE_METRIC;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_TABLE_PANEL_CLASS (klass)->spec = &spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_processes;
  STK_TABLE_PANEL_CLASS (klass)->row_activated = process_activated;
}

static void
stk_processes_view_init (StkProcessesView *self)
{
}

static StkTableRows
get_programs (const StkAnswer *answer)
{
  return stk_program_rows (answer->result);
}

static void
program_activated (StkTablePanel *self, gconstpointer row)
{
  pick (self, row, TRUE);
}

static void
stk_programs_view_class_init (StkProgramsViewClass *klass)
{
  static const StkTableViewSpec spec = { .name = N_ ("Programs"),
                                         .table = &stk_program_table,
                                         .identify = identify };

  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS | STK_CHANGE_METRIC;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_TABLE_PANEL_CLASS (klass)->spec = &spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_programs;
  STK_TABLE_PANEL_CLASS (klass)->row_activated = program_activated;
}

static void
stk_programs_view_init (StkProgramsView *self)
{
}
