/* Marks by name. The selected name's are charted and listed, the slow ones first, beside what made
 * those slow. Activating a mark selects its time.
 */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/own-code.h"
#include "app/views/views.h"
#include "app/widgets/figures.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/table.h"

#define MAX_EXAMINED_SERIES 20

G_DECLARE_FINAL_TYPE (StkMarksView, stk_marks_view, STK, MARKS_VIEW, StkPanel)

struct _StkMarksView
{
  StkPanel parent_instance;
  StkTableView *series;
  StkSeriesFigure *figure;
  StkTableView *members;
  StkTableView *causes;
  gboolean must_choose; /* a series, as the user has just come to the page */
};

G_DEFINE_FINAL_TYPE (StkMarksView, stk_marks_view, STK_TYPE_PANEL)

/* The second and third have an array for each series. */
typedef struct
{
  GArray *series;
  GPtrArray *members;
  GPtrArray *causes;
} Result;

static GArray *
list_slow_first (const StkMarkSeries *series)
{
  GArray *members = stk_mark_series_list_slow (series);

  for (guint i = 0; i < series->members->len; i++)
    if (!g_array_index (series->members, StkSeriesMember, i).is_slow)
      g_array_append_val (members, g_array_index (series->members, StkSeriesMember, i));
  return members;
}

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  g_autofree StkFunctionId *own = stk_own_functions_new (asked->profile, asked->selection);
  Result result = {
    stk_mark_series_list (asked->profile, asked->selection),
    g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref),
    g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref),
  };
  guint n_examined = 0;

  for (guint i = 0; i < result.series->len; i++)
    {
      const StkMarkSeries *series = &g_array_index (result.series, StkMarkSeries, i);

      g_ptr_array_add (result.members, list_slow_first (series));
      g_ptr_array_add (result.causes,
                       series->n_slow > 0 && n_examined++ < MAX_EXAMINED_SERIES
                           ? stk_mark_series_list_causes (asked->profile, series, own)
                           : g_array_new (FALSE, FALSE, sizeof (StkSlowCause)));
    }
  return g_memdup2 (&result, sizeof result);
}

static void
free_result (gpointer data)
{
  Result *result = data;

  g_array_unref (result->series);
  g_ptr_array_unref (result->members);
  g_ptr_array_unref (result->causes);
  g_free (result);
}

static const StkQuestion question = { compute, free_result };

static guint64
identify_series (gconstpointer row)
{
  const StkMarkGroup *group = &((const StkMarkSeries *) row)->group;

  return (guint64) group->category << 32 | group->name;
}

static void
decorate_series (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  if (content->cell.kind == STK_CELL_TEXT)
    content->series = stk_series_for_name (content->cell.text) + 1;
}

static const StkTableViewSpec series_spec = {
  .name = N_ ("Marks by Name"),
  .table = &stk_series_table,
  .layout = "name+category,count,slow,total_ns,median_ns,max_ns",
  .decorate = decorate_series,
  .identify = identify_series,
  .selects_first = TRUE,
};

static guint64
identify_member (gconstpointer row)
{
  return ((const StkSeriesMember *) row)->mark;
}

static const StkTableViewSpec members_spec = {
  .name = N_ ("Marks"),
  .table = &stk_member_table,
  .identify = identify_member,
};

static const StkTableViewSpec causes_spec = {
  .name = N_ ("Causes"),
  .empty_text = N_ ("No function made these slow"),
  .table = &stk_cause_table,
  .has_functions = TRUE,
};

static void
show_series (StkMarksView *self)
{
  StkAnswer *answer = stk_table_view_get_answer (self->series);
  const StkMarkSeries *series = stk_table_view_get_selected (self->series);
  const Result *result;
  guint index;

  if (series == NULL)
    {
      stk_series_figure_show (self->figure, NULL, (StkTimeRange){ 0 });
      stk_table_view_show (self->members, NULL, STK_NO_ROWS);
      stk_table_view_show (self->causes, NULL, STK_NO_ROWS);
      return;
    }

  result = answer->result;
  index = (guint) (series - (const StkMarkSeries *) result->series->data);
  stk_series_figure_show (self->figure, series,
                          stk_time_range_selected (answer->profile, answer->selection));
  stk_table_view_show (self->members, answer,
                       stk_member_rows (answer->profile, series, result->members->pdata[index]));
  stk_table_view_show (self->causes, answer,
                       stk_cause_rows (answer->profile, series, result->causes->pdata[index]));
}

static void
member_activated_cb (StkMarksView *self, const StkSeriesMember *member)
{
  StkDocument *document = stk_panel_get_document (self);

  if (member->span_ns == 0)
    return;
  stk_document_select_range (document, member->time_ns, stk_add (member->time_ns, member->span_ns));
  stk_document_show_metric (document, NULL);
}

static void
cause_activated_cb (StkMarksView *self, const StkSlowCause *cause)
{
  const StkProfile *profile = stk_table_view_get_answer (self->causes)->profile;

  stk_document_show_source (stk_panel_get_document (self), cause->function,
                            stk_stack_find_location (profile, cause->stack, cause->function));
}

static gboolean
is_made_slow_by (const Result *result, guint series, StkFunctionId function)
{
  const GArray *causes = result->causes->pdata[series];

  return causes->len > 0 && g_array_index (causes, StkSlowCause, 0).function == function;
}

/* The series that the chosen function makes slow, as after following a finding; or the worst. */
static void
choose_series (StkMarksView *self, const Result *result)
{
  const StkFunctionId function = stk_panel_get_state (self)->function;
  guint chosen = stk_mark_series_find_worst (result->series);

  for (guint i = 0; i < result->series->len && !is_made_slow_by (result, chosen, function); i++)
    if (is_made_slow_by (result, i, function))
      chosen = i;

  self->must_choose = FALSE;
  stk_table_view_select (self->series,
                         identify_series (&g_array_index (result->series, StkMarkSeries, chosen)));
  stk_table_view_select_function (self->causes, function);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkMarksView *self = STK_MARKS_VIEW (panel);
  const Result *result = answer->result;

  stk_table_view_show (self->series, answer, stk_series_rows (answer->profile, result->series));
  if (self->must_choose && result->series->len > 0)
    choose_series (self, result);
}

static void
changed (StkPanel *panel, StkChange change)
{
  if ((change & STK_CHANGE_FUNCTION) == 0 || (change & STK_CHANGE_PLACE) == 0)
    return;
  STK_MARKS_VIEW (panel)->must_choose = TRUE;
  if ((change & STK_PANEL_GET_CLASS (panel)->interests) == 0)
    stk_panel_refresh (panel);
}

static void
stk_marks_view_class_init (StkMarksViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;
}

static void
stk_marks_view_init (StkMarksView *self)
{
  self->series = stk_table_view_new (&series_spec);
  self->figure = g_object_new (stk_series_figure_get_type (), NULL);
  self->members = stk_table_view_new (&members_spec);
  self->causes = stk_table_view_new (&causes_spec);
  stk_table_view_set_column_title (self->causes, 0, _ ("Cause"));

  g_signal_connect_swapped (self->series, "shown", G_CALLBACK (show_series), self);
  g_signal_connect_swapped (self->figure, "activated", G_CALLBACK (member_activated_cb), self);
  g_signal_connect_swapped (self->members, "row-activated", G_CALLBACK (member_activated_cb), self);
  g_signal_connect_swapped (self->causes, "row-activated", G_CALLBACK (cause_activated_cb), self);
  stk_panel_set_child (self, stk_split_new (stk_row_new (self->series, self->figure, NULL),
                                            stk_row_new (self->causes, self->members, NULL)));
}
