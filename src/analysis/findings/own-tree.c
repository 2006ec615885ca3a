#include "analysis/findings/own-tree.h"

#include "analysis/query/conventions.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/paths.h"
#include "analysis/query/runtime-work.h"

#define MAX_SEARCHED_CALLERS 32
#define MAX_MATCHED_NAME 1024

#define ENTRIES                                                                                    \
  "^(([\\w./$-]+(::|\\.))?[mM]ain(\\([^()]*\\))?|main\\.init(\\.\\d+)?|_start"                     \
  "|<(module|main|top \\(required\\)|Main>\\$)>?|\\{main\\}|\\((program|root|top level)\\))$"

#define LAMBDAS                                                                                    \
  "::[{<](lambda|unnamed type|\\{?closure|async_)|::\\$_\\d|\\.func\\d|\\.(_omp_fn|deferwrap)"     \
  "|(^|\\.)<(lambda|\\w+comp|genexpr)>|lambda\\$|\\$\\$Lambda|^block (\\(.*\\) )?in "              \
  "|\\{closure|^[(<]anonymous|^operator\\(\\)"

typedef enum
{
  UNDECIDED,
  PLAIN,
  LAMBDA,
  ENTRY,
  LABEL,
} Role;

typedef struct
{
  StkOwnTree *tree;
  StkGroups nodes;
  guint8 *roles;
} Maker;

gboolean
stk_function_is_entry (const StkProfile *profile, StkFunctionId function)
{
  static GRegex *entries;

  g_return_val_if_fail (function < profile->n_functions, FALSE);

  return stk_regex_matches (&entries, ENTRIES, stk_profile_get_function_name (profile, function));
}

static Role
get_role (Maker *self, StkFunctionId function)
{
  static GRegex *lambdas;
  const StkProfile *profile = self->tree->profile;

  if (self->roles[function] != UNDECIDED)
    return self->roles[function];

  if ((profile->functions[function].flags & STK_FUNCTION_PSEUDO)
      || *stk_function_get_plain_name (profile, function) == '[')
    self->roles[function] = LABEL;
  else if (stk_function_is_entry (profile, function))
    self->roles[function] = ENTRY;
  else
    self->roles[function] =
        stk_regex_matches (&lambdas, LAMBDAS, stk_profile_get_function_name (profile, function))
            ? LAMBDA
            : PLAIN;
  return self->roles[function];
}

static gboolean
is_part_of_word (char c)
{
  return g_ascii_isalnum (c) || c == '_';
}

/* Above 0 if @lambda may be written in @host, and the higher the likelier. Most languages put the
 * host's name into a lambda's, after that of its class. Otherwise it is what starts last above it.
 */
static gsize
rate_host (const StkProfile *profile, StkFunctionId lambda, StkFunctionId host)
{
  const char *name = stk_profile_get_function_name (profile, lambda);
  const char *host_name = stk_profile_get_function_name (profile, host);
  const char *end = host_name + strcspn (host_name, "(<[");
  const char *start = end, *last = name + strnlen (name, MAX_MATCHED_NAME);
  gsize rating = 0;

  if (*name == '(' || *name == '{' || g_str_has_prefix (name, "operator")
      || (*name == '<' && !strchr (name, ':')))
    return profile->functions[lambda].file == profile->functions[host].file
                   && profile->functions[lambda].line >= profile->functions[host].line
               ? 1 + (gsize) profile->functions[host].line
               : 0;

  /* Such as "main.(*Store).Load" and "<Store as Cache>::load". */
  if (end == host_name || end[-1] == '.')
    start = end = host_name + strlen (host_name);
  while (start > host_name && is_part_of_word (start[-1]))
    start--;
  for (const char *at = name; start < end && (at = memmem (at, last - at, start, end - start));
       at++)
    if ((at == name || !is_part_of_word (at[-1])) && !is_part_of_word (at[end - start]))
      rating = 1 + (at - name);
  return rating;
}

static StkOwnNodeId
find_host (Maker *self, StkOwnNodeId node, StkFunctionId lambda)
{
  StkOwnNodeId host = 0;
  gsize best = 0;

  for (guint n = 0; node != 0 && n < MAX_SEARCHED_CALLERS; n++)
    {
      const StkOwnNode *row = stk_own_tree_get (self->tree, node);
      gsize rating = get_role (self, row->function) != LAMBDA
                         ? rate_host (self->tree->profile, lambda, row->function)
                         : 0;

      if (rating > best)
        {
          host = get_role (self, row->function) != ENTRY ? node : 0;
          best = rating;
        }
      node = row->parent;
    }
  return host;
}

/* A recursion repeats a call. A function that only appears twice may be a decorator's wrapper. */
static StkOwnNodeId
add_call (Maker *self, StkOwnNodeId node, StkFunctionId function)
{
  StkFunctionId caller = stk_own_tree_get (self->tree, node)->function;
  StkOwnNodeId earlier = node, id;
  gboolean is_nested = FALSE;

  for (guint n = 0; earlier != 0 && n < MAX_SEARCHED_CALLERS; n++)
    {
      const StkOwnNode *row = stk_own_tree_get (self->tree, earlier);

      if (row->function == function
          && (n == 0 || stk_own_tree_get (self->tree, row->parent)->function == caller))
        return earlier;
      is_nested |= row->function == function;
      earlier = row->parent;
    }
  id = stk_groups_get_index (&self->nodes, &(StkOwnNode){ function, node });
  g_array_index (self->nodes.rows, StkOwnNode, id).is_nested = is_nested;
  return id;
}

static StkOwnNodeId
descend (Maker *self, StkOwnNodeId root, StkOwnNodeId node, StkFunctionId function)
{
  StkOwnTree *tree = self->tree;
  StkFunctionId caller = stk_own_tree_get (tree, node)->function;
  const StkFunction *functions = tree->profile->functions;
  StkOwnNodeId host;

  /* In a stripped program `main` may be the only name, and then says nothing. */
  if (tree->kinds[function] == STK_CODE_OWN && get_role (self, function) == ENTRY
      && *stk_function_get_file (tree->profile, function) == '\0')
    tree->kinds[function] = STK_CODE_LIBRARY;

  if (tree->kinds[function] < tree->kinds[caller] || get_role (self, function) == LABEL)
    return node;
  if (tree->kinds[function] > tree->kinds[caller])
    node = root;
  else if (node != root
           && (functions[function].flags & ~functions[caller].flags & STK_FUNCTION_UNNAMED)
           && functions[function].module == functions[caller].module
           && get_role (self, caller) != ENTRY)
    return node;

  host = get_role (self, function) == LAMBDA ? find_host (self, node, function) : 0;
  return host != 0 ? host : add_call (self, node, function);
}

static void
link_nodes (StkOwnTree *self)
{
  StkOwnNode *nodes = (StkOwnNode *) self->nodes->data;

  for (StkOwnNodeId id = self->nodes->len - 1; id > STK_OWN_NODE_CUT; id--)
    {
      nodes[id].next_sibling = nodes[nodes[id].parent].first_child;
      nodes[nodes[id].parent].first_child = id;
      nodes[id].next_namesake = self->of_function[nodes[id].function];
      self->of_function[nodes[id].function] = id;
    }
}

StkOwnTree *
stk_own_tree_new (const StkProfile *profile, const StkSelection *selection)
{
  g_return_val_if_fail (profile != NULL, NULL);

  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);
  g_autofree StkOwnNodeId *of_path = g_new0 (StkOwnNodeId, paths->n_paths);
  g_autofree guint8 *is_overhead = g_new0 (guint8, paths->n_paths);
  g_autofree guint8 *roots = g_new0 (guint8, paths->n_paths);
  g_autofree guint8 *roles = g_new0 (guint8, profile->n_functions);
  const StkStackWork *works = stk_stack_works_get (profile);
  StkFunctionId overhead = stk_function_find (profile, STK_NAME_OVERHEAD, NULL);
  StkFunctionId cut = stk_function_find (profile, STK_NAME_CUT, NULL);
  StkOwnTree *self = g_new (StkOwnTree, 1);
  Maker maker = { self, stk_groups_new (sizeof (StkOwnNode), offsetof (StkOwnNode, first_child)),
                  roles };

  stk_groups_get (&maker.nodes, &(StkOwnNode){ 0 });
  ((StkOwnNode *) stk_groups_get (&maker.nodes, &(StkOwnNode){ 0, STK_OWN_NODE_CUT }))->parent = 0;
  *self = (StkOwnTree){ profile, g_array_ref (maker.nodes.rows),
                        g_new0 (StkOwnNodeId, profile->n_stacks),
                        g_new0 (StkOwnNodeId, profile->n_functions),
                        g_memdup2 (stk_code_kinds_get (profile), profile->n_functions) };
  self->kinds[0] = STK_CODE_RUNTIME;

  /* Depth first, so that the callers that each step looks through are in the cache. */
  for (StkPathWalk walk = { 0 }; stk_paths_walk (paths, &walk, TRUE);)
    {
      StkPathId path = walk.path;
      StkPathId parent = paths->parents[path];

      if (walk.leaving)
        continue;
      is_overhead[path] =
          is_overhead[parent] || (overhead != 0 && paths->functions[path] == overhead);
      roots[path] = cut != 0 && paths->functions[path] == cut ? STK_OWN_NODE_CUT : roots[parent];
      if (!is_overhead[path])
        of_path[path] = descend (&maker, roots[path], MAX (of_path[parent], roots[path]),
                                 paths->functions[path]);
    }
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (paths->of_stack[stack] != STK_PATH_DROPPED && !stk_stack_work_is_background (works[stack]))
      self->of_stack[stack] = of_path[paths->of_stack[stack]];

  stk_groups_clear (&maker.nodes);
  link_nodes (self);
  return self;
}

void
stk_own_tree_free (StkOwnTree *self)
{
  g_array_unref (self->nodes);
  g_free (self->of_stack);
  g_free (self->of_function);
  g_free (self->kinds);
  g_free (self);
}
