/* Each lock with its waits, and for the selected one its waiters beside its holders. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/figures.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/stack-list.h"

#define MAX_DEADLOCK_LINES 6

G_DECLARE_FINAL_TYPE (StkLocksView, stk_locks_view, STK, LOCKS_VIEW, StkPanel)

struct _StkLocksView
{
  StkPanel parent_instance;

  GtkLabel *deadlock_label;
  StkTableView *locks;
  StkHistogramFigure *histogram;
  StkTableView *waiters;
  StkTableView *holders;
  StkTableView *stack;
  gboolean shows_waiter_stack;
};

G_DEFINE_FINAL_TYPE (StkLocksView, stk_locks_view, STK_TYPE_PANEL)

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_lock_report_new (asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_lock_report_free };

static guint64
identify_lock (gconstpointer row)
{
  const StkLockCost *lock = *(const StkLockCost *const *) row;

  return (guint64) lock->lock << 32 | lock->event;
}

static const StkTableViewSpec locks_spec = {
  .name = N_ ("Locks"),
  .empty_text = N_ ("No thread waited for a lock in this selection"),
  .table = &stk_lock_table,
  .identify = identify_lock,
  .selects_first = TRUE,
};

static guint64
identify_site (gconstpointer row)
{
  return ((const StkLockSite *) row)->function;
}

static const StkTableViewSpec waiters_spec = {
  .name = N_ ("Waiters"),
  .table = &stk_waiter_table,
  .identify = identify_site,
  .fixed_order = TRUE,
  .has_functions = TRUE,
};

static const StkTableViewSpec holders_spec = {
  .name = N_ ("Holders"),
  .empty_text = N_ ("No holder is known"),
  .table = &stk_holder_table,
  .identify = identify_site,
  .fixed_order = TRUE,
  .has_functions = TRUE,
};

static const StkLockCost *
get_selected_lock (StkLocksView *self)
{
  const StkLockCost *const *row = stk_table_view_get_selected (self->locks);

  return row != NULL ? *row : NULL;
}

/* The stack of the site that the user chose last, or else of the worst holder. */
static void
show_stack (StkLocksView *self)
{
  const StkLockCost *lock = get_selected_lock (self);
  gboolean of_waiter = self->shows_waiter_stack || lock == NULL || lock->holders->len == 0;
  const StkLockSite *row = stk_table_view_get_selected (of_waiter ? self->waiters : self->holders);
  const GArray *sites = lock == NULL ? NULL : of_waiter ? lock->callers : lock->holders;
  StkLockSite site = { 0 };

  if (row != NULL)
    site = *row;
  else if (sites != NULL && sites->len > 0)
    site = g_array_index (sites, StkLockSite, 0);

  stk_table_view_set_column_title (self->stack, 0,
                                   of_waiter ? _ ("Waiter’s Stack") : _ ("Holder’s Stack"));
  stk_stack_list_show (self->stack, stk_table_view_get_answer (self->locks), site.stack,
                       site.function);
}

static void
site_chosen_cb (StkLocksView *self, gconstpointer row, StkTableView *table)
{
  self->shows_waiter_stack = table == self->waiters;
  stk_table_view_unselect (self->shows_waiter_stack ? self->holders : self->waiters);
  show_stack (self);
}

static void
show_lock (StkLocksView *self)
{
  const StkLockCost *lock = get_selected_lock (self);
  StkAnswer *answer = stk_table_view_get_answer (self->locks);

  stk_histogram_figure_show (self->histogram, lock != NULL ? &lock->waits : NULL);
  stk_table_view_show (self->waiters, answer,
                       lock != NULL ? stk_waiter_rows (answer->profile, lock) : STK_NO_ROWS);
  stk_table_view_show (self->holders, answer,
                       lock != NULL ? stk_holder_rows (answer->profile, lock) : STK_NO_ROWS);
  show_stack (self);
}

static void
lock_activated_cb (StkLocksView *self, const StkLockCost *const *row)
{
  g_autoptr (StkSelection) selection = stk_selection_copy (stk_panel_get_state (self)->selection);

  selection->lock = (*row)->lock;
  stk_document_select (stk_panel_get_document (self), selection);
  stk_document_show_view (stk_panel_get_document (self), STK_VIEW_FLAME);
}

static void
show_deadlocks (StkLocksView *self, const StkLockReport *report)
{
  g_autoptr (GString) markup = g_string_new (NULL);

  for (guint i = 0; report != NULL && i < MIN (report->open_waits->len, MAX_DEADLOCK_LINES); i++)
    {
      const StkOpenWait *wait = &g_array_index (report->open_waits, StkOpenWait, i);
      g_autofree char *text = stk_open_wait_describe (report->profile, wait);

      if (i == 0)
        stk_markup_add_line (markup, "b",
                             wait->cycle != 0 ? _ ("Deadlock") : _ ("Still waiting at the end"));
      stk_markup_add_line (markup, NULL, text);
    }

  /* While it runs some thread nearly always waits, which is no news. */
  gtk_label_set_markup (self->deadlock_label, markup->str);
  gtk_widget_set_visible (GTK_WIDGET (self->deadlock_label),
                          markup->len > 0
                              && (report->n_cycles > 0 || !stk_panel_get_state (self)->is_live));
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkLocksView *self = STK_LOCKS_VIEW (panel);
  const StkLockReport *report = answer->result;

  show_deadlocks (self, report);
  stk_table_view_show (self->locks, answer, report != NULL ? stk_lock_rows (report) : STK_NO_ROWS);
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkLocksView *self = STK_LOCKS_VIEW (panel);

  if ((change & STK_CHANGE_FUNCTION) != 0 && (change & STK_CHANGE_PLACE) != 0)
    {
      self->shows_waiter_stack = FALSE;
      stk_table_view_select_function (self->holders, stk_panel_get_state (self)->function);
    }
}

static void
stk_locks_view_class_init (StkLocksViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;
}

static void
stk_locks_view_init (StkLocksView *self)
{
  GtkBox *box = GTK_BOX (gtk_box_new (GTK_ORIENTATION_VERTICAL, 0));

  self->deadlock_label = stk_label_new ("", "notice");
  gtk_widget_set_visible (GTK_WIDGET (self->deadlock_label), FALSE);
  self->locks = stk_table_view_new (&locks_spec);
  self->histogram =
      stk_histogram_figure_new (_ ("Waits by length"), STK_UNIT_NANOSECONDS, STK_UNIT_COUNT);
  gtk_widget_set_size_request (GTK_WIDGET (self->histogram), 280, 90);
  self->waiters = stk_table_view_new (&waiters_spec);
  self->holders = stk_table_view_new (&holders_spec);
  gtk_widget_set_size_request (GTK_WIDGET (self->holders), -1, 90);
  self->stack = stk_stack_list_new ("");

  g_object_connect (self->locks, "swapped-signal::shown", show_lock, self,
                    "swapped-signal::row-activated", lock_activated_cb, self, NULL);
  g_signal_connect_swapped (self->waiters, "row-chosen", G_CALLBACK (site_chosen_cb), self);
  g_signal_connect_swapped (self->holders, "row-chosen", G_CALLBACK (site_chosen_cb), self);

  gtk_box_append (box, GTK_WIDGET (self->deadlock_label));
  gtk_box_append (box,
                  stk_split_new (stk_row_new (self->locks, self->histogram, NULL),
                                 stk_row_new (self->waiters, self->holders, self->stack, NULL)));
  stk_panel_set_child (self, GTK_WIDGET (box));
}
