/* The call tree. A limit keeps the heaviest nodes, wherever they are. */
#include "config.h"

#include "base/arithmetic.h"
#include "cli/views/views.h"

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
choose_nodes (const StkReport *report, const StkCallTree *tree)
{
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (StkNodeId));
  guint8 *shown = g_new0 (guint8, (gsize) tree->n_nodes + 1);
  gboolean omit_light = report->data == NULL && report->limit < 0;
  guint n_shown;

  for (StkNodeId id = 1; id < tree->n_nodes; id++)
    if (!omit_light || id == 1
        || stk_fraction (tree->nodes[id].weight, tree->nodes[0].weight) >= MIN_TEXT_SHARE)
      g_array_append_val (ids, id);

  n_shown = stk_report_limit (report, ids->len, TEXT_LIMIT);
  if (n_shown < ids->len)
    g_array_sort_with_data (ids, compare_by_weight, tree->nodes);
  for (guint i = 0; i < n_shown; i++)
    shown[g_array_index (ids, StkNodeId, i)] = TRUE;
  return shown;
}

/* The StkNodeId of those that are shown, depth first. */
static GArray *
list_nodes (const StkCallTree *tree, const guint8 *shown)
{
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (StkNodeId));

  for (StkNodeId id = stk_call_tree_next (tree, STK_NODE_ROOT, TRUE); id != STK_NODE_NONE;
       id = stk_call_tree_next (tree, id, shown[id]))
    if (shown[id])
      g_array_append_val (ids, id);
  return ids;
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
print_nodes (const StkCallTree *tree, const guint8 *shown, GArray *ids)
{
  g_autoptr (GArray) branches = g_array_new (FALSE, FALSE, sizeof (gboolean));
  g_autofree guint *indents = g_new0 (guint, tree->max_depth + 1);
  g_auto (GStrv) prefixes = g_new0 (char *, ids->len + 1);
  g_autoptr (StkSheet) sheet = NULL;

  for (guint i = 0; i < ids->len; i++)
    prefixes[i] = draw_branches (tree, shown, g_array_index (ids, StkNodeId, i), branches, indents);
  sheet = stk_sheet_new_for_table (stk_node_rows (tree, ids), NULL, prefixes);
  stk_sheet_print (sheet);
}

gboolean
stk_report_tree (const StkReport *self, GError **error)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (self->profile, self->selection, NULL, error);
  g_autofree guint8 *shown = NULL;
  g_autoptr (GArray) ids = NULL;

  if (tree == NULL)
    return FALSE;

  shown = choose_nodes (self, tree);
  ids = list_nodes (tree, shown);
  if (self->data != NULL)
    {
      stk_report_add_total (self, tree->metric, tree->nodes[0].total);
      stk_data_add_boolean (self->data, "inverted", tree->inverted);
      stk_data_add_main_table (self->data, "rows", stk_node_rows (tree, ids));
      return TRUE;
    }

  stk_report_print_total (self, tree->metric);
  if (ids->len == 0)
    stk_report_print_empty (self);
  print_nodes (tree, shown, ids);
  stk_report_print_rest (ids->len, tree->n_nodes - 1);
  return TRUE;
}
