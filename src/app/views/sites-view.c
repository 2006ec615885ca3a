/* The heap by site: the live heap along time above a table, in which true leaks come first. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/views/views.h"
#include "app/widgets/figures.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/table.h"

#define N_BINS 400

G_DECLARE_FINAL_TYPE (StkSitesView, stk_sites_view, STK, SITES_VIEW, StkPanel)

struct _StkSitesView
{
  StkPanel parent_instance;

  StkHeapFigure *figure;
  StkAccountFigure *account;
  StkTableView *table;
};

G_DEFINE_FINAL_TYPE (StkSitesView, stk_sites_view, STK_TYPE_PANEL)

typedef struct
{
  StkHeapReport *report;
  StkHeapChart *chart;
  StkSizeAccount *account;
} Result;

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  Result result = { stk_heap_report_new (asked->profile, asked->selection, NULL, cancellable,
                                         error) };

  if (result.report == NULL)
    return NULL;

  result.chart = stk_heap_chart_new (result.report, asked->selection, STK_N_SERIES_COLORS, N_BINS,
                                     cancellable, error);
  result.account = stk_size_account_new (asked->profile, asked->selection);
  return g_memdup2 (&result, sizeof result);
}

static void
free_result (gpointer data)
{
  Result *result = data;

  g_clear_pointer (&result->chart, stk_heap_chart_free);
  g_clear_pointer (&result->account, stk_size_account_free);
  stk_heap_report_free (result->report);
  g_free (result);
}

static const StkQuestion question = { compute, free_result };

/* The table is the chart's legend: a site has its layer's colour. */
static void
decorate (const StkAnswer *answer, gconstpointer row, StkCellContent *content)
{
  const Result *result = answer->result;
  const guint index =
      (guint) ((const StkHeapSite *) row - (const StkHeapSite *) result->report->sites->data);

  if (content->cell.kind != STK_CELL_FUNCTION)
    return;

  content->series = STK_SERIES_OTHER;
  for (guint layer = 0; result->chart != NULL && layer < result->chart->n_sites; layer++)
    if (result->chart->sites[layer] == index)
      content->series = layer + 1;
}

static guint64
identify (gconstpointer row)
{
  const StkHeapSite *site = row;

  return (guint64) site->function << 32 | site->location;
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Allocation Sites"),
  .table = &stk_site_table,
  .decorate = decorate,
  .identify = identify,
  .has_functions = TRUE,
};

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkSitesView *self = STK_SITES_VIEW (panel);
  const Result *result = answer->result != NULL ? answer->result : &(Result){ NULL };

  stk_heap_figure_show (self->figure, result->report, result->chart);
  stk_account_figure_show (self->account, answer->profile, result->account);
  gtk_widget_set_visible (GTK_WIDGET (self->figure),
                          result->account == NULL || answer->profile->n_allocations > 0);
  stk_table_view_show (
      self->table, answer,
      result->report != NULL ? stk_site_rows (result->report, result->report->sites) : STK_NO_ROWS);
}

static void
changed (StkPanel *self, StkChange change)
{
  if ((change & STK_CHANGE_FUNCTION) != 0)
    stk_table_view_select_function (STK_SITES_VIEW (self)->table,
                                    stk_panel_get_state (self)->function);
}

static void
row_activated_cb (StkSitesView *self)
{
  stk_document_show_view (stk_panel_get_document (self), STK_VIEW_TREE);
}

static void
stk_sites_view_class_init (StkSitesViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_STACKS;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_PANEL_CLASS (klass)->changed = changed;
}

static void
stk_sites_view_init (StkSitesView *self)
{
  self->account =
      g_object_new (stk_account_figure_get_type (), "visible", FALSE, "hexpand", TRUE, NULL);
  self->figure = g_object_new (stk_heap_figure_get_type (), "hexpand", TRUE, NULL);
  self->table = stk_table_view_new (&table_spec);
  gtk_widget_set_size_request (GTK_WIDGET (self->table), -1, 100);
  g_signal_connect_swapped (self->table, "row-activated", G_CALLBACK (row_activated_cb), self);
  stk_panel_set_child (
      self, stk_split_new (stk_row_new (self->figure, self->account, NULL), self->table));
}
