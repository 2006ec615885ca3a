#include "analysis/findings/delays.h"

#include "analysis/findings/activity.h"
#include "analysis/findings/roles.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/runtime-work.h"
#include "analysis/waits/critical-path.h"
#include "analysis/waits/idle.h"
#include "analysis/waits/inference.h"
#include "analysis/waits/run-end.h"
#include "analysis/waits/schedule.h"

#define INSTRUCTIONS "Ir" /* Valgrind's name for them */

/* With more of the path in waits for nobody knows whom, it tells too little. */
#define MAX_UNEXPLAINED_SHARE 0.4

#define MAX_INTERRUPTION_NS 5000000
#define MAX_RESUMPTIONS 8

typedef struct
{
  const StkProfile *profile;
  StkDelays *delays;
  StkScope scope;
  const StkLane *lanes;
  const StkIdleWaits *idle;
  const guint8 *roles;
  const StkStackWork *runtime_works;
  GHashTable *places;  /* where each thread waited, unless the path counts */
  gboolean is_serving; /* at the piece that is being counted */
  gboolean counts_sleep;
  gint64 unexplained_ns;
} Counter;

/* Whether the thread's time is charged to those that wait for it. */
static gboolean
runs_errand (const Counter *self, StkThreadId thread)
{
  return self->delays->basis == STK_BASIS_PATH
         && stk_thread_get_role (self->profile, self->roles, thread) == STK_ROLE_ERRAND;
}

static void
charge (Counter *self, StkThreadId thread, StkStackId stack, const StkLaneWait *wait, gint64 value)
{
  StkDelays *delays = self->delays;
  StkProcessId process = self->profile->threads[thread].process;
  gboolean is_command = self->roles[process] == STK_ROLE_COMMAND && delays->basis == STK_BASIS_PATH;

  if (runs_errand (self, thread)
      || (wait != NULL && !stk_scope_has_state (&self->scope, wait->state)))
    return;
  if (is_command || self->roles[process] == STK_ROLE_DRIVER)
    {
      stk_accumulate (&delays->of_process[process].value, value);
      if (wait != NULL && stk_lane_wait_is_timer (wait))
        stk_accumulate (&delays->of_process[process].asleep, value);
      return;
    }
  stk_accumulate (&delays->values[stack], value);
  stk_accumulate (&delays->waiting[stack], wait != NULL ? value : 0);
  stk_accumulate (&delays->serving[stack], self->is_serving ? value : 0);
  stk_accumulate (&delays->all_serving, self->is_serving ? value : 0);
  delays->states[stack] |= wait != NULL ? 1U << wait->state : 0;
}

static gpointer
get_place (StkThreadId thread, StkStackId stack)
{
  return GSIZE_TO_POINTER ((gsize) thread << 32 | stack);
}

/* A wait that something unseen cuts short, such as an alarm, and that goes on at once, is for
 * whoever ends it at last.
 */
static const StkLaneWait *
find_conclusion (const StkLane *lane, const StkLaneWait *wait)
{
  const StkLaneWait *end = stk_lane_get_wait (lane, 0) + lane->waits->len;
  const StkLaneWait *last = wait;

  for (const StkLaneWait *next = wait + 1; next < end && next <= wait + MAX_RESUMPTIONS; next++)
    {
      if (last->waker != 0 || stk_lane_wait_is_timer (last) || stk_lane_wait_is_for_reply (last)
          || next->start_ns - last->end_ns > MAX_INTERRUPTION_NS)
        break;
      last = next->stack == wait->stack ? next : last;
    }
  return last->waker != 0 ? last : wait;
}

/* It was for another thread, and what that one did meanwhile is the cause. But peers that wait for
 * each other at one place take turns, as for a lock of their own making.
 */
static gboolean
is_for_colleague (const Counter *self, const StkLaneWait *wait)
{
  if (self->places != NULL && (wait->state == STK_STATE_POLL || wait->state == STK_STATE_PIPE)
      && g_hash_table_contains (self->places, get_place (wait->waker, wait->stack)))
    return FALSE;
  return !stk_lane_wait_is_timer (wait) && !wait->is_round_trip
         && (wait->state == STK_STATE_CONDITION || wait->state == STK_STATE_JOIN
             || wait->state == STK_STATE_CHILD || wait->state == STK_STATE_OTHER_WAIT
             || (wait->waker != 0 && wait->state != STK_STATE_LOCK));
}

static gboolean
is_idle (const Counter *self, StkThreadId thread, const StkPiece *piece)
{
  return stk_idle_waits_has (self->idle, thread, piece->wait)
         && !(self->counts_sleep
              && stk_lane_wait_is_timer (stk_lane_get_wait (&self->lanes[thread], piece->wait)));
}

static void
add_share (const StkShare *share, gpointer data)
{
  Counter *self = data;
  const StkPiece *piece = share->piece;
  const StkLaneWait *wait = piece != NULL && piece->wait >= 0
                                ? stk_lane_get_wait (&self->lanes[share->thread], piece->wait)
                                : NULL;
  gboolean is_on_path = self->delays->basis == STK_BASIS_PATH;

  if (wait != NULL && piece->state != STK_STATE_PREEMPTED && runs_errand (self, wait->waker))
    charge (self, share->thread, piece->stack, wait, share->value_ns);
  if (share->is_passed_on || (piece != NULL && piece->state == STK_STATE_PREEMPTED))
    return;

  if (piece != NULL && piece->client_stack != 0 && is_on_path && !runs_errand (self, share->thread))
    {
      stk_accumulate (&self->delays->total, share->value_ns);
      stk_accumulate (&self->delays->values[piece->client_stack], share->value_ns);
      stk_accumulate (&self->delays->delegated[piece->client_stack], share->value_ns);
      return;
    }
  if (piece != NULL && stk_stack_work_is_background (self->runtime_works[piece->stack])
      && is_on_path && (wait != NULL || stk_thread_runs_goroutines (self->profile, share->thread)))
    stk_accumulate (&self->unexplained_ns, share->value_ns);
  if (piece == NULL
      || (wait != NULL
          && (is_idle (self, share->thread, piece) || runs_errand (self, wait->waker))))
    stk_accumulate (&self->delays->total, is_on_path ? share->value_ns : 0);
  else if (wait != NULL
           && is_for_colleague (
               self, is_on_path ? wait : find_conclusion (&self->lanes[share->thread], wait)))
    {
      stk_accumulate (&self->delays->total, is_on_path ? share->value_ns : 0);
      stk_accumulate (&self->unexplained_ns, wait->waker == 0 ? share->value_ns : 0);
    }
  else
    {
      stk_accumulate (&self->delays->total, share->value_ns);
      charge (self, share->thread, piece->stack, wait, share->value_ns);
    }
}

static void
count_path (Counter *self)
{
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (self->profile, &self->scope);

  stk_critical_path_share_out (path, add_share, self);
  for (guint i = 0; i < path->turns->len; i++)
    {
      const StkPathTurn *turn = &g_array_index (path->turns, StkPathTurn, i);
      gint64 length_ns = MAX (stk_subtract (turn->wait->woke_ns, turn->wait->start_ns), 0);

      if (runs_errand (self, turn->wait->waker))
        charge (self, turn->thread, turn->wait->stack, turn->wait,
                stk_scope_share (&self->scope, length_ns, turn->wait->start_ns, length_ns));
    }
}

/* By process. */
static gint64 *
find_first_requests (const Counter *self)
{
  gint64 *times = g_new (gint64, self->profile->n_processes);

  for (StkProcessId id = 0; id < self->profile->n_processes; id++)
    times[id] = STK_TIME_MAX;
  for (StkThreadId id = 1; id < self->profile->n_threads; id++)
    {
      gint64 *first_ns = &times[self->profile->threads[id].process];

      *first_ns = MIN (*first_ns, stk_lane_find_first_request (&self->lanes[id]));
    }
  return times;
}

static void
count_busy (Counter *self)
{
  g_autofree gint64 *first_requests = find_first_requests (self);
  g_autoptr (GHashTable) places = self->places = g_hash_table_new (NULL, NULL);

  for (StkThreadId id = 1; id < self->profile->n_threads; id++)
    for (guint i = 0; i < self->lanes[id].waits->len; i++)
      g_hash_table_add (places, get_place (id, stk_lane_get_wait (&self->lanes[id], i)->stack));
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    for (guint i = 0; stk_scope_has_thread (&self->scope, id) && i < self->lanes[id].pieces->len;
         i++)
      {
        const StkPiece *piece = &g_array_index (self->lanes[id].pieces, StkPiece, i);
        gint64 value_ns = stk_scope_share (&self->scope, piece->weight_ns, piece->start_ns,
                                           piece->end_ns - piece->start_ns);

        self->is_serving = piece->start_ns >= first_requests[self->profile->threads[id].process];
        if (value_ns > 0)
          add_share (&(StkShare){ .value_ns = value_ns, id, piece }, self);
      }
}

/* A thread that has nothing to do waits in its dispatcher. One that naps between tries does not. */
static void
mark_idle_stacks (const Counter *self)
{
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    for (guint i = 0; i < self->lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&self->lanes[id], i);

        if (wait->state == STK_STATE_POLL || (wait->flags & STK_WAKEUP_REQUEST)
            || (wait->state == STK_STATE_CONDITION && wait->waker != 0))
          self->delays->is_idle[wait->stack] |= stk_idle_waits_has (self->idle, id, i);
      }
}

static void
clear_values (StkDelays *self, const StkProfile *profile)
{
  memset (self->values, 0, profile->n_stacks * sizeof *self->values);
  memset (self->waiting, 0, profile->n_stacks * sizeof *self->waiting);
  memset (self->states, 0, profile->n_stacks * sizeof *self->states);
  memset (self->delegated, 0, profile->n_stacks * sizeof *self->delegated);
  memset (self->of_process, 0, profile->n_processes * sizeof *self->of_process);
  self->total = 0;
}

/* Whoever picks a thread or two, rather than a process, asks what those were doing. */
static gboolean
has_picked_threads (const StkProfile *profile, const StkSelection *selection)
{
  const GArray *threads = selection->threads;

  for (StkThreadId id = 1; id < profile->n_threads && threads != NULL && threads->len > 0; id++)
    if (profile->threads[id].process
            == profile->threads[g_array_index (threads, StkThreadId, 0)].process
        && !stk_selection_has_thread (selection, id))
      return TRUE;
  return threads != NULL && threads->len == 1;
}

/* When the recorder told the command to end, or STK_TIME_MAX. */
static gint64
find_stop (const StkProfile *profile)
{
  gint64 stop_ns = STK_TIME_MAX;

  for (const StkWakeup *row = profile->wakeups; row < profile->wakeups + profile->n_wakeups; row++)
    if ((row->flags & STK_WAKEUP_TERMINATION) && row->waker == 0)
      stop_ns = MIN (stop_ns, row->time_ns);
  return stop_ns;
}

static void
count_with_waits (StkDelays *delays, const StkProfile *profile, const StkSelection *selection)
{
  Counter self = { profile,
                   delays,
                   stk_scope_new (profile, selection),
                   stk_lanes_get (profile),
                   stk_idle_waits_get (profile),
                   stk_process_roles_get (profile),
                   stk_stack_works_get (profile) };

  self.counts_sleep = has_picked_threads (profile, selection);
  delays->waiting_metric = self.counts_sleep ? STK_METRIC_OFF_CPU : STK_METRIC_BLOCKED;
  mark_idle_stacks (&self);

  delays->basis = STK_BASIS_BUSY;
  if (selection->threads == NULL && stk_idle_waits_trust_path (self.idle))
    {
      delays->basis = STK_BASIS_PATH;
      count_path (&self);
      if (stk_fraction (self.unexplained_ns, delays->total) > MAX_UNEXPLAINED_SHARE)
        delays->basis = STK_BASIS_BUSY;
    }
  if (delays->basis == STK_BASIS_BUSY)
    {
      if (!stk_selection_has_range (selection))
        self.scope.to_ns = find_stop (profile);
      clear_values (delays, profile);
      count_busy (&self);
    }
  stk_scope_clear (&self.scope);
}

/* V8 samples a thread that runs no script too, and converters pass its labels on. */
static gboolean
is_idle_label (const StkProfile *profile, StkStackId stack)
{
  StkLocationId leaf = profile->frames[profile->stacks[stack].frame].location;
  const char *name = stk_profile_get_function_name (profile, profile->locations[leaf].function);

  return g_str_equal (name, "(idle)") || g_str_equal (name, "(program)");
}

static void
count_running (StkDelays *self,
               const StkProfile *profile,
               const StkSelection *selection,
               GCancellable *cancellable)
{
  g_autoptr (StkSelection) running =
      stk_selection_copy_for_metric (selection, self->running_metric);
  g_autoptr (StkWeights) weights = stk_weights_get (profile, running, cancellable, NULL);

  self->basis = STK_BASIS_RUNNING;
  for (StkStackId stack = 0; weights != NULL && stack < profile->n_stacks; stack++)
    if (weights->of_stack[stack] > 0 && !is_idle_label (profile, stack))
      stk_accumulate (&self->total, self->values[stack] = weights->of_stack[stack]);
}

/* An imported file may have no CPU time. Wall time will do if it isn't mostly known waiting. */
static const StkMetric *
choose_running_metric (const StkProfile *profile)
{
  static const char *const names[] = { STK_METRIC_CPU, STK_METRIC_SAMPLES, INSTRUCTIONS };
  const StkMetric *metric = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (names) && metric == NULL; i++)
    metric = stk_metric_find (profile, names[i], NULL);
  return metric != NULL || (profile->info.data & STK_DATA_OFF_CPU)
             ? metric
             : stk_metric_find (profile, STK_METRIC_WALL, NULL);
}

/* Not in code that was inlined from one, which is as good as the function's own. */
static gboolean
is_in_library (const StkProfile *profile, StkStackId stack)
{
  StkLocationId at = profile->frames[profile->stacks[stack].frame].location;

  while (profile->locations[at].inlined_into != 0)
    at = profile->locations[at].inlined_into;
  return stk_function_get_origin (profile, profile->locations[at].function) != STK_ORIGIN_USER;
}

/* What a transform drops is not there, also in the total. */
static void
apply_transforms (StkDelays *self, const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (paths->of_stack[stack] == STK_PATH_DROPPED)
      {
        self->total = MAX (stk_subtract (self->total, self->values[stack]), 0);
        self->all_serving = stk_subtract (self->all_serving, self->serving[stack]);
        self->values[stack] = self->waiting[stack] = self->serving[stack] = 0;
      }
}

static void
judge_stacks (StkDelays *self, const StkProfile *profile)
{
  const StkStackActivity *activities = stk_stack_activities_get (profile);
  g_autofree StkFunctionId *own = stk_own_functions_new (profile, NULL);
  const guint8 *kinds = stk_code_kinds_get (profile);

  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    {
      /* A toolkit's own work is no fault of the function that started its loop. */
      if (activities[stack].is_loops_own && kinds[own[stack]] == STK_CODE_OWN)
        self->values[stack] = self->waiting[stack] = 0;
      if (self->waiting[stack] > 0 || stk_activity_is_service (activities[stack].activity))
        self->works[stack] = STK_WORK_SERVICE;
      else if (activities[stack].activity != STK_ACTIVITY_NONE || is_in_library (profile, stack))
        self->works[stack] = STK_WORK_LIBRARY;
    }
}

StkDelays *
stk_delays_new (const StkProfile *profile, const StkSelection *selection, GCancellable *cancellable)
{
  g_return_val_if_fail (profile != NULL && selection != NULL, NULL);

  const StkMetric *running = choose_running_metric (profile);
  gboolean has_waits = stk_metric_find (profile, STK_METRIC_BLOCKED, NULL) != NULL
                       && profile->n_samples > 0 && profile->info.duration_ns > 0;
  StkDelays *self;

  if (running == NULL && !has_waits)
    return NULL;

  self = g_new (StkDelays, 1);
  *self = (StkDelays){
    .running_metric = running != NULL ? running->name : STK_METRIC_WALL,
    .is_timed = has_waits || running->unit == STK_UNIT_NANOSECONDS,
    .values = g_new0 (gint64, profile->n_stacks),
    .waiting = g_new0 (gint64, profile->n_stacks),
    .serving = g_new0 (gint64, profile->n_stacks),
    .states = g_new0 (guint32, profile->n_stacks),
    .delegated = g_new0 (gint64, profile->n_stacks),
    .works = g_new0 (guint8, profile->n_stacks),
    .is_idle = g_new0 (guint8, profile->n_stacks),
    .of_process = g_new0 (StkCommandDelay, profile->n_processes),
  };
  if (has_waits)
    count_with_waits (self, profile, selection);
  else
    count_running (self, profile, selection, cancellable);
  apply_transforms (self, profile, selection);

  judge_stacks (self, profile);
  return self;
}

void
stk_delays_free (StkDelays *self)
{
  g_free (self->values);
  g_free (self->waiting);
  g_free (self->states);
  g_free (self->serving);
  g_free (self->delegated);
  g_free (self->works);
  g_free (self->is_idle);
  g_free (self->of_process);
  g_free (self);
}
