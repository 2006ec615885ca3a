/* Each thread's life, and how it spent it. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/threads.h"
#include "cli/report.h"

#define TEXT_LIMIT 50

static void
add_threads (const StkReport *report, const StkMetric *metric, const GArray *times)
{
  const StkProfile *profile = report->profile;
  StkData *data = report->data;

  stk_report_add_total (report, metric, stk_thread_times_sum (times).value);
  stk_data_begin_table (data, "rows",
                        "pid,tid,name,process,start_ns,end_ns,cpu_ns,off_cpu_ns,value");
  for (guint i = 0; i < stk_report_limit (report, times->len, 0); i++)
    {
      const StkThreadTime *time = &g_array_index (times, StkThreadTime, i);
      const StkThread *thread = &profile->threads[time->thread];

      stk_data_begin_object (data, NULL);
      stk_report_add_thread (report, time->thread);
      stk_data_add_text (data, "process",
                         profile->strings[profile->processes[thread->process].name]);
      stk_data_add_integer (data, "start_ns", thread->start_ns);
      stk_data_add_integer (data, "end_ns", stk_thread_get_end (profile, time->thread));
      stk_data_add_integer (data, "cpu_ns", time->state_ns[STK_STATE_RUNNING]);
      stk_data_add_integer (data, "off_cpu_ns", stk_thread_time_get_off_cpu (time));
      stk_data_add_integer (data, "value", time->value);
      stk_data_begin_object (data, "states_ns");
      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        stk_data_add_integer (data, stk_state_get_name (state), time->state_ns[state]);
      stk_data_end (data);
      stk_data_end (data);
    }
  stk_data_end (data);
}

static char *
describe_waiting (const StkThreadTime *time)
{
  StkThreadState state = stk_thread_time_get_main_wait (time);
  g_autofree char *share =
      stk_format_percent (time->state_ns[state], stk_thread_time_get_off_cpu (time));

  if (time->state_ns[state] == 0)
    return g_strdup ("");
  return g_strdup_printf ("%s %s", stk_state_get_name (state), share);
}

static void
print_threads (const StkProfile *profile,
               const StkMetric *metric,
               const GArray *times,
               guint n_rows)
{
  const StkSheetColumn columns[] = {
    { "PID" },
    { "TID" },
    { N_ ("Thread"), STK_SHEET_NAME },
    { metric->title },
    { NULL, STK_SHEET_TEXT, STK_STYLE_ACCENT },
    { N_ ("CPU Time") },
    { N_ ("Waiting") },
    { N_ ("Mostly"), STK_SHEET_TEXT },
    { N_ ("Start"), STK_SHEET_NUMBER, STK_STYLE_DIM },
    { N_ ("End"), STK_SHEET_NUMBER, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  gboolean is_cpu = g_str_equal (metric->name, STK_METRIC_CPU);
  gint64 total = stk_thread_times_sum (times).value;
  gint64 resolution_ns = profile->info.duration_ns / 200;

  for (guint i = 0; i < n_rows; i++)
    {
      const StkThreadTime *time = &g_array_index (times, StkThreadTime, i);
      const StkThread *thread = &profile->threads[time->thread];
      const char *name = stk_thread_get_name (profile, time->thread);

      stk_sheet_add_id (sheet, profile->processes[thread->process].pid);
      stk_sheet_add_id (sheet, thread->tid);
      stk_sheet_add (sheet, *name != '\0' ? name : STK_NAME_UNKNOWN);
      stk_sheet_add_value (sheet, time->value, metric->unit);
      stk_sheet_add_bar (sheet, time->value, total);
      stk_sheet_add_value (sheet, is_cpu ? 0 : time->state_ns[STK_STATE_RUNNING],
                           STK_UNIT_NANOSECONDS);
      stk_sheet_add_value (sheet, stk_thread_time_get_off_cpu (time), STK_UNIT_NANOSECONDS);
      stk_sheet_take (sheet, describe_waiting (time));
      if (profile->info.data & STK_DATA_TIMES)
        {
          stk_sheet_take (sheet, stk_format_time (thread->start_ns, resolution_ns));
          stk_sheet_take (
              sheet, stk_format_time (stk_thread_get_end (profile, time->thread), resolution_ns));
        }
      stk_sheet_end_row (sheet);
    }
  stk_sheet_print (sheet);
}

void
stk_report_add_thread (const StkReport *self, StkThreadId thread)
{
  const StkThread *row = &self->profile->threads[thread];

  stk_data_add_integer (self->data, "pid", self->profile->processes[row->process].pid);
  stk_data_add_integer (self->data, "tid", row->tid);
  stk_data_add_text (self->data, "name", stk_thread_get_name (self->profile, thread));
}

gboolean
stk_report_threads (const StkReport *self, GError **error)
{
  g_autoptr (GArray) times = stk_thread_times_new (self->profile, self->selection, NULL, error);
  const StkMetric *metric = stk_metric_find (self->profile, self->selection->metric, NULL);
  guint n_rows;

  if (times == NULL)
    return FALSE;
  if (self->data != NULL)
    {
      add_threads (self, metric, times);
      return TRUE;
    }

  n_rows = stk_report_limit (self, times->len, TEXT_LIMIT);
  stk_report_print_total (self, metric);
  if (n_rows == 0)
    stk_report_print_empty (self);
  print_threads (self->profile, metric, times, n_rows);
  stk_report_print_rest (n_rows, times->len);
  return TRUE;
}
