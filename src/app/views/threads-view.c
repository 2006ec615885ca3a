/* Each thread with how it spent its time. Activating one picks it. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"
#include "analysis/timeline/threads.h"
#include "app/views/views.h"
#include "app/widgets/table-panel.h"
#include "base/arithmetic.h"

G_DECLARE_FINAL_TYPE (StkThreadsView, stk_threads_view, STK, THREADS_VIEW, StkTablePanel)

struct _StkThreadsView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkThreadsView, stk_threads_view, STK_TYPE_TABLE_PANEL)

typedef struct
{
  const StkMetric *metric; /* the profile's default */
  GArray *times;
  gint64 total;
  gint64 longest_ns; /* the most that is known of any one thread */
} Result;

enum
{
  COLUMN_THREAD,
  COLUMN_TID,
  COLUMN_VALUE,
  COLUMN_WAITING,
  COLUMN_STATES,
  COLUMN_START,
  COLUMN_END,
};

static gint64
sum_states (const StkThreadTime *time)
{
  gint64 sum_ns = 0;

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    stk_accumulate (&sum_ns, time->state_ns[state]);
  return sum_ns;
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_autoptr (StkSelection) selection = stk_selection_copy_for_metric (asked->selection, NULL);
  Result result = {
    .metric = stk_metric_find (asked->profile, NULL, NULL),
    .times = stk_thread_times_new (asked->profile, selection, cancellable, error),
  };

  if (result.times == NULL)
    return NULL;

  result.total = stk_thread_times_sum (result.times).value;
  for (guint i = 0; i < result.times->len; i++)
    result.longest_ns =
        MAX (result.longest_ns, sum_states (&g_array_index (result.times, StkThreadTime, i)));
  return g_memdup2 (&result, sizeof result);
}

static void
free_result (gpointer data)
{
  g_array_unref (((Result *) data)->times);
  g_free (data);
}

static const StkQuestion question = { compute, free_result };

static GArray *
get_rows (gpointer result)
{
  return ((Result *) result)->times;
}

static void
fill (const StkAnswer *answer, gconstpointer row, guint column, StkCell *cell)
{
  const StkProfile *profile = answer->profile;
  const Result *result = answer->result;
  const StkThreadTime *time = row;
  const StkThread *thread = &profile->threads[time->thread];

  cell->dimmed = column == COLUMN_TID || column >= COLUMN_START;
  switch (column)
    {
    case COLUMN_THREAD:
      cell->text = stk_thread_get_name (profile, time->thread);
      if (profile->n_processes > 2)
        cell->owned_note = g_strdup_printf (
            "%s (%" G_GINT64_FORMAT ")", profile->strings[profile->processes[thread->process].name],
            profile->processes[thread->process].pid);
      break;
    case COLUMN_TID:
      cell->value = thread->tid;
      break;
    case COLUMN_VALUE:
      stk_cell_set_amount (cell, result->metric, time->value, result->total);
      break;
    case COLUMN_WAITING:
      stk_cell_set_value (cell, STK_UNIT_NANOSECONDS, stk_thread_time_get_off_cpu (time), 0);
      break;
    case COLUMN_STATES:
      stk_cell_set_value (cell, STK_UNIT_NANOSECONDS, sum_states (time), result->longest_ns);
      cell->parts = time->state_ns;
      break;
    default:
      cell->value =
          column == COLUMN_START ? thread->start_ns : stk_thread_get_end (profile, time->thread);
    }
}

static guint64
identify (gconstpointer row)
{
  return ((const StkThreadTime *) row)->thread;
}

static const StkTableSpec table_spec = {
  .name = N_ ("Threads"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Thread"), STK_CELL_TEXT, -130 },
          { N_ ("TID"), STK_CELL_ID, 70 },
          { N_ ("CPU Time"), STK_CELL_SHARE, 134 },
          { N_ ("Waiting"), STK_CELL_VALUE, 80 },
          { N_ ("States"), STK_CELL_STATES, -130 },
          { N_ ("Start"), STK_CELL_TIME, 90 },
          { N_ ("End"), STK_CELL_TIME, 90 },
          { NULL },
      },
  .fill = fill,
  .identify = identify,
};

static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  StkTableView *table = stk_table_panel_get_table (self);
  const Result *result = answer->result;
  const StkDataFlags data = answer->profile->info.data;

  if (result != NULL)
    stk_table_view_set_column_title (table, COLUMN_VALUE, result->metric->title);
  stk_table_view_show_column (table, COLUMN_WAITING, (data & STK_DATA_OFF_CPU) != 0);
  stk_table_view_show_column (table, COLUMN_STATES, (data & STK_DATA_OFF_CPU) != 0);
  stk_table_view_show_column (table, COLUMN_START, (data & STK_DATA_TIMES) != 0);
  stk_table_view_show_column (table, COLUMN_END, (data & STK_DATA_TIMES) != 0);
  STK_PANEL_CLASS (stk_threads_view_parent_class)->answered (self, answer, previous);
}

static void
row_activated (StkTablePanel *self, gconstpointer row)
{
  StkThreadId thread = ((const StkThreadTime *) row)->thread;

  stk_document_pick_threads (stk_panel_get_document (self), &thread, 1, FALSE);
  stk_document_show_metric (stk_panel_get_document (self), NULL);
}

static void
stk_threads_view_class_init (StkThreadsViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_rows;
  STK_TABLE_PANEL_CLASS (klass)->row_activated = row_activated;
}

static void
stk_threads_view_init (StkThreadsView *self)
{
}
