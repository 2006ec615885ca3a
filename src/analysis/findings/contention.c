#include "analysis/findings/contention.h"

#include "analysis/locks/locks.h"
#include "analysis/query/own-code.h"
#include "analysis/waits/idle.h"

/* With less of the waiting explained, the holder is as good as unknown. */
#define MIN_HOLDER_SHARE 0.1

static int
compare_contentions (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkContention *) b)->wait_ns, ((const StkContention *) a)->wait_ns);
}

static void
clear_contention (gpointer data)
{
  StkContention *self = data;

  g_free (self->name);
  g_free (self->waits);
  g_free (self->blames);
}

/* By lock. Idle ones have nothing, nor those in a deadlock, which is a finding of its own. */
static gint64 *
sum_by_lock (const StkProfile *profile, const StkSelection *selection, const StkScope *scope)
{
  g_autofree StkFunctionId *functions = stk_own_functions_new (profile, selection);
  g_autoptr (GArray) open_waits = g_array_new (FALSE, FALSE, sizeof (StkOpenWait));
  const StkIdleWaits *idle = profile->n_wakeups > 0 ? stk_idle_waits_get (profile) : NULL;
  gint64 *sums = g_new0 (gint64, profile->n_locks);

  for (const StkWait *row = profile->waits; row < profile->waits + profile->n_waits; row++)
    if (functions[row->stack] != STK_FUNCTION_DROPPED && stk_scope_has_thread (scope, row->thread)
        && stk_scope_has_lock (scope, row->lock)
        && !stk_lock_type_is_idle (profile->locks[row->lock].type)
        && (idle == NULL || !stk_idle_waits_is_turn (idle, row->stack)))
      stk_accumulate (&sums[row->lock],
                      stk_scope_share (scope, row->wait_ns, row->time_ns, row->span_ns));

  stk_find_open_waits (profile, scope, functions, open_waits);
  for (guint i = 0; i < open_waits->len; i++)
    if (g_array_index (open_waits, StkOpenWait, i).cycle != 0)
      sums[g_array_index (open_waits, StkOpenWait, i).lock] = 0;
  return sums;
}

/* Each row has the heaviest lock of its name. */
static GArray *
sum_by_name (const StkProfile *profile, const gint64 *sums)
{
  const StkLockId *namesakes = stk_lock_namesakes_get (profile);
  g_autofree guint *positions = g_new0 (guint, profile->n_locks);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (StkContention));

  g_array_set_clear_func (all, clear_contention);
  for (StkLockId lock = 0; lock < profile->n_locks; lock++)
    {
      guint *position = &positions[namesakes[lock]];
      StkContention *row;

      if (sums[lock] <= 0)
        continue;
      if (*position == 0)
        *position = g_array_append_vals (all, &(StkContention){ NULL, lock, TRUE }, 1)->len;
      row = &g_array_index (all, StkContention, *position - 1);
      stk_accumulate (&row->wait_ns, sums[lock]);
      row->is_alone &= lock == row->lock;
      row->lock = sums[lock] > sums[row->lock] ? lock : row->lock;
    }
  g_array_sort (all, compare_contentions);
  return all;
}

static void
weigh (StkContention *self, const StkProfile *profile, const StkScope *scope, const gint64 *sums)
{
  const StkLockId *namesakes = stk_lock_namesakes_get (profile);

  self->waits = g_new0 (gint64, profile->n_stacks);
  self->blames = g_new0 (gint64, profile->n_stacks);
  for (const StkWait *row = profile->waits; row < profile->waits + profile->n_waits; row++)
    if (namesakes[row->lock] == namesakes[self->lock] && sums[row->lock] > 0
        && stk_scope_has_thread (scope, row->thread))
      stk_accumulate (&self->waits[row->stack],
                      stk_scope_share (scope, row->wait_ns, row->time_ns, row->span_ns));
  for (const StkBlame *row = profile->blames; row < profile->blames + profile->n_blames; row++)
    if (namesakes[row->lock] == namesakes[self->lock] && sums[row->lock] > 0)
      stk_accumulate (&self->blames[row->stack],
                      stk_scope_share (scope, row->wait_ns, row->time_ns, row->span_ns));
}

static gboolean
blame (StkContention *self, const StkOwnTree *tree, const gint64 *values, StkWork work)
{
  g_autoptr (GArray) culprits = stk_culprits_new (tree, (StkEvidence){ values, .work = work }, 1);
  const StkCulprit *top = (const StkCulprit *) culprits->data;

  if (culprits->len == 0 || stk_fraction (top->value, self->wait_ns) < MIN_HOLDER_SHARE)
    return FALSE;
  self->function = top->function;
  self->function_ns = MIN (top->value, self->wait_ns);
  return TRUE;
}

GArray *
stk_contentions_new (const StkOwnTree *tree,
                     const StkSelection *selection,
                     gint64 least_ns,
                     guint limit)
{
  g_return_val_if_fail (tree != NULL && selection != NULL, NULL);

  const StkProfile *profile = tree->profile;
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  g_autofree gint64 *sums = sum_by_lock (profile, selection, &scope);
  GArray *all = sum_by_name (profile, sums);
  guint n_kept = 0;

  for (; n_kept < MIN (all->len, limit)
         && g_array_index (all, StkContention, n_kept).wait_ns >= least_ns;
       n_kept++)
    {
      StkContention *row = &g_array_index (all, StkContention, n_kept);

      row->name = stk_lock_describe (profile, row->lock);
      weigh (row, profile, &scope, sums);
      row->is_global = g_str_equal (profile->strings[profile->locks[row->lock].kind], "GIL")
                       || g_str_equal (profile->strings[profile->locks[row->lock].kind], "GVL");
      /* Nobody asks for an interpreter's lock, so its holder is whoever computes. */
      row->has_holder =
          blame (row, tree, row->blames, row->is_global ? STK_WORK_COMPUTING : STK_WORK_LIBRARY);
      if (!row->has_holder)
        blame (row, tree, row->waits, STK_WORK_SERVICE);
    }
  return g_array_set_size (all, n_kept);
}

static StkOwnNodeId
find_heaviest_node (const StkOwnTree *tree, const gint64 *values, const guint8 *stacks)
{
  g_autofree gint64 *sums = g_new0 (gint64, tree->nodes->len);
  StkOwnNodeId top = 0;

  for (StkStackId stack = 0; stack < tree->profile->n_stacks; stack++)
    if (tree->of_stack[stack] != 0 && (stacks == NULL || stacks[stack]))
      {
        stk_accumulate (&sums[tree->of_stack[stack]], values[stack]);
        top = sums[tree->of_stack[stack]] > sums[top] ? tree->of_stack[stack] : top;
      }
  return top;
}

StkFunctionId
stk_contention_find_holder (const StkContention *self,
                            const StkOwnTree *tree,
                            const StkCulprit *culprit,
                            const gint64 *values)
{
  g_return_val_if_fail (self != NULL && tree != NULL && culprit != NULL, 0);

  g_autofree guint8 *leads_to_release = g_new0 (guint8, tree->profile->n_functions);
  StkFunctionId inner = 0;

  for (StkOwnNodeId id = find_heaviest_node (tree, self->blames, NULL); id != 0;
       id = stk_own_tree_get (tree, id)->parent)
    leads_to_release[stk_own_tree_get (tree, id)->function] = TRUE;
  for (StkOwnNodeId id = find_heaviest_node (tree, values, culprit->stacks); id != 0;
       id = stk_own_tree_get (tree, id)->parent)
    {
      StkFunctionId function = stk_own_tree_get (tree, id)->function;

      /* A decorator takes the lock for the function that it wraps. */
      if (leads_to_release[function])
        return inner != 0
                       && strstr (stk_profile_get_function_name (tree->profile, function),
                                  ".<locals>.")
                              != NULL
                   ? inner
                   : function;
      inner = function;
    }
  return 0;
}
