/* Expanding inlines and each transform work alike. They draft a tree in which siblings may share
 * a function, and merging it level by level gives the paths. No step hashes or recurses.
 */
#include "analysis/query/paths.h"

#include "analysis/query/names.h"
#include "analysis/query/recent.h"
#include "base/large.h"

#define NONE STK_PATH_DROPPED
#define N_REMEMBERED 3
#define PREFETCH_DISTANCE 8

typedef struct
{
  guint32 n_nodes;
  guint32 *parents; /* NONE for the root and for nodes that are left out */
  const StkFunctionId *functions;
  const guint8 *inlined;
} Draft;

typedef struct
{
  guint32 first_child;
  guint32 next; /* the next sibling; once merged, the next node of the same path */
} Links;

static void
clear_paths (gpointer data)
{
  StkPaths *self = data;

  g_free (self->parents);
  g_free (self->functions);
  g_free (self->inlined);
  g_free (self->first_child);
  g_free (self->of_stack);
}

StkPaths *
stk_paths_ref (StkPaths *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
stk_paths_unref (StkPaths *self)
{
  g_atomic_rc_box_release_full (self, clear_paths);
}

static Links *
link_nodes (const Draft *draft)
{
  Links *links = stk_large_new0 (Links, draft->n_nodes);

  for (guint32 node = draft->n_nodes - 1; node > 0; node--)
    if (draft->parents[node] != NONE)
      {
        links[node].next = links[draft->parents[node]].first_child;
        links[draft->parents[node]].first_child = node;
      }
  return links;
}

static StkPaths *
allocate_paths (const StkProfile *profile, gsize capacity)
{
  StkPaths *self = g_atomic_rc_box_new0 (StkPaths);

  self->parents = stk_large_new (StkPathId, capacity);
  self->functions = stk_large_new (StkFunctionId, capacity);
  self->inlined = stk_large_new (guint8, capacity);
  self->first_child = stk_large_new (StkPathId, capacity + 1);
  self->of_stack = stk_large_new (StkPathId, profile->n_stacks);
  return self;
}

static StkPathId
add_path (StkPaths *self, StkPathId parent, StkFunctionId function, gboolean inlined)
{
  self->parents[self->n_paths] = parent;
  self->functions[self->n_paths] = function;
  self->inlined[self->n_paths] = inlined;
  self->first_child[self->n_paths] = 0;
  return self->n_paths++;
}

/* Nodes come in any order, but the paths whose turn is near are known. This fetches a later one's
 * first node, and an earlier one's first child.
 */
static inline void
prefetch_ahead (const StkPaths *self, const Draft *draft, const Links *links, StkPathId path)
{
  guint32 child;

  if (path + 3 * PREFETCH_DISTANCE >= self->n_paths)
    return;
  __builtin_prefetch (&links[self->first_child[path + 3 * PREFETCH_DISTANCE]]);
  for (guint nearness = 2; nearness > 0; nearness--)
    {
      child = links[self->first_child[path + nearness * PREFETCH_DISTANCE]].first_child;
      if (nearness == 1)
        child = links[child].next;
      __builtin_prefetch (&links[child]);
      __builtin_prefetch (&draft->functions[child]);
      __builtin_prefetch (&draft->inlined[child]);
      __builtin_prefetch (&draft->parents[child]);
    }
}

/* Replaces each node's parent with its path. The root's becomes that of the unknown function.
 * Until a path's turn comes, its first_child heads the list of its nodes.
 */
static StkPaths *
merge (const StkProfile *profile, Draft *draft)
{
  g_autofree Links *links = link_nodes (draft);
  g_autofree StkPathId *latest = g_new0 (StkPathId, profile->n_functions);
  StkPaths *self = allocate_paths (profile, (gsize) draft->n_nodes + 1);
  StkFunctionId unknown = stk_function_get_unknown (profile);

  add_path (self, 0, 0, FALSE);
  draft->parents[0] = latest[unknown] = add_path (self, 0, unknown, FALSE);

  for (StkPathId path = 0; path < self->n_paths; path++)
    {
      guint32 node = self->first_child[path];
      StkPathId first_child = self->first_child[path] = path == 0 ? 1 : self->n_paths;

      prefetch_ahead (self, draft, links, path);
      if (node == 0 && path != 0)
        continue;
      do
        for (guint32 child = links[node].first_child, next; child != 0; child = next)
          {
            StkFunctionId function = draft->functions[child];

            if (latest[function] < first_child)
              latest[function] = add_path (self, path, function, TRUE);
            self->inlined[latest[function]] &= draft->inlined[child];
            draft->parents[child] = latest[function];

            next = links[child].next;
            links[child].next = self->first_child[latest[function]];
            self->first_child[latest[function]] = child;
          }
      while ((node = links[node].next) != 0);
    }
  self->first_child[self->n_paths] = self->n_paths;
  return self;
}

static gpointer
expand_inlines (const StkProfile *profile)
{
  g_autofree guint32 *node_of_stack = stk_large_new0 (guint32, profile->n_stacks);
  g_autofree guint32 *parents = NULL;
  g_autofree StkFunctionId *functions = NULL;
  g_autofree guint8 *inlined = NULL;
  StkFunctionId unknown = stk_function_get_unknown (profile);
  StkLocationId chain[STK_MAX_INLINE_DEPTH];
  Draft draft = { 1 };
  gsize capacity = 1;
  StkPaths *self;

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    capacity += stk_frame_get_locations (profile, profile->stacks[stack].frame, chain);
  draft.parents = parents = stk_large_new (guint32, capacity);
  draft.functions = functions = stk_large_new (StkFunctionId, capacity);
  draft.inlined = inlined = stk_large_new (guint8, capacity);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      guint32 node = node_of_stack[profile->stacks[stack].parent];

      for (guint i = stk_frame_get_locations (profile, profile->stacks[stack].frame, chain);
           i-- > 0;)
        {
          const StkLocation *location = &profile->locations[chain[i]];

          parents[draft.n_nodes] = node;
          node = draft.n_nodes++;
          functions[node] = location->function != 0 ? location->function : unknown;
          inlined[node] = location->inlined_into != 0;
        }
      node_of_stack[stack] = node;
    }

  self = merge (profile, &draft);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    self->of_stack[stack] = parents[node_of_stack[stack]];
  return self;
}

/* A transform gives each path a target, which receives its value: itself, another path, or NONE.
 * Those that are their own target get a parent.
 */
static void
filter_paths (const StkPaths *paths,
              StkTransformKind kind,
              const guint8 *matches,
              guint32 *targets,
              guint32 *parents)
{
  targets[0] = kind == STK_TRANSFORM_FOCUS ? NONE : 0;
  for (StkPathId path = 1; path < paths->n_paths; path++)
    {
      gboolean is_match = matches[paths->functions[path]];
      guint32 above = targets[paths->parents[path]];
      gboolean is_hidden = kind == STK_TRANSFORM_HIDE || kind == STK_TRANSFORM_OWN_CODE
                           || (kind == STK_TRANSFORM_COLLAPSE && paths->parents[path] != 0
                               && matches[paths->functions[paths->parents[path]]]);

      if (kind == STK_TRANSFORM_FOCUS && is_match && above == NONE)
        above = 0;
      if (above == NONE || (kind == STK_TRANSFORM_DROP && is_match))
        targets[path] = NONE;
      else
        targets[path] = is_hidden && is_match ? above : path;
      parents[path] = targets[path] == path ? above : NONE;
    }
}

/* Keeps the folded stack of the path being visited, undoing one entry on the way out. */
static void
fold_recursion (const StkProfile *profile,
                const StkPaths *paths,
                const guint8 *matches,
                guint32 *targets,
                guint32 *parents)
{
  typedef struct
  {
    guint32 depth;
    StkPathId covered;  /* what it replaced in the folded stack */
    StkPathId previous; /* and as its function's latest path */
  } Visit;

  g_autofree Visit *visits = stk_large_new0 (Visit, paths->n_paths);
  g_autofree StkPathId *folded = stk_large_new0 (StkPathId, paths->n_paths);
  g_autofree StkPathId *latest = g_new0 (StkPathId, profile->n_functions);

  targets[0] = 0;
  for (StkPathWalk walk = { 0 }; stk_paths_walk (paths, &walk, TRUE);)
    {
      StkPathId path = walk.path;
      StkFunctionId function = paths->functions[path];
      StkPathId above = targets[paths->parents[path]];
      StkPathId earlier = latest[function];
      guint32 depth = visits[above].depth + 1;

      if (walk.leaving)
        {
          if (targets[path] != path)
            continue;
          folded[depth] = visits[path].covered;
          latest[function] = visits[path].previous;
        }
      else if (matches[function] && earlier != 0 && visits[earlier].depth < depth
               && folded[visits[earlier].depth] == earlier)
        {
          targets[path] = earlier;
          parents[path] = NONE;
        }
      else
        {
          visits[path] = (Visit){ depth, folded[depth], earlier };
          targets[path] = folded[depth] = latest[function] = path;
          parents[path] = above;
        }
    }
}

static StkPaths *
apply_transform (const StkProfile *profile, const StkPaths *paths, const StkTransform *transform)
{
  g_autofree guint8 *matches = stk_transform_match (transform, profile);
  g_autofree guint32 *targets = stk_large_new (guint32, paths->n_paths);
  g_autofree guint32 *parents = stk_large_new (guint32, paths->n_paths);
  Draft draft = { paths->n_paths, parents, paths->functions, paths->inlined };
  StkPaths *self;

  if (transform->kind == STK_TRANSFORM_FOLD_RECURSION)
    fold_recursion (profile, paths, matches, targets, parents);
  else
    filter_paths (paths, transform->kind, matches, targets, parents);

  self = merge (profile, &draft);
  for (StkPathId path = 0; path < paths->n_paths; path++)
    targets[path] = targets[path] != NONE ? parents[targets[path]] : NONE;
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    self->of_stack[stack] = paths->of_stack[stack] != NONE ? targets[paths->of_stack[stack]] : NONE;
  return self;
}

static gpointer
create_recent (const StkProfile *profile)
{
  return stk_recent_new (N_REMEMBERED, stk_selection_equal_transforms,
                         (GDestroyNotify) stk_paths_unref);
}

StkPaths *
stk_paths_get (const StkProfile *profile, const StkSelection *selection)
{
  static const StkDerivation plain = { expand_inlines, (GDestroyNotify) stk_paths_unref };
  static const StkDerivation transformed = { create_recent, stk_recent_free };
  StkRecent *recent = (StkRecent *) stk_profile_derive (profile, &transformed);
  g_autoptr (StkSelection) prefix = NULL;
  StkPaths *self = NULL;

  if (selection == NULL || selection->transforms->len == 0)
    return stk_paths_ref ((StkPaths *) stk_profile_derive (profile, &plain));

  prefix = stk_selection_copy (selection);
  while (prefix->transforms->len > 0 && (self = stk_recent_find (recent, prefix)) == NULL)
    stk_selection_truncate_transforms (prefix, prefix->transforms->len - 1);
  if (prefix->transforms->len == selection->transforms->len)
    return self;
  if (self == NULL)
    self = stk_paths_ref ((StkPaths *) stk_profile_derive (profile, &plain));

  for (guint i = prefix->transforms->len; i < selection->transforms->len; i++)
    {
      g_autoptr (StkPaths) before = self;

      self = apply_transform (profile, before,
                              &g_array_index (selection->transforms, StkTransform, i));
    }
  stk_recent_add (recent, selection, self);
  return self;
}
