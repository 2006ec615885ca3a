/* Each lock with its waits, and for the selected one its waiters beside its holders. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/locks/locks.h"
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

/* A site with what its share is measured against. */
typedef struct
{
  StkLockSite site;
  gint64 whole_ns;
} SiteRow;

enum
{
  COLUMN_LOCK,
  COLUMN_TOTAL,
  COLUMN_COUNT,
  COLUMN_LONGEST,
};

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_lock_report_new (asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_lock_report_free };

static char *
describe_kind (const StkProfile *profile, const StkLockCost *lock)
{
  const char *detail = NULL;

  if (lock->is_idle)
    detail = _ ("idle");
  else if (profile->locks[lock->lock].type == STK_LOCK_RWLOCK)
    detail = lock->event == STK_WAIT_SLEEP_SHARED ? _ ("readers") : _ ("writers");

  return g_strjoin (", ", stk_lock_get_kind (profile, lock->lock), detail, NULL);
}

static void
fill_lock (const StkAnswer *answer, gconstpointer row, guint column, StkCell *cell)
{
  const StkLockReport *report = answer->result;
  const StkLockCost *lock = *(const StkLockCost *const *) row;

  cell->dimmed = lock->is_idle;
  if (column == COLUMN_LOCK)
    {
      cell->text = lock->name;
      cell->owned_note = describe_kind (report->profile, lock);
    }
  else if (column == COLUMN_TOTAL)
    stk_cell_set_value (cell, STK_UNIT_NANOSECONDS, lock->wait_ns,
                        lock->is_idle ? 0 : report->wait_ns);
  else if (column == COLUMN_COUNT)
    stk_cell_set_value (cell, STK_UNIT_COUNT, lock->count, 0);
  else
    stk_cell_set_value (cell, STK_UNIT_NANOSECONDS, lock->max_ns, 0);
}

static guint64
identify_lock (gconstpointer row)
{
  const StkLockCost *lock = *(const StkLockCost *const *) row;

  return (guint64) lock->lock << 32 | lock->event;
}

static const StkTableSpec locks_spec = {
  .name = N_ ("Locks"),
  .empty_text = N_ ("No thread waited for a lock in this selection"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Lock"), STK_CELL_TEXT, -150 },
          { N_ ("Total Wait"), STK_CELL_SHARE, 140 },
          { N_ ("Waits"), STK_CELL_VALUE, 80 },
          { N_ ("Longest"), STK_CELL_VALUE, 80 },
          { NULL },
      },
  .fill = fill_lock,
  .identify = identify_lock,
  .selects_first = TRUE,
};

static void
fill_site (const StkAnswer *answer, gconstpointer data, guint column, StkCell *cell)
{
  const SiteRow *row = data;

  if (cell->kind == STK_CELL_FUNCTION)
    stk_cell_set_function (cell, answer->profile, row->site.function);
  else
    stk_cell_set_value (cell, STK_UNIT_NANOSECONDS, row->site.wait_ns, row->whole_ns);
}

static guint64
identify_site (gconstpointer row)
{
  return ((const SiteRow *) row)->site.function;
}

#define SITES_SPEC(title, value_title, empty)                                                      \
  {                                                                                                \
    .name = (title), .empty_text = (empty), .fill = fill_site, .identify = identify_site,          \
    .fixed_order = TRUE, .has_functions = TRUE,                                                    \
    .columns = (const StkColumnSpec[]){                                                            \
      { (title), STK_CELL_FUNCTION, -110 },                                                        \
      { (value_title), STK_CELL_SHARE, 128 },                                                      \
      { NULL },                                                                                    \
    },                                                                                             \
  }

static const StkTableSpec waiters_spec = SITES_SPEC (N_ ("Waiters"), N_ ("Waited"), NULL);
static const StkTableSpec holders_spec =
    SITES_SPEC (N_ ("Holders"), N_ ("Waiting Caused"), N_ ("No holder is known"));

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
  const SiteRow *row = stk_table_view_get_selected (of_waiter ? self->waiters : self->holders);
  const GArray *sites = lock == NULL ? NULL : of_waiter ? lock->callers : lock->holders;
  StkLockSite site = { 0 };

  if (row != NULL)
    site = row->site;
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
show_sites (StkLocksView *self, StkTableView *table, const GArray *sites, gint64 whole_ns)
{
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (SiteRow));

  for (guint i = 0; sites != NULL && i < sites->len; i++)
    {
      SiteRow row = { g_array_index (sites, StkLockSite, i), whole_ns };

      g_array_append_val (rows, row);
    }

  stk_table_view_show (table, stk_table_view_get_answer (self->locks), rows);
}

static void
show_lock (StkLocksView *self)
{
  static const StkLockCost none;
  const StkLockCost *selected = get_selected_lock (self);
  const StkLockCost *lock = selected != NULL ? selected : &none;

  stk_histogram_figure_show (self->histogram, &lock->waits);
  show_sites (self, self->waiters, lock->callers, lock->wait_ns);
  show_sites (self, self->holders, lock->holders, lock->wait_ns);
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
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (StkLockCost *));

  if (report != NULL)
    g_array_append_vals (rows, report->locks->pdata, report->locks->len);
  show_deadlocks (self, report);
  stk_table_view_show (self->locks, answer, rows);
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
