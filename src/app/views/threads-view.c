/* Each thread with how it spent its time. Activating one picks it. */
#include "config.h"

#include <glib/gi18n.h>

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
  gint64 longest_ns; /* the most that is known of any one thread */
} Result;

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

static StkTableRows
get_rows (const StkAnswer *answer)
{
  const Result *result = answer->result;

  return stk_thread_rows (answer->profile, result->metric, result->times);
}

static void
decorate (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  if (content->cell.kind == STK_CELL_STATES)
    content->cell.whole = ((const Result *) answer->result)->longest_ns;
}

static guint64
identify (gconstpointer row)
{
  return ((const StkThreadTime *) row)->thread;
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Threads"),
  .table = &stk_thread_table,
  .decorate = decorate,
  .identify = identify,
};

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
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_rows;
  STK_TABLE_PANEL_CLASS (klass)->row_activated = row_activated;
}

static void
stk_threads_view_init (StkThreadsView *self)
{
}
