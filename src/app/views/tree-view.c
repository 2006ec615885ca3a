/* The call tree as a table whose rows open and close. */
#include "config.h"

#include <glib/gi18n.h>

#include "app/model/tree-rows.h"
#include "app/model/wording.h"
#include "app/views/views.h"
#include "app/widgets/helpers.h"
#include "app/widgets/panel.h"
#include "app/widgets/table.h"

G_DECLARE_FINAL_TYPE (StkTreeView, stk_tree_view, STK, TREE_VIEW, StkPanel)

struct _StkTreeView
{
  StkPanel parent_instance;

  StkTableView *table;
  GHashTable *open_paths;
  StkTreeOpening opening; /* asked for, and not yet answered */
  guint64 opening_path;
};

G_DEFINE_FINAL_TYPE (StkTreeView, stk_tree_view, STK_TYPE_PANEL)

static void
decorate (const StkAnswer *answer, gconstpointer data, StkCellContent *content)
{
  const StkTreeRows *result = answer->result;
  const StkTreeRow *row = data;
  const StkNode *node = &result->searched->tree->nodes[row->node];

  if (content->cell.kind != STK_CELL_FUNCTION)
    return;

  content->depth = node->depth;
  content->max_depth = result->max_depth;
  content->cell.emphasized = stk_searched_tree_is_found (result->searched, row->node);
  if (node->n_children == 0)
    content->expander = STK_EXPANDER_LEAF;
  else
    content->expander = row->is_open ? STK_EXPANDER_OPEN : STK_EXPANDER_CLOSED;
}

static guint64
identify (gconstpointer row)
{
  return ((const StkTreeRow *) row)->path;
}

static const StkTableViewSpec table_spec = {
  .name = N_ ("Call Tree"),
  .table = &stk_node_table,
  .decorate = decorate,
  .identify = identify,
  .fixed_order = TRUE,
  .has_functions = TRUE,
};

static const StkCallTree *
get_tree (StkTreeView *self)
{
  return ((const StkTreeRows *) stk_panel_get_result (self))->searched->tree;
}

static void
refresh (StkPanel *panel)
{
  StkTreeView *self = STK_TREE_VIEW (panel);

  stk_panel_ask (self,
                 stk_tree_rows_request_new (self->open_paths, self->opening, self->opening_path));
}

static void
answered (StkPanel *panel, StkAnswer *answer, StkAnswer *previous)
{
  StkTreeView *self = STK_TREE_VIEW (panel);
  const StkTreeRows *result = answer->result;
  StkTreeOpening opening = self->opening;
  const StkTreeRow *row;

  stk_table_view_show (self->table, answer,
                       result != NULL ? stk_node_rows (result->searched->tree, result->rows)
                                      : STK_NO_ROWS);
  if (result == NULL || result->rows->len == 0)
    return;

  self->opening = STK_TREE_KEEP;
  g_hash_table_unref (self->open_paths);
  self->open_paths = g_hash_table_ref (result->open_paths);
  if (opening == STK_TREE_OPEN_HOT_PATH || opening == STK_TREE_REVEAL_FUNCTION)
    stk_table_view_select (self->table, result->target);

  row = stk_table_view_get_selected (self->table);
  if (opening == STK_TREE_OPEN_HOT_PATH && row != NULL)
    stk_document_choose_function (stk_panel_get_document (self),
                                  get_tree (self)->nodes[row->node].function);
}

static void
changed (StkPanel *panel, StkChange change)
{
  StkTreeView *self = STK_TREE_VIEW (panel);
  const StkTreeRow *row = stk_table_view_get_selected (self->table);
  StkFunctionId function = stk_panel_get_state (self)->function;
  gboolean is_new_tree = (change & (STK_CHANGE_STACKS | STK_CHANGE_METRIC)) != 0;
  gboolean is_new_function =
      (change & STK_CHANGE_FUNCTION) != 0
      && (row == NULL || get_tree (self)->nodes[row->node].function != function);

  if (is_new_function)
    stk_table_view_unselect (self->table);

  if (function != 0 && (is_new_tree || is_new_function))
    self->opening = STK_TREE_REVEAL_FUNCTION;
  else if (is_new_tree)
    self->opening = STK_TREE_OPEN_DOMINANT_PATH;

  if (is_new_function && !is_new_tree)
    refresh (panel);
}

static void
toggle_row (StkTreeView *self, const StkTreeRow *row)
{
  if (!g_hash_table_remove (self->open_paths, &row->path))
    stk_path_set_add (self->open_paths, row->path);
  stk_panel_refresh (self);
}

static void
go_to_parent (StkTreeView *self, const StkTreeRow *row)
{
  const StkCallTree *tree = get_tree (self);
  StkNodeId parent = tree->nodes[row->node].parent;

  if (parent == STK_NODE_ROOT)
    return;

  stk_table_view_select (self->table, row->parent_path);
  stk_document_choose_function (stk_panel_get_document (self), tree->nodes[parent].function);
}

static gboolean
key_pressed_cb (StkTreeView *self, guint keyval, guint keycode, GdkModifierType modifiers)
{
  const StkTreeRow *row = stk_table_view_get_selected (self->table);

  if (keyval == GDK_KEY_asterisk || keyval == GDK_KEY_KP_Multiply)
    return gtk_widget_activate_action (GTK_WIDGET (self), "view.expand-hot-path", NULL);

  if (row == NULL || (keyval != GDK_KEY_Left && keyval != GDK_KEY_Right)
      || (modifiers & GDK_ALT_MASK) != 0)
    return FALSE;

  if (row->is_open == (keyval == GDK_KEY_Left))
    toggle_row (self, row);
  else if (keyval == GDK_KEY_Left)
    go_to_parent (self, row);
  return TRUE;
}

static void
expand_hot_path_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  StkTreeView *self = STK_TREE_VIEW (widget);
  const StkTreeRow *row = stk_table_view_get_selected (self->table);

  self->opening = STK_TREE_OPEN_HOT_PATH;
  self->opening_path = row != NULL ? row->path : 0;
  stk_panel_refresh (self);
}

static void
copy_stack_action (GtkWidget *widget, const char *name, GVariant *parameter)
{
  StkTreeView *self = STK_TREE_VIEW (widget);
  const StkTreeRow *row = stk_table_view_get_selected (self->table);
  g_autofree char *stack =
      row != NULL ? stk_describe_node_stack (get_tree (self), row->node) : NULL;

  if (stack != NULL)
    stk_widget_copy_text (widget, stack);
}

static void
stk_tree_view_finalize (GObject *object)
{
  g_hash_table_unref (STK_TREE_VIEW (object)->open_paths);

  G_OBJECT_CLASS (stk_tree_view_parent_class)->finalize (object);
}

static void
stk_tree_view_class_init (StkTreeViewClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);
  StkPanelClass *panel_class = STK_PANEL_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = stk_tree_view_finalize;
  panel_class->interests = STK_CHANGE_VALUES | STK_CHANGE_SEARCH;
  panel_class->question = &stk_tree_rows_question;
  panel_class->refresh = refresh;
  panel_class->answered = answered;
  panel_class->changed = changed;

  gtk_widget_class_install_action (widget_class, "view.expand-hot-path", NULL,
                                   expand_hot_path_action);
  gtk_widget_class_install_action (widget_class, "view.copy-stack", NULL, copy_stack_action);
}

static void
stk_tree_view_init (StkTreeView *self)
{
  GtkEventController *keys = gtk_event_controller_key_new ();

  self->open_paths = stk_path_set_copy (NULL);
  self->table = stk_table_view_new (&table_spec);
  stk_panel_set_child (self, GTK_WIDGET (self->table));
  g_object_connect (self->table, "swapped-signal::row-toggled", toggle_row, self,
                    "swapped-signal::row-activated", toggle_row, self, NULL);

  gtk_event_controller_set_propagation_phase (keys, GTK_PHASE_CAPTURE);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (key_pressed_cb), self);
  gtk_widget_add_controller (GTK_WIDGET (self), keys);
}
