/* Every function with its own and its total cost. A search leaves only those that it finds. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/searched-tree.h"
#include "app/views/views.h"
#include "app/widgets/table-panel.h"

G_DECLARE_FINAL_TYPE (StkFunctionsView, stk_functions_view, STK, FUNCTIONS_VIEW, StkTablePanel)

struct _StkFunctionsView
{
  StkTablePanel parent_instance;
};

G_DEFINE_FINAL_TYPE (StkFunctionsView, stk_functions_view, STK_TYPE_TABLE_PANEL)

static void
keep_found (GArray *rows, const StkFlameSearch *search)
{
  StkFunctionCost *costs = (StkFunctionCost *) rows->data;
  guint n_kept = 0;

  for (guint i = 0; i < rows->len; i++)
    if (search->matches[costs[i].function])
      costs[n_kept++] = costs[i];

  g_array_set_size (rows, n_kept);
}

static gpointer
list_functions (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  StkFunctionList *list =
      stk_function_list_new (asked->profile, asked->selection, cancellable, error);
  StkSearchedTree *searched = list != NULL && *asked->search != '\0'
                                  ? stk_searched_tree_new (asked, cancellable, error)
                                  : NULL;

  if (searched != NULL)
    {
      keep_found (list->rows, searched->search);
      stk_searched_tree_free (searched);
    }

  return list;
}

static StkTableRows
get_rows (const StkAnswer *answer)
{
  return stk_function_rows (answer->result);
}

static guint64
identify (gconstpointer row)
{
  return ((const StkFunctionCost *) row)->function;
}

static const StkQuestion question = { list_functions, (GDestroyNotify) stk_function_list_free };

static const StkTableViewSpec table_spec = {
  .name = N_ ("Functions"),
  .table = &stk_function_table,
  .identify = identify,
  .has_functions = TRUE,
};

static void
changed (StkPanel *self, StkChange change)
{
  if ((change & STK_CHANGE_FUNCTION) != 0)
    stk_table_view_select_function (stk_table_panel_get_table (self),
                                    stk_panel_get_state (self)->function);
}

static void
row_activated (StkTablePanel *self, gconstpointer row)
{
  stk_document_show_view (stk_panel_get_document (self), STK_VIEW_TREE);
}

static void
stk_functions_view_class_init (StkFunctionsViewClass *klass)
{
  STK_PANEL_CLASS (klass)->interests = STK_CHANGE_VALUES | STK_CHANGE_SEARCH;
  STK_PANEL_CLASS (klass)->question = &question;
  STK_PANEL_CLASS (klass)->changed = changed;
  STK_TABLE_PANEL_CLASS (klass)->spec = &table_spec;
  STK_TABLE_PANEL_CLASS (klass)->get_rows = get_rows;
  STK_TABLE_PANEL_CLASS (klass)->row_activated = row_activated;
}

static void
stk_functions_view_init (StkFunctionsView *self)
{
}
