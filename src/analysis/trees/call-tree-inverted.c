/* Builds an inverted tree level by level. Each path with a value is a climber that moves towards
 * the root, and a node is a range of climbers that have met the same functions so far.
 *
 * The whole tree can have as many nodes as all stacks have frames. Past a limit, nodes far too
 * light to be seen are therefore not expanded.
 */
#include "analysis/trees/call-tree-private.h"
#include "analysis/trees/siblings.h"
#include "base/large.h"

#define MAX_EXACT_FRAMES 3000000
#define PRUNED_FRACTION 20000
/* Against stacks so deep and so many that even their heavy part takes quadratic time. */
#define MAX_STEPS 200000000
#define PREFETCH_DISTANCE 16

typedef struct
{
  gint64 value;
  gint64 baseline;
  StkPathId path;         /* the next to visit; 0 once past the outermost */
  StkFunctionId function; /* the last visited */
} Climber;

/* The climbers of a node that meet the same function next, and so make one of its children. */
typedef struct
{
  gint64 self;
  gint64 total;
  gint64 weight;
  gint64 baseline;
  StkNodeId parent; /* which tells whether the rest is left over from another node */
  guint32 n_going_on;
  guint32 next_place; /* among the climbers */
  gboolean inlined;
} Group;

/* Until a node's turn comes, its first_child and n_children give its range of climbers. */
typedef struct
{
  const StkPaths *paths;
  StkCallTree *tree;
  gsize capacity; /* of the tree's arrays */
  Climber *climbers;
  Climber *scratch;
  Group *groups;      /* for each function */
  StkFunctionId *met; /* by the climbers of one node */
  guint32 n_met;
  StkSiblings siblings;
  gint64 min_weight;
} Inverter;

static inline gint64
get_weight (const Climber *climber)
{
  return MAX (stk_magnitude (climber->value), stk_magnitude (climber->baseline));
}

static void
start_climbers (Inverter *self, const StkTreeInput *input)
{
  const StkPaths *paths = input->paths;
  g_autofree guint32 *depths = stk_large_new0 (guint32, paths->n_paths);
  StkNode root = { 0 };
  gint64 baseline = 0;
  guint64 n_frames = 0;

  self->climbers = stk_large_new (Climber, paths->n_paths);
  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      Climber climber = { input->values[path], input->baselines ? input->baselines[path] : 0,
                          path };

      depths[path] = depths[paths->parents[path]] + 1;
      if (get_weight (&climber) == 0)
        continue;
      self->climbers[root.n_children++] = climber;
      n_frames += depths[path];
      stk_accumulate (&root.total, climber.value);
      stk_accumulate (&root.weight, get_weight (&climber));
      stk_accumulate (&baseline, climber.baseline);
    }

  self->scratch = stk_large_new (Climber, root.n_children);
  self->min_weight = n_frames > MAX_EXACT_FRAMES ? root.weight / PRUNED_FRACTION : 0;
  self->capacity = MIN (n_frames, MAX_EXACT_FRAMES) + 1;
  self->tree->nodes = stk_large_new (StkNode, self->capacity);
  self->tree->nodes[self->tree->n_nodes++] = root;
  if (input->baselines != NULL)
    {
      self->tree->baseline = stk_large_new (gint64, self->capacity);
      self->tree->baseline[STK_NODE_ROOT] = baseline;
    }
}

static inline Climber
climb (Inverter *self, StkNodeId parent, Climber climber)
{
  StkFunctionId function = self->paths->functions[climber.path];
  Group *group = &self->groups[function];

  if (group->parent != parent)
    {
      *group = (Group){ .parent = parent, .inlined = TRUE };
      self->met[self->n_met++] = function;
    }

  group->inlined &= self->paths->inlined[climber.path];
  stk_accumulate (&group->total, climber.value);
  stk_accumulate (&group->weight, get_weight (&climber));
  stk_accumulate (&group->baseline, climber.baseline);

  climber.function = function;
  climber.path = self->paths->parents[climber.path];
  if (climber.path == 0)
    stk_accumulate (&group->self, climber.value);
  else
    group->n_going_on++;
  return climber;
}

static void
reserve_nodes (Inverter *self, guint32 n_more)
{
  StkCallTree *tree = self->tree;

  if (tree->n_nodes + (gsize) n_more <= self->capacity)
    return;
  self->capacity += MAX (self->capacity / 2, n_more);
  tree->nodes = stk_large_renew (StkNode, tree->nodes, self->capacity);
  if (tree->baseline != NULL)
    tree->baseline = stk_large_renew (gint64, tree->baseline, self->capacity);
}

/* Makes a node of each group, and shares out the places from @place on between their climbers. */
static void
add_children (Inverter *self, StkNodeId parent, guint32 place)
{
  StkCallTree *tree = self->tree;

  self->siblings.length = 0;
  for (const StkFunctionId *function = self->met; function < self->met + self->n_met; function++)
    stk_siblings_add (&self->siblings, self->groups[*function].weight, *function, *function);
  stk_siblings_sort (&self->siblings);

  reserve_nodes (self, self->n_met);
  tree->nodes[parent].n_children = self->n_met;
  for (guint32 i = 0; i < self->n_met; i++)
    {
      StkFunctionId function = stk_siblings_get (&self->siblings, i);
      Group *group = &self->groups[function];

      if (tree->baseline != NULL)
        tree->baseline[tree->n_nodes] = group->baseline;
      tree->nodes[tree->n_nodes++] = (StkNode){ .self = group->self,
                                                .total = group->total,
                                                .weight = group->weight,
                                                .parent = parent,
                                                .first_child = place,
                                                .n_children = group->n_going_on,
                                                .depth = tree->nodes[parent].depth + 1,
                                                .function = function,
                                                .flags = group->inlined ? STK_NODE_INLINED : 0 };
      group->next_place = place;
      place += group->n_going_on;
    }
}

static void
expand (Inverter *self, StkNodeId id, guint32 first, guint32 n_climbers)
{
  const Climber *climbers = self->climbers + first;

  self->n_met = 0;
  for (guint32 i = 0; i < n_climbers; i++)
    {
      StkPathId ahead = climbers[MIN (i + PREFETCH_DISTANCE, n_climbers - 1)].path;

      __builtin_prefetch (&self->paths->functions[ahead]);
      __builtin_prefetch (&self->paths->parents[ahead]);
      __builtin_prefetch (&self->paths->inlined[ahead]);
      self->scratch[i] = climb (self, id, climbers[i]);
    }

  add_children (self, id, first);
  for (const Climber *climber = self->scratch; climber < self->scratch + n_climbers; climber++)
    if (climber->path != 0)
      self->climbers[self->groups[climber->function].next_place++] = *climber;
}

void
stk_call_tree_fill_inverted (StkCallTree *tree,
                             const StkTreeInput *input,
                             GCancellable *cancellable)
{
  const guint32 n_functions = input->profile->n_functions;
  g_autofree Group *groups = g_new (Group, n_functions);
  g_autofree StkFunctionId *met = g_new (StkFunctionId, n_functions);
  Inverter self = { input->paths, tree, .groups = groups, .met = met,
                    .siblings = stk_siblings_new (input->profile) };
  guint64 n_steps = 0;

  for (StkFunctionId function = 0; function < n_functions; function++)
    groups[function].parent = STK_NODE_NONE;
  start_climbers (&self, input);

  for (StkNodeId id = 0; id < tree->n_nodes; id++)
    {
      StkNode *node = &tree->nodes[id];
      guint32 first = node->first_child;
      guint32 n_climbers = node->n_children;

      node->first_child = tree->n_nodes;
      node->n_children = 0;
      if (n_climbers == 0)
        continue;
      if (node->weight < self.min_weight || n_steps >= MAX_STEPS)
        {
          node->flags |= STK_NODE_PRUNED;
          node->self = node->total;
          continue;
        }
      if (g_cancellable_is_cancelled (cancellable))
        break;
      n_steps += n_climbers;
      expand (&self, id, first, n_climbers);
    }

  stk_siblings_clear (&self.siblings);
  g_free (self.climbers);
  g_free (self.scratch);
}
