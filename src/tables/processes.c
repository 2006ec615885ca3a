/* The tables of processes: the tree, and the runs of each program summed. */

#include "config.h"

#include <glib/gi18n.h>

#include "tables/processes.h"

#define COST(field) offsetof (StkProcessCost, field)
#define MAX_PATH_LENGTH 32

static StkProcessId
get_id (gconstpointer cost)
{
  return ((const StkProcessCost *) cost)->process;
}

static void
fill_pid (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->value = rows->profile->processes[get_id (cost)].pid;
}

static void
fill_parent (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->value = rows->profile->processes[rows->profile->processes[get_id (cost)].parent].pid;
}

static void
fill_name (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  stk_fill_string (rows, &rows->profile->processes[get_id (cost)].name, cell);
}

static void
fill_command (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->text = stk_process_get_command (rows->profile, get_id (cost));
}

/* The folders of the program and of long paths would push the file that matters out of sight. */
static void
fill_short_command (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  g_auto (GStrv) words =
      g_strsplit (stk_process_get_command (rows->profile, get_id (cost)), " ", -1);

  for (char **word = words; *word != NULL; word++)
    {
      const char *slash = strrchr (*word, '/');

      if (slash != NULL && slash[1] != '\0' && strpbrk (*word, "':=") == NULL
          && (word == words ? **word == '/' : strlen (*word) > MAX_PATH_LENGTH))
        memmove (*word, slash + 1, strlen (slash));
    }
  cell->owned_text = g_strjoinv (" ", words);
}

static void
fill_start (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->value = rows->profile->processes[get_id (cost)].start_ns;
}

static void
fill_end (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  cell->value = stk_process_get_end (rows->profile, get_id (cost));
}

static void
fill_life (const StkTableRows *rows, gconstpointer cost, StkCell *cell)
{
  fill_end (rows, cost, cell);
  cell->value = stk_subtract (cell->value, rows->profile->processes[get_id (cost)].start_ns);
}

static gboolean
has_times (const StkTableRows *rows)
{
  return (rows->profile->info.data & STK_DATA_TIMES) != 0;
}

static gboolean
has_other_metric (const StkTableRows *rows)
{
  return !g_str_equal (rows->metric->name, STK_METRIC_CPU);
}

#define COST_COLUMNS                                                                               \
  { "cpu_ns", N_ ("CPU Time"),      STK_CELL_VALUE,   COST (cpu_ns),                               \
    NULL,     STK_UNIT_NANOSECONDS, STK_COLUMN_EXACT, has_other_metric },                          \
  {                                                                                                \
    "peak_rss_bytes", N_ ("Peak Memory"), STK_CELL_VALUE, COST (peak_rss_bytes), NULL,             \
        STK_UNIT_BYTES, STK_COLUMN_EXACT                                                           \
  }

static const StkColumnSpec process_columns[] = {
  { "pid", N_ ("PID"), STK_CELL_ID, 0, fill_pid, .flags = STK_COLUMN_DIMMED },
  { "parent", NULL, STK_CELL_ID, 0, fill_parent },
  { "depth", NULL, STK_CELL_ID, COST (depth), stk_fill_uint32 },
  { "name", NULL, STK_CELL_TEXT, 0, fill_name },
  { "command", NULL, STK_CELL_TEXT, 0, fill_command },
  { "process", N_ ("Command"), STK_CELL_TEXT, 0, fill_short_command,
    .flags = STK_COLUMN_FOR_PEOPLE },
  { "start_ns", N_ ("Start"), STK_CELL_TIME, 0, fill_start, 0, STK_COLUMN_DIMMED, has_times },
  { "end_ns", NULL, STK_CELL_TIME, 0, fill_end },
  { "life", N_ ("Life"), STK_CELL_VALUE, 0, fill_life, STK_UNIT_NANOSECONDS,
    STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED | STK_COLUMN_EXACT, has_times },
  COST_COLUMNS,
  { "critical_ns", NULL, STK_CELL_VALUE, COST (critical_ns) },
  { "value", N_ ("Self"), STK_CELL_VALUE, COST (value), .flags = STK_COLUMN_OF_METRIC },
  { "total", N_ ("Total"), STK_CELL_SHARE, COST (total), .flags = STK_COLUMN_OF_METRIC },
  { NULL },
};

const StkTableSpec stk_process_table = {
  process_columns,
  "total,value,peak_rss_bytes,start_ns,life,pid,process",
  "pid,parent,depth,name,command,start_ns,end_ns,cpu_ns,peak_rss_bytes,value,total",
};

static const StkColumnSpec program_columns[] = {
  { "name", N_ ("Program"), STK_CELL_TEXT, 0, fill_name },
  { "count", N_ ("Runs"), STK_CELL_VALUE, COST (count), NULL, STK_UNIT_COUNT, STK_COLUMN_EXACT },
  COST_COLUMNS,
  { "value", NULL, STK_CELL_SHARE, COST (value), .flags = STK_COLUMN_OF_METRIC },
  { "heaviest", N_ ("Heaviest Run"), STK_CELL_TEXT, 0, fill_short_command,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { NULL },
};

const StkTableSpec stk_program_table = {
  program_columns,
  "name,count,value,peak_rss_bytes,heaviest",
  "name,count,cpu_ns,peak_rss_bytes,value",
};

StkTableRows
stk_process_rows (const StkProcessReport *report, GArray *tree)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_process_table, tree), report->profile, report->metric,
                         .whole = report->total, .estimated = report->metric->estimated };
}

StkTableRows
stk_program_rows (const StkProcessReport *report)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_program_table, report->programs), report->profile,
                         report->metric, .whole = report->total,
                         .estimated = report->metric->estimated };
}
