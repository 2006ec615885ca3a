#include "config.h"

#include "app/model/tree-rows.h"

#define ROOT_PATH 0
#define MAX_DOMINANT_DEPTH 200

void
stk_path_set_add (GHashTable *paths, guint64 path)
{
  g_hash_table_add (paths, g_memdup2 (&path, sizeof path));
}

static void
copy_path (gpointer path, gpointer value, gpointer copy)
{
  stk_path_set_add (copy, *(guint64 *) path);
}

GHashTable *
stk_path_set_copy (GHashTable *paths)
{
  GHashTable *copy = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, NULL);

  if (paths != NULL)
    g_hash_table_foreach (paths, copy_path, copy);
  return copy;
}

StkTreeRowsRequest *
stk_tree_rows_request_new (GHashTable *open_paths, StkTreeOpening opening, guint64 path)
{
  StkTreeRowsRequest request = { stk_path_set_copy (open_paths), opening, path };

  return g_memdup2 (&request, sizeof request);
}

static void
free_request (gpointer data)
{
  StkTreeRowsRequest *request = data;

  g_hash_table_unref (request->open_paths);
  g_free (request);
}

static guint64
extend_path (guint64 path, StkFunctionId function)
{
  path = (path + function + 1) * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
  return path ^ path >> 29;
}

static GArray *
list_rows (const StkCallTree *tree, GHashTable *open_paths)
{
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (StkTreeRow));
  g_autofree guint64 *paths = g_new (guint64, tree->max_depth + 1); /* of the ancestors */
  StkTreeRow row = { .node = STK_NODE_ROOT, .is_open = TRUE };

  paths[0] = ROOT_PATH;
  while ((row.node = stk_call_tree_next (tree, row.node, row.is_open)) != STK_NODE_NONE)
    {
      const StkNode *node = &tree->nodes[row.node];

      row.parent_path = paths[node->depth - 1];
      row.path = paths[node->depth] = extend_path (row.parent_path, node->function);
      row.is_open = node->n_children > 0 && g_hash_table_contains (open_paths, &row.path);
      g_array_append_val (rows, row);
    }

  return rows;
}

/* Opens the rows above @node, and returns its path. */
static guint64
open_down_to (const StkCallTree *tree, StkNodeId node, GHashTable *open_paths)
{
  const guint depth = tree->nodes[node].depth;
  g_autofree StkFunctionId *functions = g_new (StkFunctionId, depth);
  guint64 path = ROOT_PATH;

  for (guint i = depth; i-- > 0; node = tree->nodes[node].parent)
    functions[i] = tree->nodes[node].function;
  for (guint i = 0; i < depth; i++)
    {
      stk_path_set_add (open_paths, path);
      path = extend_path (path, functions[i]);
    }

  return path;
}

static StkNodeId
find_hot_end (const StkCallTree *tree, const StkTreeRowsRequest *request)
{
  g_autoptr (GArray) rows = list_rows (tree, request->open_paths);
  StkNodeId node = STK_NODE_ROOT;

  for (guint i = 0; i < rows->len; i++)
    if (g_array_index (rows, StkTreeRow, i).path == request->path)
      node = g_array_index (rows, StkTreeRow, i).node;

  return stk_find_hottest_end (tree, node);
}

static StkNodeId
find_dominant_end (const StkCallTree *tree)
{
  const StkNode *nodes = tree->nodes;
  StkNodeId node = STK_NODE_ROOT;

  while (!tree->inverted && nodes[node].n_children > 0 && nodes[node].depth < MAX_DOMINANT_DEPTH
         && (nodes[node].depth <= 1 || nodes[node].weight > nodes[nodes[node].parent].weight / 2))
    node = nodes[node].first_child;

  return node;
}

static gpointer
compute_rows (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  const StkTreeRowsRequest *request = asked->parameters;
  StkSearchedTree *searched = stk_searched_tree_new (asked, cancellable, error);
  StkNodeId target = STK_NODE_ROOT;
  StkTreeRows *self;

  if (searched == NULL)
    return NULL;

  if (request->opening == STK_TREE_OPEN_HOT_PATH)
    target = find_hot_end (searched->tree, request);
  else if (request->opening == STK_TREE_OPEN_DOMINANT_PATH)
    target = find_dominant_end (searched->tree);
  else if (request->opening == STK_TREE_REVEAL_FUNCTION)
    target = stk_find_heaviest_call (searched->tree, asked->function);

  self = g_new0 (StkTreeRows, 1);
  self->searched = searched;
  self->open_paths = g_hash_table_ref (request->open_paths);
  self->target = open_down_to (searched->tree, target, self->open_paths);
  self->rows = list_rows (searched->tree, self->open_paths);
  for (guint i = 0; i < self->rows->len; i++)
    self->max_depth =
        MAX (self->max_depth,
             searched->tree->nodes[g_array_index (self->rows, StkTreeRow, i).node].depth);
  return self;
}

static void
free_rows (gpointer data)
{
  StkTreeRows *self = data;

  stk_searched_tree_free (self->searched);
  g_hash_table_unref (self->open_paths);
  g_array_unref (self->rows);
  g_free (self);
}

const StkQuestion stk_tree_rows_question = { compute_rows, free_rows, free_request,
                                             STK_TURN_FIRST };
