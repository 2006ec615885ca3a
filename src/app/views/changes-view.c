/* Two captures' functions, by how much their own cost changed. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/comparison.h"
#include "app/views/views.h"
#include "app/widgets/table-panel.h"

G_DECLARE_FINAL_TYPE (StkChangesView, stk_changes_view, STK, CHANGES_VIEW, StkTablePanel)

struct _StkChangesView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkChangesView, stk_changes_view, STK_TYPE_TABLE_PANEL)

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  if (asked->baseline == NULL)
    return NULL;

  return stk_compare (asked->baseline, asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_diff_free };

static StkTableRows
get_rows (const StkAnswer *answer)
{
  return stk_change_rows (answer->result);
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Changes"),
  .table = &stk_change_table,
  .layout = "function+module,change,percent,noise,before,after,total_change",
  .has_functions = TRUE,
};

static void
stk_changes_view_class_init (StkChangesViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_PLACE;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_rows;
}

static void
stk_changes_view_init (StkChangesView *self)
{
}
