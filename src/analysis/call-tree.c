#include "config.h"

#include <glib/gi18n.h>

#include "analysis/call-tree-private.h"
#include "analysis/metric-source.h"
#include "analysis/names.h"
#include "analysis/siblings.h"
#include "analysis/weights.h"
#include "profile/large.h"

/* The weight of each path, or NULL where that is its total. */
static gint64 *
sum_weights (const StkTreeInput *input)
{
  g_autofree gint64 *weights = NULL;
  gboolean differ = input->baselines != NULL;

  for (StkPathId path = 0; path < input->paths->n_paths; path++)
    differ |= input->values[path] < 0;
  if (!differ)
    return NULL;

  weights = g_new (gint64, input->paths->n_paths);
  for (StkPathId path = 0; path < input->paths->n_paths; path++)
    weights[path] = stk_tree_input_get_weight (input, path);
  return stk_paths_sum (input->paths, weights);
}

static void
fill_baseline (StkCallTree *self, const StkTreeInput *input, const StkNodeId *node_of_path)
{
  g_autofree gint64 *totals = stk_paths_sum (input->paths, input->baselines);

  self->baseline = g_new (gint64, self->n_nodes);
  for (StkPathId path = 0; path < input->paths->n_paths; path++)
    if (path == 0 || node_of_path[path] != 0)
      self->baseline[node_of_path[path]] = totals[path];
}

/* Going by path, not by node, keeps all reading sequential. */
static void
fill (StkCallTree *self, const StkTreeInput *input, GCancellable *cancellable)
{
  const StkPaths *paths = input->paths;
  g_autofree gint64 *totals = stk_paths_sum (paths, input->values);
  g_autofree gint64 *own_weights = sum_weights (input);
  g_autofree StkNodeId *node_of_path = stk_large_new0 (StkNodeId, paths->n_paths);
  const gint64 *weights = own_weights != NULL ? own_weights : totals;
  g_auto (StkSiblings) siblings = stk_siblings_new (input->profile);
  guint32 n_nodes = 1;
  StkNode *nodes;

  for (StkPathId path = 1; path < paths->n_paths; path++)
    n_nodes += weights[path] != 0;
  self->nodes = nodes = stk_large_new (StkNode, n_nodes);
  nodes[0] = (StkNode){ .total = totals[0], .weight = weights[0] };
  n_nodes = 1;

  for (StkPathId path = 0; path < paths->n_paths && stk_may_continue (cancellable, path); path++)
    {
      StkNodeId id = node_of_path[path];

      if (id == 0 && path != 0)
        continue;

      siblings.length = 0;
      for (StkPathId child = paths->first_child[path]; child < paths->first_child[path + 1];
           child++)
        if (weights[child] != 0)
          stk_siblings_add (&siblings, weights[child], paths->functions[child], child);
      stk_siblings_sort (&siblings);

      nodes[id].first_child = n_nodes;
      nodes[id].n_children = siblings.length;
      for (guint32 i = 0; i < siblings.length; i++)
        {
          StkPathId child = stk_siblings_get (&siblings, i);

          node_of_path[child] = n_nodes;
          nodes[n_nodes++] = (StkNode){ .self = input->values[child],
                                        .total = totals[child],
                                        .weight = weights[child],
                                        .parent = id,
                                        .depth = nodes[id].depth + 1,
                                        .function = paths->functions[child],
                                        .flags = paths->inlined[child] ? STK_NODE_INLINED : 0 };
        }
    }

  self->n_nodes = n_nodes;
  if (input->baselines != NULL)
    fill_baseline (self, input, node_of_path);
}

StkCallTree *
stk_call_tree_build (const StkTreeInput *input, GCancellable *cancellable, GError **error)
{
  g_autoptr (StkCallTree) self = g_atomic_rc_box_new0 (StkCallTree);

  self->profile = stk_profile_ref (input->profile);
  self->metric = input->metric;
  self->inverted = input->invert;
  if (input->invert)
    stk_call_tree_fill_inverted (self, input, cancellable);
  else
    fill (self, input, cancellable);
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return NULL;

  self->nodes[STK_NODE_ROOT].parent = STK_NODE_NONE;
  self->max_depth = self->nodes[self->n_nodes - 1].depth;
  return g_steal_pointer (&self);
}

StkCallTree *
stk_call_tree_new (const StkProfile *profile,
                   const StkSelection *selection,
                   GCancellable *cancellable,
                   GError **error)
{
  g_auto (StkPathValues) sums = { 0 };

  if (!stk_path_values_init (&sums, profile, selection, cancellable, error))
    return NULL;

  return stk_call_tree_build (&(StkTreeInput){ profile, sums.weights->metric, sums.paths,
                                               sums.values, NULL, selection->invert },
                              cancellable, error);
}

StkCallTree *
stk_call_tree_ref (StkCallTree *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_tree (gpointer data)
{
  StkCallTree *self = data;

  stk_profile_unref (self->profile);
  g_free (self->nodes);
  g_free (self->baseline);
}

void
stk_call_tree_unref (StkCallTree *self)
{
  g_atomic_rc_box_release_full (self, clear_tree);
}

const char *
stk_call_tree_get_name (const StkCallTree *self, StkNodeId node)
{
  return node == STK_NODE_ROOT ? _ ("all")
                               : stk_function_get_name (self->profile, self->nodes[node].function);
}

StkNodeId
stk_call_tree_next (const StkCallTree *self, StkNodeId node, gboolean descend)
{
  if (descend && self->nodes[node].n_children > 0)
    return self->nodes[node].first_child;

  for (; node != STK_NODE_ROOT; node = self->nodes[node].parent)
    {
      const StkNode *parent = &self->nodes[self->nodes[node].parent];

      if (node + 1 < parent->first_child + parent->n_children)
        return node + 1;
    }
  return STK_NODE_NONE;
}

static StkNodeId
find_child (const StkCallTree *self, StkNodeId parent, const char *name, const char *module)
{
  const StkNode *node = &self->nodes[parent];

  for (StkNodeId child = node->first_child; child < node->first_child + node->n_children; child++)
    if (stk_function_is (self->profile, self->nodes[child].function, name, module))
      return child;
  return STK_NODE_NONE;
}

StkNodeId
stk_call_tree_find_same (const StkCallTree *self,
                         const StkCallTree *other,
                         StkNodeId node,
                         gboolean *exact)
{
  guint32 depth = other->nodes[node].depth;
  g_autofree StkFunctionId *functions = g_new (StkFunctionId, depth);
  StkNodeId found = STK_NODE_ROOT;

  for (; node != STK_NODE_ROOT; node = other->nodes[node].parent)
    functions[other->nodes[node].depth - 1] = other->nodes[node].function;

  for (guint32 i = 0; i < depth; i++)
    {
      StkNodeId child =
          find_child (self, found, stk_function_get_name (other->profile, functions[i]),
                      stk_profile_get_module_name (other->profile, functions[i]));

      if (child == STK_NODE_NONE)
        break;
      found = child;
    }
  if (exact != NULL)
    *exact = self->nodes[found].depth == depth;
  return found;
}
