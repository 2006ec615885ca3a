/* The tables of what a program says about itself: marks, counters and lines of output. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/own-code.h"
#include "analysis/query/units.h"
#include "tables/tables.h"

#define MARK(field) offsetof (StkMark, field)
#define GROUP(field) offsetof (StkMarkSeries, group.field)
#define SUMMARY(field) offsetof (StkCounterSummary, field)

static gconstpointer
resolve_mark (const StkTableRows *rows, gconstpointer index)
{
  return &rows->profile->marks[*(const guint32 *) index];
}

static const StkColumnSpec mark_columns[] = {
  { "time_ns", N_ ("Time"), STK_CELL_TIME, MARK (time_ns) },
  { "duration_ns", N_ ("Duration"), STK_CELL_VALUE, MARK (span_ns), NULL, STK_UNIT_NANOSECONDS },
  { "pid", NULL, STK_CELL_ID, MARK (thread), stk_fill_pid },
  { "tid", NULL, STK_CELL_ID, MARK (thread), stk_fill_tid },
  { "thread", N_ ("Thread"), STK_CELL_TEXT, MARK (thread), stk_fill_thread,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { "category", NULL, STK_CELL_TEXT, MARK (category), stk_fill_string },
  { "name", N_ ("Name"), STK_CELL_TEXT, MARK (name), stk_fill_string },
  { "message", N_ ("Message"), STK_CELL_TEXT, MARK (message), stk_fill_string },
  { NULL },
};

static const StkTableSpec mark_table = { mark_columns, "time_ns,duration_ns,name,thread,message",
                                         "time_ns,duration_ns,pid,tid,category,name,message",
                                         resolve_mark };

StkTableRows
stk_mark_rows (const StkProfile *profile, GArray *marks)
{
  return (StkTableRows){ STK_ROWS_OF (&mark_table, marks), profile };
}

static const StkColumnSpec series_columns[] = {
  { "category", N_ ("Category"), STK_CELL_TEXT, GROUP (category), stk_fill_string },
  { "name", N_ ("Name"), STK_CELL_TEXT, GROUP (name), stk_fill_string },
  { "count", N_ ("Count"), STK_CELL_VALUE, GROUP (count) },
  { "total_ns", N_ ("Total"), STK_CELL_VALUE, GROUP (total_ns), NULL, STK_UNIT_NANOSECONDS },
  { "min_ns", N_ ("Shortest"), STK_CELL_VALUE, GROUP (min_ns), NULL, STK_UNIT_NANOSECONDS },
  { "median_ns", N_ ("Median"), STK_CELL_VALUE, GROUP (median_ns), NULL, STK_UNIT_NANOSECONDS },
  { "max_ns", N_ ("Longest"), STK_CELL_VALUE, GROUP (max_ns), NULL, STK_UNIT_NANOSECONDS },
  { "slow", N_ ("Slow"), STK_CELL_VALUE, offsetof (StkMarkSeries, n_slow), stk_fill_uint32 },
  { "slow_above_ns", NULL, STK_CELL_VALUE, offsetof (StkMarkSeries, limit_ns) },
  { NULL },
};

const StkTableSpec stk_series_table = {
  series_columns, "name+category,count,slow,total_ns,min_ns,median_ns,max_ns"
};

StkTableRows
stk_series_rows (const StkProfile *profile, GArray *series)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_series_table, series), profile };
}

static void
fill_member_span (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkSeriesMember *member = row;

  cell->value = member->span_ns;
  cell->emphasized = member->is_slow;
}

static void
fill_member_thread (const StkTableRows *rows, gconstpointer mark, StkCell *cell)
{
  stk_fill_thread (rows, &((const StkMark *) resolve_mark (rows, mark))->thread, cell);
}

static void
fill_member_message (const StkTableRows *rows, gconstpointer mark, StkCell *cell)
{
  stk_fill_string (rows, &((const StkMark *) resolve_mark (rows, mark))->message, cell);
}

static const StkColumnSpec member_columns[] = {
  { "time_ns", N_ ("Time"), STK_CELL_TIME, offsetof (StkSeriesMember, time_ns) },
  { "duration_ns", N_ ("Duration"), STK_CELL_PART, 0, fill_member_span, STK_UNIT_NANOSECONDS },
  { "thread", N_ ("Thread"), STK_CELL_TEXT, offsetof (StkSeriesMember, mark), fill_member_thread,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { "message", N_ ("Message"), STK_CELL_TEXT, offsetof (StkSeriesMember, mark),
    fill_member_message },
  { NULL },
};

const StkTableSpec stk_member_table = { member_columns, "time_ns,duration_ns,thread,message" };

StkTableRows
stk_member_rows (const StkProfile *profile, const StkMarkSeries *series, GArray *members)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_member_table, members), profile,
                         .whole = series->group.max_ns };
}

static void
fill_cause_place (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkSlowCause *cause = row;

  stk_cell_set_place (cell, cause->function,
                      stk_stack_find_location (rows->profile, cause->stack, cause->function));
}

static const StkColumnSpec cause_columns[] = {
  STK_FUNCTION_COLUMNS (offsetof (StkSlowCause, function)),
  { "place", N_ ("Place"), STK_CELL_TEXT, 0, fill_cause_place, .flags = STK_COLUMN_FOR_PEOPLE },
  { "count", N_ ("Made Slow"), STK_CELL_VALUE, offsetof (StkSlowCause, n_slow) },
  { "slow_ns", N_ ("In Those"), STK_CELL_PART, offsetof (StkSlowCause, slow_ns), NULL,
    STK_UNIT_NANOSECONDS },
  { "usual_ns", N_ ("In Others"), STK_CELL_PART, offsetof (StkSlowCause, usual_ns), NULL,
    STK_UNIT_NANOSECONDS },
  { "stack", NULL, STK_CELL_STACK, offsetof (StkSlowCause, stack), stk_fill_uint32 },
  { NULL },
};

const StkTableSpec stk_cause_table = { cause_columns, "function+place,count,slow_ns,usual_ns" };

StkTableRows
stk_cause_rows (const StkProfile *profile, const StkMarkSeries *series, GArray *causes)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_cause_table, causes), profile,
                         .whole = series->group.max_ns };
}

static const StkCounter *
get_counter (const StkTableRows *rows, gconstpointer summary)
{
  return &rows->profile->counters[((const StkCounterSummary *) summary)->counter];
}

static void
fill_counter_category (const StkTableRows *rows, gconstpointer summary, StkCell *cell)
{
  stk_fill_string (rows, &get_counter (rows, summary)->category, cell);
}

static void
fill_counter_name (const StkTableRows *rows, gconstpointer summary, StkCell *cell)
{
  stk_fill_string (rows, &get_counter (rows, summary)->name, cell);
}

static void
fill_counter_pid (const StkTableRows *rows, gconstpointer summary, StkCell *cell)
{
  cell->value = rows->profile->processes[get_counter (rows, summary)->process].pid;
}

static void
fill_counter_unit (const StkTableRows *rows, gconstpointer summary, StkCell *cell)
{
  cell->text = stk_unit_get_name (get_counter (rows, summary)->unit);
}

/* Each counter has a unit of its own, so this needs the row that the field is in. */
static void
fill_reading (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  guint index = ((const guint8 *) field - (const guint8 *) rows->elements) / rows->element_size;

  cell->reading = *(const double *) field;
  cell->unit = get_counter (rows, stk_table_get_element (rows, index))->unit;
}

StkTableRows
stk_counter_rows (const StkProfile *profile, GArray *summaries)
{
  static const StkColumnSpec columns[] = {
    { "category", N_ ("Category"), STK_CELL_TEXT, 0, fill_counter_category },
    { "name", N_ ("Name"), STK_CELL_TEXT, 0, fill_counter_name },
    { "pid", N_ ("PID"), STK_CELL_ID, 0, fill_counter_pid, .flags = STK_COLUMN_DIMMED },
    { "unit", NULL, STK_CELL_TEXT, 0, fill_counter_unit },
    { "readings", NULL, STK_CELL_VALUE, SUMMARY (n_readings), stk_fill_uint32 },
    { "min", N_ ("Lowest"), STK_CELL_READING, SUMMARY (min), fill_reading },
    { "mean", N_ ("Mean"), STK_CELL_READING, SUMMARY (mean), fill_reading },
    { "max", N_ ("Highest"), STK_CELL_READING, SUMMARY (max), fill_reading },
    { "last", N_ ("Last"), STK_CELL_READING, SUMMARY (last), fill_reading },
    { NULL },
  };
  static const StkTableSpec table = { columns, "name+category,min,mean,max,last,pid" };

  return (StkTableRows){ STK_ROWS_OF (&table, summaries), profile };
}

static gconstpointer
resolve_log (const StkTableRows *rows, gconstpointer index)
{
  return &rows->profile->logs[*(const guint32 *) index];
}

static void
fill_stream (const StkTableRows *rows, gconstpointer log, StkCell *cell)
{
  static const char *const names[STK_N_LOG_STREAMS] = { "stdout", "stderr", "log" };

  cell->text = names[((const StkLog *) log)->stream];
}

static const StkColumnSpec log_columns[] = {
  { "time_ns", N_ ("Time"), STK_CELL_TIME, offsetof (StkLog, time_ns), .flags = STK_COLUMN_DIMMED },
  { "stream", N_ ("Stream"), STK_CELL_TEXT, 0, fill_stream, .flags = STK_COLUMN_DIMMED },
  { "text", N_ ("Line"), STK_CELL_TEXT, offsetof (StkLog, text), stk_fill_string },
  { NULL },
};

const StkTableSpec stk_log_table = { log_columns, "time_ns,stream,text", NULL, resolve_log };

StkTableRows
stk_log_rows (const StkProfile *profile, GArray *logs)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_log_table, logs), profile };
}
