/* Builds an inverted tree level by level. Each path with a value is a climber that moves towards
 * the root, and a node is a range of climbers that have met the same functions so far.
 *
 * The whole tree can have as many nodes as all stacks have frames. Past a limit, nodes far too
 * light to be seen are therefore not expanded.
 */
#include "analysis/call-tree-private.h"
#include "analysis/large.h"

#define MAX_EXACT_FRAMES 3000000
#define PRUNED_FRACTION 20000
/* Against stacks so deep and so many that even their heavy part takes quadratic time. */
#define MAX_STEPS 200000000
#define PREFETCH_DISTANCE 16

typedef struct
{
  gint64 value;
  gint64 baseline;
  StkPathId path; /* the next to visit; 0 once past the outermost */
  guint32 group;
} Climber;

typedef struct
{
  guint32 begin;
  guint32 end;
  gint64 baseline;
} Range;

typedef struct
{
  const StkPaths *paths;
  GArray *nodes;
  GArray *ranges; /* one for each node */
  GArray *groups; /* the ranges of the children being made */
  Climber *climbers;
  Climber *scratch;
  StkNodeId *latest; /* for each function */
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
  g_autofree guint32 *depths = g_new0 (guint32, paths->n_paths);
  StkNode root = { 0 };
  Range range = { 0 };
  guint64 n_frames = 0;

  self->climbers = stk_large_new (Climber, paths->n_paths);
  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      Climber climber = { input->values[path], input->baselines ? input->baselines[path] : 0,
                          path };

      depths[path] = depths[paths->parents[path]] + 1;
      if (get_weight (&climber) == 0)
        continue;
      self->climbers[range.end++] = climber;
      n_frames += depths[path];
      stk_accumulate (&root.total, climber.value);
      stk_accumulate (&root.weight, get_weight (&climber));
      stk_accumulate (&range.baseline, climber.baseline);
    }

  self->scratch = stk_large_new (Climber, range.end);
  self->min_weight = n_frames > MAX_EXACT_FRAMES ? root.weight / PRUNED_FRACTION : 0;
  g_array_append_val (self->nodes, root);
  g_array_append_val (self->ranges, range);
}

/* Adds a climber to the child for its next function. A child's first_child holds its group. */
static void
climb (Inverter *self, StkNodeId parent, StkNodeId first, Climber *climber)
{
  StkFunctionId function = self->paths->functions[climber->path];
  StkNode *child;
  Range *group;

  if (self->latest[function] < first)
    {
      StkNode node = { .parent = parent,
                       .first_child = self->groups->len,
                       .depth = g_array_index (self->nodes, StkNode, parent).depth + 1,
                       .function = function,
                       .flags = STK_NODE_INLINED };

      self->latest[function] = self->nodes->len;
      g_array_append_val (self->nodes, node);
      g_array_set_size (self->groups, self->groups->len + 1);
    }

  climber->group = self->latest[function] - first;
  child = &g_array_index (self->nodes, StkNode, self->latest[function]);
  group = &g_array_index (self->groups, Range, climber->group);
  if (!self->paths->inlined[climber->path])
    child->flags = 0;
  stk_accumulate (&child->total, climber->value);
  stk_accumulate (&child->weight, get_weight (climber));
  stk_accumulate (&group->baseline, climber->baseline);

  climber->path = self->paths->parents[climber->path];
  if (climber->path == 0)
    stk_accumulate (&child->self, climber->value);
  else
    group->end++;
}

/* Gathers each group's climbers that have further to go. */
static void
partition (Inverter *self, Range range)
{
  Range *groups = (Range *) self->groups->data;
  guint32 begin = range.begin;

  for (guint i = 0; i < self->groups->len; i++)
    {
      guint32 n_climbers = groups[i].end;

      groups[i].begin = groups[i].end = begin;
      begin += n_climbers;
    }
  for (guint32 i = range.begin; i < range.end; i++)
    if (self->scratch[i].path != 0)
      self->climbers[groups[self->scratch[i].group].end++] = self->scratch[i];
}

static void
expand (Inverter *self, StkNodeId id, Range range)
{
  StkNodeId first = self->nodes->len;
  StkNode *nodes;

  g_array_set_size (self->groups, 0);
  for (guint32 i = range.begin; i < range.end; i++)
    {
      StkPathId ahead = self->climbers[MIN (i + PREFETCH_DISTANCE, range.end - 1)].path;

      __builtin_prefetch (&self->paths->functions[ahead]);
      __builtin_prefetch (&self->paths->parents[ahead]);
      self->scratch[i] = self->climbers[i];
      climb (self, id, first, &self->scratch[i]);
    }
  partition (self, range);

  nodes = (StkNode *) self->nodes->data;
  nodes[id].n_children = self->groups->len;
  stk_nodes_sort (nodes + first, self->groups->len);
  for (StkNodeId child = first; child < self->nodes->len; child++)
    g_array_append_val (self->ranges,
                        g_array_index (self->groups, Range, nodes[child].first_child));
}

void
stk_call_tree_fill_inverted (StkCallTree *tree,
                             const StkTreeInput *input,
                             GCancellable *cancellable)
{
  g_autoptr (GArray) ranges = g_array_new (FALSE, FALSE, sizeof (Range));
  g_autoptr (GArray) groups = g_array_new (FALSE, TRUE, sizeof (Range));
  g_autofree StkNodeId *latest = g_new0 (StkNodeId, input->profile->n_functions);
  Inverter self = { input->paths, g_array_new (FALSE, FALSE, sizeof (StkNode)), ranges, groups,
                    .latest = latest };
  guint64 n_steps = 0;

  start_climbers (&self, input);
  for (StkNodeId id = 0; id < self.nodes->len && !g_cancellable_is_cancelled (cancellable); id++)
    {
      StkNode *node = &g_array_index (self.nodes, StkNode, id);
      Range range = g_array_index (ranges, Range, id);

      node->first_child = self.nodes->len;
      if (range.begin == range.end)
        continue;
      if (node->weight >= self.min_weight && n_steps < MAX_STEPS)
        {
          n_steps += range.end - range.begin;
          expand (&self, id, range);
        }
      else
        {
          node->flags |= STK_NODE_PRUNED;
          node->self = node->total;
        }
    }

  tree->n_nodes = self.nodes->len;
  tree->nodes = (StkNode *) g_array_free (self.nodes, FALSE);
  if (input->baselines != NULL)
    {
      tree->baseline = g_new (gint64, tree->n_nodes);
      for (StkNodeId id = 0; id < tree->n_nodes; id++)
        tree->baseline[id] = g_array_index (ranges, Range, id).baseline;
    }
  g_free (self.climbers);
  g_free (self.scratch);
}
