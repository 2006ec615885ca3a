/* A thread waits for one lock at a time, so "waits for" has one edge from each thread, and
 * following the edges finds every cycle.
 */
#include "analysis/locks/deadlock.h"

#include "analysis/query/own-code.h"

static gint64
get_end (const StkWait *wait)
{
  return stk_add (wait->time_ns, wait->span_ns);
}

/* For each thread its last piece of waiting before the range's end, if the wait went on. */
static const StkWait **
find_last_waits (const StkProfile *profile, const StkScope *scope)
{
  const StkWait **last = g_new0 (const StkWait *, profile->n_threads);

  for (guint32 i = 0; i < profile->n_waits; i++)
    {
      const StkWait *row = &profile->waits[i];

      if (row->time_ns < scope->to_ns
          && (last[row->thread] == NULL || get_end (row) >= get_end (last[row->thread])))
        last[row->thread] = row;
    }

  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    if (last[thread] != NULL
        && (!(last[thread]->flags & STK_WAIT_UNFINISHED)
            || stk_lock_type_is_idle (profile->locks[last[thread]->lock].type)))
      last[thread] = NULL;
  return last;
}

/* The thread that @thread cannot go on without, or 0. */
static StkThreadId
get_blocker (const StkWait **last, StkThreadId thread)
{
  return last[thread] != NULL && !(last[thread]->flags & STK_WAIT_TIMED) ? last[thread]->holder : 0;
}

static void
add_open_wait (const StkProfile *profile,
               GArray *open_waits,
               const StkWait *row,
               const StkFunctionId *functions,
               guint cycle)
{
  StkOpenWait wait = { row->thread,
                       row->holder,
                       row->lock,
                       row->stack,
                       functions[row->stack],
                       MAX (row->longest_ns, row->wait_ns),
                       cycle,
                       (row->flags & STK_WAIT_HOLDER_INFERRED) != 0 };

  if (wait.function == STK_FUNCTION_DROPPED)
    wait.function = profile->locations[stk_stack_find_own_location (profile, row->stack)].function;
  g_array_append_val (open_waits, wait);
}

guint
stk_find_open_waits (const StkProfile *profile,
                     const StkScope *scope,
                     const StkFunctionId *functions,
                     GArray *open_waits)
{
  guint n_cycles = 0;
  g_autofree const StkWait **last = find_last_waits (profile, scope);
  g_autofree StkThreadId *reached_from = g_new0 (StkThreadId, profile->n_threads);

  for (StkThreadId start = 1; start < profile->n_threads; start++)
    {
      StkThreadId thread = stk_scope_has_thread (scope, start) ? start : 0;

      for (; thread != 0 && reached_from[thread] == 0; thread = get_blocker (last, thread))
        reached_from[thread] = start;
      if (thread == 0 || reached_from[thread] != start)
        continue;

      n_cycles++;
      for (const StkWait *row; (row = g_steal_pointer (&last[thread])) != NULL;
           thread = row->holder)
        add_open_wait (profile, open_waits, row, functions, n_cycles);
    }

  for (StkThreadId thread = 0; thread < profile->n_threads; thread++)
    if (last[thread] != NULL && stk_scope_has_thread (scope, thread)
        && stk_scope_has_lock (scope, last[thread]->lock)
        && functions[last[thread]->stack] != STK_FUNCTION_DROPPED)
      add_open_wait (profile, open_waits, last[thread], functions, 0);
  return n_cycles;
}
