#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/weights.h"
#include "analysis/query/names.h"
#include "analysis/trees/call-tree-private.h"
#include "analysis/trees/siblings.h"
#include "base/arithmetic.h"
#include "base/large.h"
#include "base/parallel.h"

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
  /* A comparison gives room to the larger of the two values, so that what vanished shows too. */
  for (StkPathId path = 0; path < input->paths->n_paths; path++)
    weights[path] = MAX (stk_magnitude (input->values[path]),
                         input->baselines != NULL ? stk_magnitude (input->baselines[path]) : 0);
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

/* Paths and nodes both stand level by level, with siblings together. So going by path keeps all
 * reading and writing close to sequential, and any stretch of paths can be done by itself.
 */
typedef struct
{
  const StkTreeInput *input;
  const gint64 *totals;
  const gint64 *weights;
  StkNodeId *first_nodes; /* of each path's children, and then the number of nodes */
  StkNodeId *node_of_path;
  StkNode *nodes;
} Filler;

static StkNodeId *
count_children (const StkPaths *paths, const gint64 *weights)
{
  StkNodeId *first_nodes = stk_large_new0 (StkNodeId, (gsize) paths->n_paths + 1);

  first_nodes[0] = 1;
  for (StkPathId path = 1; path < paths->n_paths; path++)
    first_nodes[paths->parents[path] + 1] += weights[path] != 0;
  for (StkPathId path = 0; path < paths->n_paths; path++)
    first_nodes[path + 1] += first_nodes[path];
  return first_nodes;
}

static void
place_children (StkPart part, gpointer user_data)
{
  const Filler *self = user_data;
  const StkPaths *paths = self->input->paths;
  const StkPathId end = stk_part_get_end (part, paths->n_paths);
  g_auto (StkSiblings) siblings = stk_siblings_new (self->input->profile);

  for (StkPathId path = stk_part_get_begin (part, paths->n_paths); path < end; path++)
    {
      siblings.length = 0;
      for (StkPathId child = paths->first_child[path]; child < paths->first_child[path + 1];
           child++)
        if (self->weights[child] != 0)
          stk_siblings_add (&siblings, self->weights[child], paths->functions[child], child);
      if (siblings.length > 1)
        stk_siblings_sort (&siblings);
      for (guint32 i = 0; i < siblings.length; i++)
        self->node_of_path[stk_siblings_get (&siblings, i)] = self->first_nodes[path] + i;
    }
}

static void
write_nodes (StkPart part, gpointer user_data)
{
  const Filler *self = user_data;
  const StkPaths *paths = self->input->paths;
  const StkPathId end = stk_part_get_end (part, paths->n_paths);
  StkPathId level_end = 1;
  guint32 depth = 0;

  for (StkPathId path = stk_part_get_begin (part, paths->n_paths); path < end; path++)
    {
      for (; path >= level_end; depth++)
        level_end = paths->first_child[level_end];
      if (path == 0 || self->weights[path] != 0)
        self->nodes[self->node_of_path[path]] = (StkNode){
          .self = self->input->values[path],
          .total = self->totals[path],
          .weight = self->weights[path],
          .parent = self->node_of_path[paths->parents[path]],
          .first_child = self->first_nodes[path],
          .n_children = self->first_nodes[path + 1] - self->first_nodes[path],
          .depth = depth,
          .function = paths->functions[path],
          .flags = paths->inlined[path] ? STK_NODE_INLINED : 0,
        };
    }
}

static void
fill (StkCallTree *self, const StkTreeInput *input, GCancellable *cancellable)
{
  const StkPaths *paths = input->paths;
  const guint n_parts = stk_count_parts (paths->n_paths);
  g_autofree gint64 *totals = stk_paths_sum (paths, input->values);
  g_autofree gint64 *own_weights = sum_weights (input);
  const gint64 *weights = own_weights != NULL ? own_weights : totals;
  g_autofree StkNodeId *first_nodes = count_children (paths, weights);
  g_autofree StkNodeId *node_of_path = stk_large_new0 (StkNodeId, paths->n_paths);
  Filler filler = { input, totals, weights, first_nodes, node_of_path };

  stk_run_parts (n_parts, place_children, &filler);
  if (g_cancellable_is_cancelled (cancellable))
    return;

  self->n_nodes = first_nodes[paths->n_paths];
  self->nodes = filler.nodes = stk_large_new (StkNode, self->n_nodes);
  stk_run_parts (n_parts, write_nodes, &filler);
  if (input->baselines != NULL)
    fill_baseline (self, input, node_of_path);
}

StkCallTree *
stk_call_tree_build (const StkTreeInput *input, GCancellable *cancellable, GError **error)
{
  g_autoptr (StkCallTree) self = g_atomic_rc_box_new0 (StkCallTree);

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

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

  g_return_val_if_fail (error == NULL || *error == NULL, NULL);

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
  g_return_val_if_fail (node < self->n_nodes, "");

  return node == STK_NODE_ROOT ? _ ("all")
                               : stk_function_get_name (self->profile, self->nodes[node].function);
}

StkNodeId
stk_call_tree_next (const StkCallTree *self, StkNodeId node, gboolean descend)
{
  g_return_val_if_fail (node < self->n_nodes, 0);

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
