/* What the program printed, line by line. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/searched-tree.h"
#include "app/views/views.h"
#include "app/widgets/table-panel.h"

G_DECLARE_FINAL_TYPE (StkOutputView, stk_output_view, STK, OUTPUT_VIEW, StkTablePanel)

struct _StkOutputView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkOutputView, stk_output_view, STK_TYPE_TABLE_PANEL)

static gpointer
list_lines (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return stk_search_output (asked);
}

static StkTableRows
get_rows (const StkAnswer *answer)
{
  return stk_log_rows (answer->profile, answer->result);
}

static const StkQuestion question = { list_lines, (GDestroyNotify) g_array_unref };

static const StkTableViewSpec table_spec = {
  .name = N_ ("Output"),
  .table = &stk_log_table,
  .fixed_order = TRUE,
};

/* While the program runs the view follows its last line, until the user selects one. */
static void
answered (StkPanel *self, StkAnswer *answer, StkAnswer *previous)
{
  StkTableView *table = stk_table_panel_get_table (self);

  STK_PANEL_CLASS (stk_output_view_parent_class)->answered (self, answer, previous);
  if (stk_panel_get_state (self)->is_live && stk_table_view_get_selected (table) == NULL)
    stk_table_view_scroll_to_end (table);
}

static void
stk_output_view_class_init (StkOutputViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_EVENTS | STK_CHANGE_SEARCH;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->answered = answered;
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_rows;
}

static void
stk_output_view_init (StkOutputView *self)
{
  gtk_widget_add_css_class (GTK_WIDGET (self), "output");
}
