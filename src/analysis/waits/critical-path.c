#include "analysis/waits/critical-path.h"

#include "analysis/waits/inference.h"
#include "analysis/waits/schedule.h"

/* A process's threads end one after the other. */
#define END_TOLERANCE_NS 50000000

/* At this time the walk goes back to a thread that it has left. */
typedef struct
{
  gint64 time_ns;
  StkThreadId thread;
} Return;

typedef struct
{
  const StkProfile *profile;
  StkCriticalPath *path;
  gint64 from_ns;
  gint64 time_ns;
  StkThreadId thread;
  GArray *returns;      /* Return; the last comes first */
  gint64 *left_at_ns;   /* by thread */
  StkThreadId *waiters; /* by thread: the last that the walk came from */
} Walk;

/* Of the threads that last to the end, the oldest: the command's main thread, as a rule. */
static StkThreadId
choose_last_thread (const StkProfile *profile, const StkScope *scope, StkInterval range)
{
  const StkLane *lanes = stk_lanes_get (profile);
  gint64 tolerance_ns = MIN (END_TOLERANCE_NS, (range.end_ns - range.start_ns) / 4);
  gint64 best_ns = G_MININT64;
  gint64 latest_ns = 0;
  StkThreadId best = 0;

  /* A recording may go on for a while after its command. */
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    if (stk_scope_has_thread (scope, id))
      latest_ns = MAX (latest_ns, MIN (lanes[id].end_ns, range.end_ns));
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      gint64 end_ns = MIN (lanes[id].end_ns, MAX (latest_ns - tolerance_ns, 0));

      if (lanes[id].pieces->len == 0 || lanes[id].start_ns >= range.end_ns)
        end_ns = -1 - (id == 0);
      if (stk_scope_has_thread (scope, id) && end_ns > best_ns)
        {
          best = id;
          best_ns = end_ns;
        }
    }
  return best;
}

static void
stay_until (Walk *self, gint64 time_ns)
{
  GArray *steps = self->path->steps;
  StkPathStep step = { time_ns, self->time_ns, self->thread };

  if (time_ns >= self->time_ns)
    return;
  if (steps->len > 0 && g_array_index (steps, StkPathStep, steps->len - 1).thread == self->thread)
    g_array_index (steps, StkPathStep, steps->len - 1).start_ns = time_ns;
  else
    g_array_append_val (steps, step);
  self->time_ns = time_ns;
}

/* Fails where that would lead in a circle, as inferred wakers and deadlocks do. */
static gboolean
change_to (Walk *self, StkThreadId thread)
{
  if (thread == 0 || thread == self->thread || self->left_at_ns[thread] == self->time_ns)
    return FALSE;
  self->left_at_ns[self->thread] = self->time_ns;
  self->thread = thread;
  return TRUE;
}

/* The thread's last wait that began before the present, but not before @limit_ns had ended, and
 * that somebody ended.
 */
static const StkLaneWait *
find_turn (const Walk *self, gint64 limit_ns)
{
  const StkLane *lane = &self->path->lanes[self->thread];

  for (guint i = stk_rows_count_before (lane->gaps, 0, self->time_ns); i-- > 0;)
    {
      const StkLaneWait *wait =
          stk_lane_get_wait (lane, g_array_index (lane->gaps, StkGap, i).wait);

      if (wait->end_ns <= limit_ns)
        break;
      if (wait->waker != 0 && !wait->is_round_trip
          && self->path->lanes[wait->waker].start_ns <= wait->end_ns
          && wait->woke_ns > MAX (wait->start_ns, limit_ns))
        return wait;
    }
  return NULL;
}

/* When the thread got its last answer, if @wait is for the end of the one that gave it; or else 0.
 */
static gint64
find_last_answer (const StkLane *lane, const StkLaneWait *wait)
{
  const StkLaneWait *before = wait;

  while ((wait->flags & STK_WAKEUP_END) && before != stk_lane_get_wait (lane, 0))
    if ((--before)->waker != 0)
      return before->is_round_trip && before->waker == wait->waker ? before->end_ns : 0;
  return 0;
}

static void
take_turn (Walk *self, const StkLaneWait *wait, gint64 limit_ns)
{
  StkPathTurn turn = { self->thread, wait };
  Return back = { wait->start_ns, self->thread };
  Return to_client = { find_last_answer (&self->path->lanes[self->thread], wait), self->thread };

  stay_until (self, wait->woke_ns);
  if (!change_to (self, wait->waker))
    {
      stay_until (self, MAX (wait->start_ns, limit_ns));
      return;
    }

  self->waiters[wait->waker] = turn.thread;
  g_array_append_val (self->path->turns, turn);
  /* What a holder did before the wait began delayed nobody, and a guess is not followed far. */
  if (back.time_ns > limit_ns
      && (wait->state == STK_STATE_LOCK || (wait->subject_flags & STK_SUBJECT_SIBLING)
          || stk_lanes_is_dismissal (self->path->lanes, wait)))
    g_array_append_val (self->returns, back);
  /* A server that has always found the next question waiting shows no way back to its client. */
  else if (to_client.time_ns > limit_ns)
    g_array_append_val (self->returns, to_client);
}

/* The walk has come to the start of a thread, and goes on with its creator. */
static void
leave_at_start (Walk *self, gint64 limit_ns)
{
  const StkLane *lane = &self->path->lanes[self->thread];
  StkThreadId waiter = self->waiters[self->thread];
  StkThreadId creator = lane->creator != 0
                            ? lane->creator
                            : stk_thread_infer_creator (self->profile, self->thread, waiter);
  const StkLaneWait *wait;

  stay_until (self, lane->start_ns);
  if (change_to (self, creator))
    return;

  /* The way leads in a circle, which a moment earlier is open. */
  if (waiter != 0 && self->left_at_ns[waiter] == self->time_ns)
    {
      /* That has waited for it since before it was known to exist. */
      stay_until (self, self->time_ns - 1);
      self->thread = waiter;
      wait = find_turn (self, limit_ns);
      stay_until (self, wait != NULL ? MAX (wait->start_ns, limit_ns) : self->time_ns);
    }
  else if (creator != 0 && self->path->lanes[creator].start_ns < lane->start_ns)
    {
      stay_until (self, self->time_ns - 1);
      self->thread = creator;
    }
  else
    stay_until (self, limit_ns);
}

static void
take_step (Walk *self)
{
  const StkLane *lane = &self->path->lanes[self->thread];
  const Return *back = self->returns->len > 0
                           ? &g_array_index (self->returns, Return, self->returns->len - 1)
                           : NULL;
  gint64 limit_ns = back != NULL ? back->time_ns : self->from_ns;
  const StkLaneWait *wait;

  if (back != NULL && self->time_ns <= limit_ns)
    {
      self->thread = back->thread;
      g_array_set_size (self->returns, self->returns->len - 1);
    }
  else if ((wait = find_turn (self, limit_ns)) != NULL)
    take_turn (self, wait, limit_ns);
  else if (lane->start_ns > limit_ns)
    leave_at_start (self, limit_ns);
  else
    stay_until (self, limit_ns);
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkPathStep *) a)->start_ns, ((const StkPathStep *) b)->start_ns);
}

StkCriticalPath *
stk_critical_path_new (const StkProfile *profile, const StkScope *scope)
{
  g_autoptr (GArray) returns = g_array_new (FALSE, FALSE, sizeof (Return));
  g_autofree gint64 *left_at_ns = NULL;
  g_autofree StkThreadId *waiters = NULL;
  StkCriticalPath *self;
  Walk walk;

  g_return_val_if_fail (profile != NULL && scope != NULL, NULL);

  self = g_new (StkCriticalPath, 1);
  self->lanes = stk_lanes_get (profile);
  self->steps = g_array_new (FALSE, FALSE, sizeof (StkPathStep));
  self->turns = g_array_new (FALSE, FALSE, sizeof (StkPathTurn));
  left_at_ns = g_new0 (gint64, profile->n_threads);
  waiters = g_new0 (StkThreadId, profile->n_threads);

  walk = (Walk){ profile, self, .returns = returns, .left_at_ns = left_at_ns, .waiters = waiters };
  stk_scope_get_span (scope, profile, &walk.from_ns, &walk.time_ns);
  walk.thread = choose_last_thread (profile, scope, (StkInterval){ walk.from_ns, walk.time_ns });
  self->last_thread = walk.thread;
  while (walk.time_ns > walk.from_ns)
    take_step (&walk);
  g_array_sort (self->steps, compare_times);
  return self;
}

void
stk_critical_path_free (StkCriticalPath *self)
{
  g_array_unref (self->steps);
  g_array_unref (self->turns);
  g_free (self);
}

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const StkPathStep *) a)->thread, ((const StkPathStep *) b)->thread);
}

void
stk_critical_path_share_out (const StkCriticalPath *self, StkShareFunc func, gpointer data)
{
  g_autoptr (GArray) stretches = g_array_new (FALSE, FALSE, sizeof (StkInterval));
  g_autoptr (GArray) sorted = NULL;
  const StkPathStep *steps;

  g_return_if_fail (self != NULL && func != NULL);

  sorted = g_array_copy (self->steps);
  g_array_sort (sorted, compare_threads);
  steps = (const StkPathStep *) sorted->data;
  for (guint i = 0; i < sorted->len; i++)
    {
      g_array_append_vals (stretches, &(StkInterval){ steps[i].start_ns, steps[i].end_ns }, 1);
      if (i + 1 < sorted->len && steps[i + 1].thread == steps[i].thread)
        continue;
      stk_lanes_share_out (self->lanes, steps[i].thread, (const StkInterval *) stretches->data,
                           stretches->len, func, data);
      g_array_set_size (stretches, 0);
    }
}
