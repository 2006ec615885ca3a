#include "analysis/findings/culprits.h"

#include "analysis/findings/activity.h"
#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "base/arithmetic.h"
#include "base/large.h"

#define MAX_SEEDS 24
#define MAX_MOVES 10
#define MAX_PRIVATE_LAYERS 4
#define MIN_DISPATCHED 12

/* Shares of a function's cost. */
#define MOST 0.6
#define DOMINANT 0.7
#define MIN_LOOP_SHARE 0.04
#define MIN_SCRIPT_LOOP_SHARE 0.2
#define MAX_PRIMITIVE_SHARE 0.85
#define MAX_SPREAD_SHARE 0.4
/* Of all: more than this is worth naming as it is, and far more is the whole program. */
#define SUBSTANTIAL 0.1
#define NEARLY_ALL 0.85

/* So near to a call lies the rest of the loop that makes it. */
#define LOOP_BYTES 96
#define LOOP_LINES 3

typedef struct
{
  gint64 self;
  gint64 total;
  gint64 of_work[STK_N_WORKS]; /* the part of the total that is this or a later StkWork */
  gboolean has_idle;
} Cost;

typedef struct
{
  const StkOwnTree *tree;
  const StkProfile *profile;
  StkEvidence evidence;
  Cost *of_node;
  Cost *of_function;
} Chooser;

/* One function's part in another's cost, as its caller or its callee. */
typedef struct
{
  StkFunctionId function;
  gint64 value;
  gint64 beside_idling; /* of that, in calls of it in which it also waits for work */
} Part;

static void
add_cost (Cost *sum, const Cost *cost)
{
  stk_accumulate (&sum->total, cost->total);
  for (StkWork work = 0; work < STK_N_WORKS; work++)
    stk_accumulate (&sum->of_work[work], cost->of_work[work]);
  sum->has_idle |= cost->has_idle;
}

static void
weigh (Chooser *self)
{
  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    {
      Cost *cost = &self->of_node[self->tree->of_stack[stack]];
      gint64 value = MAX (self->evidence.values[stack], 0);
      StkWork work =
          self->evidence.works != NULL ? self->evidence.works[stack] : self->evidence.work;

      stk_accumulate (&cost->self, value);
      add_cost (cost, &(Cost){ 0,
                               value,
                               { value, work >= STK_WORK_LIBRARY ? value : 0,
                                 work >= STK_WORK_SERVICE ? value : 0 },
                               self->evidence.is_idle != NULL && self->evidence.is_idle[stack] });
    }
  for (StkOwnNodeId id = self->tree->nodes->len - 1; id > 0; id--)
    {
      const StkOwnNode *node = stk_own_tree_get (self->tree, id);

      add_cost (&self->of_node[node->parent], &self->of_node[id]);
      if (!node->is_nested)
        add_cost (&self->of_function[node->function], &self->of_node[id]);
      stk_accumulate (&self->of_function[node->function].self, self->of_node[id].self);
    }
}

static int
compare_parts (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Part *) b)->value, ((const Part *) a)->value);
}

static void
add_part (const Chooser *self, StkGroups *parts, StkOwnNodeId node, gint64 value)
{
  Part *part = stk_groups_get (parts, &stk_own_tree_get (self->tree, node)->function);

  stk_accumulate (&part->value, value);
  stk_accumulate (&part->beside_idling, self->of_node[node].has_idle ? value : 0);
}

/* The functions @distance calls outside of @function, each with the cost that it leads to. Function
 * 0 is other people's code. */
static GArray *
list_callers (const Chooser *self, StkFunctionId function, guint distance)
{
  g_auto (StkGroups) parts = stk_groups_new (sizeof (Part), sizeof (StkFunctionId));

  for (StkOwnNodeId id = self->tree->of_function[function]; id != 0;
       id = stk_own_tree_get (self->tree, id)->next_namesake)
    {
      StkOwnNodeId caller = id;

      for (guint i = 0; i < distance && caller != STK_OWN_NODE_CUT; i++)
        caller = stk_own_tree_get (self->tree, caller)->parent;
      if (caller != STK_OWN_NODE_CUT)
        add_part (self, &parts, caller, self->of_node[id].total);
    }
  return stk_groups_finish (&parts, compare_parts);
}

static GArray *
list_callees (const Chooser *self, StkFunctionId function)
{
  g_auto (StkGroups) parts = stk_groups_new (sizeof (Part), sizeof (StkFunctionId));

  for (StkOwnNodeId id = self->tree->of_function[function]; id != 0;
       id = stk_own_tree_get (self->tree, id)->next_namesake)
    for (StkOwnNodeId child = stk_own_tree_get (self->tree, id)->first_child; child != 0;
         child = stk_own_tree_get (self->tree, child)->next_sibling)
      add_part (self, &parts, child, self->of_node[child].total);
  return stk_groups_finish (&parts, compare_parts);
}

static guint
count_callers (const Chooser *self, StkFunctionId function)
{
  g_autoptr (GArray) callers = list_callers (self, function, 1);

  return callers->len;
}

static double
get_share (const Chooser *self, gint64 value, StkFunctionId function)
{
  return stk_fraction (value, self->of_function[function].total);
}

static Part
get_first (const GArray *parts)
{
  return parts->len > 0 ? g_array_index (parts, Part, 0) : (Part){ 0 };
}

static gboolean
is_outermost (const Chooser *self, StkFunctionId function)
{
  g_autoptr (GArray) callers = list_callers (self, function, 1);

  return get_first (callers).function == 0;
}

/* Whether @caller accounts for @function, and is no dispatcher that runs whatever comes: the
 * program itself, an event loop, the loop of a pool's worker.
 */
static gboolean
may_move_to (const Chooser *self, Part caller, StkFunctionId function)
{
  return caller.function != 0 && get_share (self, caller.value, function) >= DOMINANT
         && caller.beside_idling <= caller.value / 2
         && !stk_function_is_entry (self->profile, caller.function)
         && !stk_function_is_event_loop (self->profile, caller.function)
         && !(self->profile->functions[caller.function].flags & STK_FUNCTION_UNNAMED);
}

static gboolean
is_in_same_file (const Chooser *self, StkFunctionId a, StkFunctionId b)
{
  const StkProvenance *known = stk_provenances_get (self->profile);

  return known[a].file == known[b].file;
}

/* The caller that accounts for most of a shared helper's cost. The helper may be the culprit, or a
 * function further out of which that is a private part.
 */
static Part
find_main_user (const Chooser *self, const StkCulprit *culprit, StkFunctionId *helper)
{
  StkFunctionId function = culprit->function;
  gboolean is_beside_helper =
      culprit->helper != 0 && is_in_same_file (self, function, culprit->helper);
  const Cost *cost = &self->of_function[function];
  StkWork work = STK_WORK_SERVICE;

  while (work > STK_WORK_COMPUTING && stk_fraction (cost->of_work[work], cost->total) < MOST)
    work--;

  *helper = function;
  for (guint distance = 1; distance <= MAX_PRIVATE_LAYERS + 1; distance++)
    {
      g_autoptr (GArray) callers = list_callers (self, function, distance);
      Part top = get_first (callers);

      if (!may_move_to (self, top, function))
        break;
      if (work == STK_WORK_SERVICE && callers->len > 1)
        return top;
      /* A file of helpers has thin ones that are built on the others. */
      if (work == STK_WORK_SERVICE && is_beside_helper && distance == 1
          && !is_in_same_file (self, function, top.function))
        return top;
      /* The more a function does itself, the plainer it must be that it is a utility. */
      if (callers->len > 1)
        return !is_in_same_file (self, *helper, top.function)
                       && (work == STK_WORK_LIBRARY || callers->len > 2)
                   ? top
                   : (Part){ 0 };
      if (get_share (self, top.value, top.function)
          < (work == STK_WORK_SERVICE ? MAX_SPREAD_SHARE : MOST))
        break;
      *helper = top.function;
    }
  return (Part){ 0 };
}

static gboolean
is_near (const StkProfile *profile, StkFrameId a, StkFrameId b)
{
  const StkFrame *x = &profile->frames[a], *y = &profile->frames[b];
  guint32 x_line = profile->locations[x->location].line,
          y_line = profile->locations[y->location].line;

  if (stk_language_is_native (
          stk_function_get_language (profile, profile->locations[x->location].function)))
    return x->module == y->module && x->offset != STK_OFFSET_NONE
           && MAX (x->offset, y->offset) - MIN (x->offset, y->offset) <= LOOP_BYTES;
  return x_line != 0 && MAX (x_line, y_line) - MIN (x_line, y_line) <= LOOP_LINES;
}

static StkFunctionId
get_function (const StkProfile *profile, StkStackId stack)
{
  return profile->locations[profile->frames[profile->stacks[stack].frame].location].function;
}

/* No sample counts calls. But if the few instructions around a call show up beside the callee, then
 * one call is very brief, and the loop that makes it is what costs.
 */
static gboolean
is_called_in_tight_loop (const Chooser *self, StkFunctionId callee, Part caller)
{
  const StkProfile *profile = self->profile;
  const gint64 *values = self->evidence.values;
  StkStackId call = 0;
  gint64 heaviest = 0, loop = 0;

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    if (values[stack] > heaviest && get_function (profile, stack) == callee
        && get_function (profile, profile->stacks[stack].parent) == caller.function)
      {
        heaviest = values[stack];
        call = profile->stacks[stack].parent;
      }
  for (StkStackId stack = 1; stack < profile->n_stacks && call != 0; stack++)
    if (values[stack] > 0 && get_function (profile, stack) == caller.function
        && is_near (profile, profile->stacks[stack].frame, profile->stacks[call].frame))
      stk_accumulate (&loop, values[stack]);

  return stk_fraction (loop, caller.value)
         >= (stk_language_is_native (stk_function_get_language (profile, callee))
                 ? MIN_LOOP_SHARE
                 : MIN_SCRIPT_LOOP_SHARE);
}

/* Whether most of what @function costs is in utilities that others use too. */
static gboolean
is_made_of_helpers (const Chooser *self, StkFunctionId function, const GArray *callees)
{
  gint64 shared = 0;

  for (guint i = 0; i < MIN (callees->len, MAX_SEEDS); i++)
    if (count_callers (self, g_array_index (callees, Part, i).function) > 1)
      stk_accumulate (&shared, g_array_index (callees, Part, i).value);
  return get_share (self, shared, function) >= MOST;
}

/* The caller whose cost is spread over @function and its other callees. */
static Part
find_gatherer (const Chooser *self, StkFunctionId function)
{
  g_autoptr (GArray) callers = list_callers (self, function, 1);
  g_autoptr (GArray) callees = NULL;
  Part top = get_first (callers);
  gint64 all = self->of_node[0].total;
  double largest;

  if (!may_move_to (self, top, function))
    return (Part){ 0 };

  callees = list_callees (self, top.function);
  largest = get_share (self, get_first (callees).value, top.function);
  /* Such as the loop of an interpreter. */
  if (callees->len >= MIN_DISPATCHED
      && stk_fraction (self->of_function[top.function].total, all) >= NEARLY_ALL)
    return (Part){ 0 };
  if (largest <= MAX_PRIMITIVE_SHARE && !is_outermost (self, top.function)
      && is_called_in_tight_loop (self, function, top))
    return top;
  /* Far enough out, any library has a function that everything passes through. */
  if (largest <= MAX_SPREAD_SHARE && self->tree->kinds[function] == STK_CODE_OWN
      && (is_made_of_helpers (self, top.function, callees)
          || (stk_fraction (get_first (callees).value, all) < SUBSTANTIAL
              && stk_fraction (self->of_function[top.function].total, all) < NEARLY_ALL)))
    return top;
  return (Part){ 0 };
}

static StkCulprit
choose (const Chooser *self, StkFunctionId seed)
{
  StkCulprit culprit = { seed, 0, STK_EXTENT_OWN, self->of_function[seed].self };

  for (guint n = 0; n < MAX_MOVES && !stk_function_is_entry (self->profile, culprit.function); n++)
    {
      StkFunctionId helper;
      Part next;

      if (get_share (self, culprit.value, culprit.function) < MOST)
        break;
      culprit.extent = STK_EXTENT_WHOLE;
      culprit.value = self->of_function[culprit.function].total;

      if ((next = find_main_user (self, &culprit, &helper)).function != 0)
        culprit = (StkCulprit){ next.function, helper, STK_EXTENT_HELPER, next.value };
      else if ((next = find_gatherer (self, culprit.function)).function != 0)
        culprit =
            (StkCulprit){ next.function,
                          get_share (self, next.value, next.function) > 0.5 ? culprit.function : 0,
                          STK_EXTENT_WHOLE, self->of_function[next.function].total };
      else
        break;
    }
  return culprit;
}

static guint8 *
mark_stacks (const Chooser *self, const StkCulprit *culprit)
{
  enum
  {
    OUTSIDE,
    BELOW,
    INSIDE
  };
  g_autofree guint8 *places = g_new0 (guint8, self->tree->nodes->len);
  guint8 *stacks = g_new (guint8, self->profile->n_stacks);

  for (StkOwnNodeId id = 1; id < self->tree->nodes->len; id++)
    {
      const StkOwnNode *node = stk_own_tree_get (self->tree, id);

      places[id] = culprit->extent == STK_EXTENT_OWN ? OUTSIDE : places[node->parent];
      if (node->function == culprit->function && places[id] == OUTSIDE)
        places[id] = culprit->extent == STK_EXTENT_HELPER ? BELOW : INSIDE;
      else if (node->function == culprit->helper && places[id] == BELOW)
        places[id] = INSIDE;
    }
  for (StkStackId stack = 0; stack < self->profile->n_stacks; stack++)
    stacks[stack] = places[self->tree->of_stack[stack]] == INSIDE;
  return stacks;
}

gint64
stk_culprit_sum (const StkCulprit *self, const StkProfile *profile, const gint64 *values)
{
  gint64 sum = 0;

  g_return_val_if_fail (self != NULL && values != NULL, 0);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (self->stacks[stack])
      stk_accumulate (&sum, values[stack]);
  return sum;
}

static int
compare_culprits (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkCulprit *) b)->value, ((const StkCulprit *) a)->value);
}

/* The runtime's functions are worth naming only in a profile that has nothing better. */
static GArray *
list_seeds (const Chooser *self)
{
  GArray *seeds = g_array_new (FALSE, FALSE, sizeof (Part));
  gboolean has_better = FALSE;

  for (StkFunctionId id = 1; id < self->profile->n_functions; id++)
    has_better |= self->tree->kinds[id] > STK_CODE_KERNEL && self->tree->of_function[id] != 0;
  for (StkFunctionId id = 1; id < self->profile->n_functions; id++)
    if (self->of_function[id].self > 0 && (self->tree->kinds[id] > STK_CODE_RUNTIME || !has_better))
      g_array_append_vals (seeds, &(Part){ id, self->of_function[id].self }, 1);
  g_array_sort (seeds, compare_parts);
  return g_array_set_size (seeds, MIN (seeds->len, MAX_SEEDS));
}

static void
clear_culprit (gpointer data)
{
  g_free (((StkCulprit *) data)->stacks);
}

GArray *
stk_culprits_new (const StkOwnTree *tree, StkEvidence evidence, guint limit)
{
  g_return_val_if_fail (tree != NULL && evidence.values != NULL, NULL);

  const StkProfile *profile = tree->profile;
  g_autofree Cost *of_node = stk_large_new0 (Cost, tree->nodes->len);
  g_autofree Cost *of_function = g_new0 (Cost, profile->n_functions);
  g_autofree gint64 *left = g_memdup2 (evidence.values, profile->n_stacks * sizeof (gint64));
  g_autofree guint8 *is_tried = g_new0 (guint8, profile->n_functions);
  g_autoptr (GArray) all = g_array_new (FALSE, FALSE, sizeof (StkCulprit));
  g_autoptr (GArray) seeds = NULL;
  GArray *chosen = g_array_new (FALSE, FALSE, sizeof (StkCulprit));
  Chooser self = { tree, profile, evidence, of_node, of_function };

  weigh (&self);
  seeds = list_seeds (&self);
  for (guint i = 0; i < seeds->len; i++)
    {
      StkCulprit culprit = choose (&self, g_array_index (seeds, Part, i).function);

      g_array_append_val (all, culprit);
    }
  g_array_sort (all, compare_culprits);

  g_array_set_clear_func (chosen, clear_culprit);
  for (guint i = 0; i < all->len && chosen->len < limit; i++)
    {
      StkCulprit culprit = g_array_index (all, StkCulprit, i);

      if (is_tried[culprit.function])
        continue;
      is_tried[culprit.function] = TRUE;
      culprit.stacks = mark_stacks (&self, &culprit);
      if (stk_fraction (stk_culprit_sum (&culprit, profile, left), culprit.value) < MOST)
        {
          clear_culprit (&culprit);
          continue;
        }
      for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
        left[stack] = culprit.stacks[stack] ? 0 : left[stack];
      g_array_append_val (chosen, culprit);
    }
  return chosen;
}
