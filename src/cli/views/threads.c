/* Each thread's life, and how it spent it. */
#include "config.h"

#include "cli/views/views.h"

#define TEXT_LIMIT 50

gboolean
stk_report_threads (const StkReport *self, GError **error)
{
  g_autoptr (GArray) times = stk_thread_times_new (self->profile, self->selection, NULL, error);
  const StkMetric *metric = stk_metric_find (self->profile, self->selection->metric, NULL);
  StkTableRows rows;

  if (times == NULL)
    return FALSE;
  rows = stk_thread_rows (self->profile, metric, times);
  if (self->data != NULL)
    {
      stk_report_add_total (self, metric, rows.whole);
      stk_data_add_main_table (self->data, "rows", stk_report_limit_rows (self, rows));
      return TRUE;
    }

  stk_report_print_total (self, metric);
  if (rows.n_rows == 0)
    stk_report_print_empty (self);
  stk_report_print_table (self, NULL, rows,
                          "pid,tid,name,value,cpu_ns,off_cpu_ns,main_wait,start_ns,end_ns",
                          TEXT_LIMIT);
  return TRUE;
}
