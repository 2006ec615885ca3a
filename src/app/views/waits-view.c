/* Each place where a thread waited, and for the selected one its stack beside its wakers'. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/stack-list.h"
#include "tables/waits.h"

G_DECLARE_FINAL_TYPE (StkWaitsView, stk_waits_view, STK, WAITS_VIEW, StkPanel)

struct _StkWaitsView
{
  StkPanel parent_instance;

  StkTableView *sites;
  StkTableView *stack;
  StkTableView *wakers;
  StkTableView *waker_stack;
};

G_DEFINE_FINAL_TYPE (StkWaitsView, stk_waits_view, STK_TYPE_PANEL)

/* Idle waits come last, and only with a metric that counts them. */
static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkWaitReport *report = stk_wait_report_new (asked->profile, asked->selection, error);
  guint n_blocked = 0;

  if (report == NULL || g_strcmp0 (asked->selection->metric, STK_METRIC_BLOCKED) != 0)
    return report;

  while (n_blocked < report->sites->len
         && !g_array_index (report->sites, StkWaitSite, n_blocked).is_idle)
    n_blocked++;
  g_array_set_size (report->sites, n_blocked);
  return report;
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_wait_report_free };

static guint64
identify_site (gconstpointer row)
{
  const StkWaitSite *site = row;

  return ((guint64) site->thread << 32 | site->stack) + ((guint64) site->subject << 48)
         + ((guint64) site->ended << 20) + ((guint64) (2 * site->state + site->is_timer) << 58);
}

static const StkTableViewSpec sites_spec = {
  .name = N_ ("Waits"),
  .empty_text = N_ ("No wait held up any work in this selection"),
  .table = &stk_wait_site_table,
  .layout = "function,wait_ns,count,thread,reason,on",
  .identify = identify_site,
  .selects_first = TRUE,
  .has_functions = TRUE,
};

static const StkTableViewSpec wakers_spec = {
  .name = N_ ("Wakers"),
  .empty_text = N_ ("Nothing in the recording ended these waits"),
  .table = &stk_waker_table,
  .fixed_order = TRUE,
  .selects_first = TRUE,
};

static void
show_site (StkWaitsView *self)
{
  const StkWaitSite *site = stk_table_view_get_selected (self->sites);
  StkAnswer *answer = stk_table_view_get_answer (self->sites);

  stk_stack_list_show (self->stack, answer, site != NULL ? site->stack : 0,
                       site != NULL ? site->function : 0);
  stk_table_view_show (self->wakers, answer,
                       site != NULL ? stk_waker_rows (answer->profile, site) : STK_NO_ROWS);
}

static void
show_waker (StkWaitsView *self)
{
  const StkWaker *waker = stk_table_view_get_selected (self->wakers);

  stk_stack_list_show (self->waker_stack, stk_table_view_get_answer (self->wakers),
                       waker != NULL ? waker->stack : 0, waker != NULL ? waker->function : 0);
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  stk_table_view_show (STK_WAITS_VIEW (panel)->sites, answer,
                       answer->result != NULL ? stk_wait_site_rows (answer->result) : STK_NO_ROWS);
}

static void
stk_waits_view_class_init (StkWaitsViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
}

static void
stk_waits_view_init (StkWaitsView *self)
{
  self->sites = stk_table_view_new (&sites_spec);
  self->stack = stk_stack_list_new (_ ("Waiter’s Stack"));
  self->wakers = stk_table_view_new (&wakers_spec);
  self->waker_stack = stk_stack_list_new (_ ("Waker’s Stack"));
  gtk_widget_set_size_request (GTK_WIDGET (self->sites), -1, 90);
  gtk_widget_set_size_request (GTK_WIDGET (self->wakers), -1, 90);

  g_signal_connect_swapped (self->sites, "shown", G_CALLBACK (show_site), self);
  g_signal_connect_swapped (self->wakers, "shown", G_CALLBACK (show_waker), self);
  stk_panel_set_child (self, stk_split_new (self->sites, stk_row_new (self->stack, self->wakers,
                                                                      self->waker_stack, NULL)));
}
