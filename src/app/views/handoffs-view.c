/* Blocks that another thread freed: the threads' matrix, the pairs of places, and both stacks. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/figures.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/stack-list.h"

G_DECLARE_FINAL_TYPE (StkHandoffsView, stk_handoffs_view, STK, HANDOFFS_VIEW, StkPanel)

struct _StkHandoffsView
{
  StkPanel parent_instance;

  StkMatrixFigure *matrix;
  StkTableView *table;
  StkTableView *alloc_stack;
  StkTableView *free_stack;
};

G_DEFINE_FINAL_TYPE (StkHandoffsView, stk_handoffs_view, STK_TYPE_PANEL)

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_cross_thread_report_new (asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_cross_thread_report_free };

static guint64
identify (gconstpointer data)
{
  const StkCrossThreadRow *row = data;
  guint64 threads = (guint64) row->alloc_thread << 32 | row->free_thread;

  return ((guint64) row->alloc_stack << 32 | row->free_stack)
         ^ threads * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Handoffs"),
  .empty_text = N_ ("No thread freed another’s blocks in this selection"),
  .table = &stk_handoff_table,
  .identify = identify,
  .selects_first = TRUE,
  .has_functions = TRUE,
};

static void
show_rows (StkHandoffsView *self)
{
  const StkCrossThreadReport *report = stk_panel_get_result (self);
  const StkCrossThreadRow *picked = stk_matrix_figure_get_picked (self->matrix);
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (StkCrossThreadRow));

  for (guint i = 0; picked != NULL && i < report->rows->len; i++)
    {
      const StkCrossThreadRow *row = &g_array_index (report->rows, StkCrossThreadRow, i);

      if (row->alloc_thread == picked->alloc_thread && row->free_thread == picked->free_thread)
        g_array_append_val (rows, *row);
    }

  stk_table_view_show (self->table, stk_panel_get_answer (self),
                       report != NULL
                           ? stk_handoff_rows (report, picked != NULL ? rows : report->rows)
                           : STK_NO_ROWS);
}

static void
show_stacks (StkHandoffsView *self)
{
  const StkCrossThreadRow *selected = stk_table_view_get_selected (self->table);
  const StkCrossThreadRow *row = selected != NULL ? selected : &(StkCrossThreadRow){ 0 };
  StkAnswer *answer = stk_table_view_get_answer (self->table);

  stk_stack_list_show (self->alloc_stack, answer, row->alloc_stack, row->alloc_function);
  stk_stack_list_show (self->free_stack, answer, row->free_stack, row->free_function);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkHandoffsView *self = STK_HANDOFFS_VIEW (panel);

  stk_matrix_figure_show (self->matrix, answer->result);
  show_rows (self);
}

static void
changed (StkPanel *self, StkChange change)
{
  if ((change & STK_CHANGE_FUNCTION) != 0 && (change & STK_CHANGE_PLACE) != 0)
    stk_table_view_select_function (STK_HANDOFFS_VIEW (self)->table,
                                    stk_panel_get_state (self)->function);
}

static void
stk_handoffs_view_class_init (StkHandoffsViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;
}

static void
stk_handoffs_view_init (StkHandoffsView *self)
{
  GtkWidget *scroller;

  self->matrix = g_object_new (stk_matrix_figure_get_type (), NULL);
  scroller = g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->matrix, "vscrollbar-policy",
                           GTK_POLICY_NEVER, "propagate-natural-width", TRUE, NULL);
  self->table = stk_table_view_new (&table_spec);
  self->alloc_stack = stk_stack_list_new (_ ("Allocating Stack"));
  self->free_stack = stk_stack_list_new (_ ("Freeing Stack"));

  g_signal_connect_swapped (self->matrix, "changed", G_CALLBACK (show_rows), self);
  g_signal_connect_swapped (self->table, "shown", G_CALLBACK (show_stacks), self);
  stk_panel_set_child (self,
                       stk_split_new (stk_row_new (self->table, scroller, NULL),
                                      stk_row_new (self->alloc_stack, self->free_stack, NULL)));
}
