/* The table of threads: each one's life, and how it spent it. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "tables/tables.h"

#define TIME(field) offsetof (StkThreadTime, field)

static const StkThread *
get_thread (const StkTableRows *rows, gconstpointer time)
{
  return &rows->profile->threads[((const StkThreadTime *) time)->thread];
}

static void
fill_process (const StkTableRows *rows, gconstpointer time, StkCell *cell)
{
  stk_fill_string (rows, &rows->profile->processes[get_thread (rows, time)->process].name, cell);
}

static void
fill_owner (const StkTableRows *rows, gconstpointer time, StkCell *cell)
{
  const StkProcess *process = &rows->profile->processes[get_thread (rows, time)->process];

  if (rows->profile->n_processes > 2)
    cell->owned_text = g_strdup_printf ("%s (%" G_GINT64_FORMAT ")",
                                        rows->profile->strings[process->name], process->pid);
}

static void
fill_start (const StkTableRows *rows, gconstpointer time, StkCell *cell)
{
  cell->value = get_thread (rows, time)->start_ns;
}

static void
fill_end (const StkTableRows *rows, gconstpointer time, StkCell *cell)
{
  cell->value = stk_thread_get_end (rows->profile, ((const StkThreadTime *) time)->thread);
}

static void
fill_off_cpu (const StkTableRows *rows, gconstpointer time, StkCell *cell)
{
  cell->value = stk_thread_time_get_off_cpu (time);
}

static void
fill_states (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkThreadTime *time = row;

  cell->data = time->state_ns;
  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    stk_accumulate (&cell->value, time->state_ns[state]);
}

static void
fill_main_wait (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkThreadTime *time = row;
  StkThreadState state = stk_thread_time_get_main_wait (time);
  g_autofree char *share =
      stk_format_percent (time->state_ns[state], stk_thread_time_get_off_cpu (time));

  if (time->state_ns[state] != 0)
    cell->owned_text = g_strdup_printf ("%s %s", stk_state_get_name (state), share);
}

static gboolean
has_times (const StkTableRows *rows)
{
  return (rows->profile->info.data & STK_DATA_TIMES) != 0;
}

static gboolean
has_waiting (const StkTableRows *rows)
{
  return (rows->profile->info.data & STK_DATA_OFF_CPU) != 0;
}

static gboolean
has_other_metric (const StkTableRows *rows)
{
  return !g_str_equal (rows->metric->name, STK_METRIC_CPU);
}

static const StkColumnSpec columns[] = {
  { "pid", N_ ("PID"), STK_CELL_ID, TIME (thread), stk_fill_pid },
  { "tid", N_ ("TID"), STK_CELL_ID, TIME (thread), stk_fill_tid, .flags = STK_COLUMN_DIMMED },
  { "name", N_ ("Thread"), STK_CELL_TEXT, TIME (thread), stk_fill_thread_name },
  { "process", NULL, STK_CELL_TEXT, 0, fill_process },
  { "owner", N_ ("Process"), STK_CELL_TEXT, 0, fill_owner, .flags = STK_COLUMN_FOR_PEOPLE },
  { "start_ns", N_ ("Start"), STK_CELL_TIME, 0, fill_start, 0, STK_COLUMN_DIMMED, has_times },
  { "end_ns", N_ ("End"), STK_CELL_TIME, 0, fill_end, 0, STK_COLUMN_DIMMED, has_times },
  { "cpu_ns", N_ ("CPU Time"), STK_CELL_VALUE, TIME (state_ns[STK_STATE_RUNNING]), NULL,
    STK_UNIT_NANOSECONDS, .is_telling = has_other_metric },
  { "off_cpu_ns", N_ ("Waiting"), STK_CELL_VALUE, 0, fill_off_cpu, STK_UNIT_NANOSECONDS,
    .is_telling = has_waiting },
  { "value", NULL, STK_CELL_SHARE, TIME (value), .flags = STK_COLUMN_OF_METRIC },
  { "states_ns", N_ ("States"), STK_CELL_STATES, 0, fill_states, .is_telling = has_waiting },
  { "main_wait", N_ ("Mostly"), STK_CELL_TEXT, 0, fill_main_wait, .flags = STK_COLUMN_FOR_PEOPLE },
  { NULL },
};

const StkTableSpec stk_thread_table = {
  columns,
  "name+owner,tid,value,off_cpu_ns,states_ns,start_ns,end_ns",
  "pid,tid,name,process,start_ns,end_ns,cpu_ns,off_cpu_ns,value",
};

StkTableRows
stk_thread_rows (const StkProfile *profile, const StkMetric *metric, GArray *times)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_thread_table, times), profile, metric,
                         .whole = stk_thread_times_sum (times).value };
}
