/* Two captures' functions, by how much their own cost changed. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/comparison.h"
#include "app/views/views.h"
#include "app/widgets/table-panel.h"
#include "base/arithmetic.h"

G_DECLARE_FINAL_TYPE (StkChangesView, stk_changes_view, STK, CHANGES_VIEW, StkTablePanel)

struct _StkChangesView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkChangesView, stk_changes_view, STK_TYPE_TABLE_PANEL)

enum
{
  COLUMN_SELF_CHANGE,
  COLUMN_BEFORE,
  COLUMN_AFTER,
  COLUMN_TOTAL_CHANGE,
  COLUMN_FUNCTION,
};

static gpointer
compute (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  if (asked->baseline == NULL)
    return NULL;

  return stk_compare (asked->baseline, asked->profile, asked->selection, cancellable, error);
}

static const StkQuestion question = { compute, (GDestroyNotify) stk_diff_free };

static GArray *
get_rows (gpointer diff)
{
  return ((StkDiff *) diff)->rows;
}

static void
fill (const StkAnswer *answer, gconstpointer data, guint column, StkCell *cell)
{
  const StkDiff *diff = answer->result;
  const StkDiffRow *row = data;
  const gint64 values[] = {
    [COLUMN_SELF_CHANGE] = stk_subtract (row->self_after, row->self_before),
    [COLUMN_BEFORE] = row->self_before,
    [COLUMN_AFTER] = row->self_after,
    [COLUMN_TOTAL_CHANGE] = stk_subtract (row->total_after, row->total_before),
  };

  if (column == COLUMN_FUNCTION)
    stk_cell_set_function (cell, diff->profile, row->function);
  else
    stk_cell_set_amount (cell, diff->metric, values[column], MAX (diff->before, diff->after));
}

static const StkTableSpec table_spec = {
  .name = N_ ("Changes"),
  .columns =
      (const StkColumnSpec[]){
          { N_ ("Self Change"), STK_CELL_CHANGE, 130 },
          { N_ ("Before"), STK_CELL_VALUE, 90 },
          { N_ ("After"), STK_CELL_VALUE, 90 },
          { N_ ("Total Change"), STK_CELL_CHANGE, 130 },
          { N_ ("Function"), STK_CELL_FUNCTION, -160 },
          { NULL },
      },
  .fill = fill,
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
