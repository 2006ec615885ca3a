#include "analysis/findings/contention.h"

#include "analysis/locks/locks.h"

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

/* Gives each lock that counts its name in @names. */
static GArray *
sum_by_name (const StkLockReport *report, const char **names)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree guint8 *is_deadlocked = g_new0 (guint8, report->profile->n_locks);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (StkContention));

  for (guint i = 0; i < report->open_waits->len; i++)
    {
      const StkOpenWait *wait = &g_array_index (report->open_waits, StkOpenWait, i);

      is_deadlocked[wait->lock] |= wait->cycle != 0;
    }

  g_array_set_clear_func (all, clear_contention);
  for (guint i = 0; i < report->locks->len; i++)
    {
      const StkLockCost *cost = report->locks->pdata[i];
      StkContention *row;

      if (cost->is_idle || is_deadlocked[cost->lock])
        continue;
      if (!g_hash_table_contains (by_name, cost->name))
        {
          g_hash_table_insert (by_name, cost->name, GUINT_TO_POINTER (all->len));
          g_array_append_vals (all, &(StkContention){ g_strdup (cost->name), cost->lock, TRUE }, 1);
        }
      row = &g_array_index (all, StkContention,
                            GPOINTER_TO_UINT (g_hash_table_lookup (by_name, cost->name)));
      stk_accumulate (&row->wait_ns, cost->wait_ns);
      row->is_alone &= cost->lock == row->lock;
      names[cost->lock] = row->name;
    }
  g_array_sort (all, compare_contentions);
  return all;
}

static void
weigh (StkContention *self, const StkProfile *profile, const StkScope *scope, const char **names)
{
  self->waits = g_new0 (gint64, profile->n_stacks);
  self->blames = g_new0 (gint64, profile->n_stacks);
  for (const StkWait *row = profile->waits; row < profile->waits + profile->n_waits; row++)
    if (names[row->lock] == self->name && stk_scope_has_thread (scope, row->thread))
      stk_accumulate (&self->waits[row->stack],
                      stk_scope_share (scope, row->wait_ns, row->time_ns, row->span_ns));
  for (const StkBlame *row = profile->blames; row < profile->blames + profile->n_blames; row++)
    if (names[row->lock] == self->name)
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
                     guint limit,
                     GCancellable *cancellable)
{
  g_return_val_if_fail (tree != NULL && selection != NULL, NULL);

  const StkProfile *profile = tree->profile;
  g_autoptr (StkLockReport) report = stk_lock_report_new (profile, selection, cancellable, NULL);
  g_autofree const char **names = g_new0 (const char *, profile->n_locks);
  g_auto (StkScope) scope = stk_scope_new (profile, selection);
  GArray *all = report != NULL ? sum_by_name (report, names)
                               : g_array_new (FALSE, FALSE, sizeof (StkContention));

  for (guint i = 0; i < MIN (all->len, limit); i++)
    {
      StkContention *row = &g_array_index (all, StkContention, i);

      weigh (row, profile, &scope, names);
      row->is_global = g_str_equal (profile->strings[profile->locks[row->lock].kind], "GIL")
                       || g_str_equal (profile->strings[profile->locks[row->lock].kind], "GVL");
      /* Nobody asks for an interpreter's lock, so its holder is whoever computes. */
      row->has_holder =
          blame (row, tree, row->blames, row->is_global ? STK_WORK_COMPUTING : STK_WORK_LIBRARY);
      if (!row->has_holder)
        blame (row, tree, row->waits, STK_WORK_SERVICE);
    }
  return g_array_set_size (all, MIN (all->len, limit));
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
