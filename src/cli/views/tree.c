/* The call tree. A limit keeps the heaviest nodes, wherever they are. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/trees/call-tree.h"
#include "base/arithmetic.h"
#include "cli/report.h"

#define TEXT_LIMIT 100
#define MIN_TEXT_SHARE 0.005
#define MAX_INDENT 40

static int
compare_by_weight (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const StkNode *nodes = user_data;

  return STK_COMPARE (nodes[*(const StkNodeId *) b].weight, nodes[*(const StkNodeId *) a].weight);
}

/* The sort is stable, so a node is never shown without its parent and its earlier siblings. */
static guint8 *
choose_nodes (const StkReport *report, const StkCallTree *tree, guint *n_shown)
{
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (StkNodeId));
  guint8 *shown = g_new0 (guint8, (gsize) tree->n_nodes + 1);
  gboolean omit_light = report->data == NULL && report->limit < 0;

  for (StkNodeId id = 1; id < tree->n_nodes; id++)
    if (!omit_light || id == 1
        || stk_fraction (tree->nodes[id].weight, tree->nodes[0].weight) >= MIN_TEXT_SHARE)
      g_array_append_val (ids, id);

  *n_shown = stk_report_limit (report, ids->len, TEXT_LIMIT);
  if (*n_shown < ids->len)
    g_array_sort_with_data (ids, compare_by_weight, tree->nodes);
  for (guint i = 0; i < *n_shown; i++)
    shown[g_array_index (ids, StkNodeId, i)] = TRUE;
  return shown;
}

static StkNodeId
get_next_shown (const StkCallTree *tree, const guint8 *shown, StkNodeId id)
{
  id = stk_call_tree_next (tree, id, TRUE);
  while (id != STK_NODE_NONE && !shown[id])
    id = stk_call_tree_next (tree, id, FALSE);
  return id;
}

static void
add_nodes (const StkReport *report, const StkCallTree *tree, const guint8 *shown)
{
  StkData *data = report->data;

  stk_report_add_total (report, tree->metric, tree->nodes[0].total);
  stk_data_add_boolean (data, "inverted", tree->inverted);
  stk_data_begin_table (data, "rows", "id,parent,depth,function,module,self,total,inlined");
  for (StkNodeId id = STK_NODE_ROOT; (id = get_next_shown (tree, shown, id)) != STK_NODE_NONE;)
    {
      const StkNode *node = &tree->nodes[id];

      stk_data_begin_object (data, NULL);
      stk_data_add_integer (data, "id", id);
      stk_data_add_integer (data, "parent", node->parent);
      stk_data_add_integer (data, "depth", node->depth);
      stk_data_add_function (data, tree->profile, node->function);
      stk_data_add_integer (data, "self", node->self);
      stk_data_add_integer (data, "total", node->total);
      stk_data_add_boolean (data, "inlined", node->flags & STK_NODE_INLINED);
      if (node->flags & STK_NODE_PRUNED)
        stk_data_add_boolean (data, "pruned", TRUE);
      stk_data_end (data);
    }
  stk_data_end (data);
}

/* A line for each open branch: TRUE while more siblings follow. An only child goes
 * straight below its parent, so that long chains of calls take no room.
 */
static char *
draw_branches (
    const StkCallTree *tree, const guint8 *shown, StkNodeId id, GArray *branches, guint *indents)
{
  const StkNode *node = &tree->nodes[id];
  const StkNode *parent = &tree->nodes[node->parent];
  gboolean has_sibling = id + 1 < parent->first_child + parent->n_children && shown[id + 1];
  gboolean is_branch = has_sibling || id > parent->first_child;
  GString *prefix = g_string_new (NULL);

  g_array_set_size (branches, indents[node->depth - 1]);
  for (guint i = branches->len - MIN (branches->len, MAX_INDENT); i < branches->len; i++)
    g_string_append (prefix, g_array_index (branches, gboolean, i) ? "│ " : "  ");
  if (is_branch)
    {
      g_string_append (prefix, has_sibling ? "├ " : "└ ");
      g_array_append_val (branches, has_sibling);
    }
  indents[node->depth] = branches->len;
  return g_string_free (prefix, FALSE);
}

static void
print_nodes (const StkCallTree *tree, const guint8 *shown)
{
  static const StkSheetColumn columns[] = {
    { N_ ("Total") },
    { NULL },
    { N_ ("Self") },
    { N_ ("Function"), STK_SHEET_NAME },
    { N_ ("Module"), STK_SHEET_NAME, STK_STYLE_DIM },
  };
  g_autoptr (StkSheet) sheet = stk_sheet_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GArray) branches = g_array_new (FALSE, FALSE, sizeof (gboolean));
  g_autofree guint *indents = g_new0 (guint, tree->max_depth + 1);

  for (StkNodeId id = STK_NODE_ROOT; (id = get_next_shown (tree, shown, id)) != STK_NODE_NONE;)
    {
      const StkNode *node = &tree->nodes[id];
      g_autofree char *prefix = draw_branches (tree, shown, id, branches, indents);

      stk_sheet_add_value (sheet, node->total, tree->metric->unit);
      stk_sheet_add_percent (sheet, node->total, tree->nodes[0].total);
      stk_sheet_add_value (sheet, tree->inverted ? 0 : node->self, tree->metric->unit);
      stk_sheet_add (sheet, stk_call_tree_get_name (tree, id));
      stk_sheet_set_affixes (sheet, prefix,
                             node->flags & STK_NODE_INLINED ? _ (" (inlined)") : NULL);
      stk_sheet_add (sheet, stk_profile_get_module_name (tree->profile, node->function));
    }
  stk_sheet_print (sheet);
}

gboolean
stk_report_tree (const StkReport *self, GError **error)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (self->profile, self->selection, NULL, error);
  g_autofree guint8 *shown = NULL;
  guint n_shown;

  if (tree == NULL)
    return FALSE;

  shown = choose_nodes (self, tree, &n_shown);
  if (self->data != NULL)
    {
      add_nodes (self, tree, shown);
      return TRUE;
    }

  stk_report_print_total (self, tree->metric);
  if (n_shown == 0)
    stk_report_print_empty (self);
  print_nodes (tree, shown);
  stk_report_print_rest (n_shown, tree->n_nodes - 1);
  return TRUE;
}
