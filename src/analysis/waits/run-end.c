#include "analysis/waits/run-end.h"

#include "analysis/waits/inference.h"

#define SIGNAL_STATUS 128

/* A path is a timer if its last thread sleeps for most of the run, and hardly works. */
#define MIN_TIMER_SHARE 0.8
#define MAX_TIMER_WORK 0.02
/* What the other threads do meanwhile, as a part of one long sleep, or of many. */
#define MIN_WORK_BESIDE_SLEEP 0.1
#define MIN_WORK_BESIDE_NAPS 0.8

#define MIN_REQUESTS 2
#define MIN_SERVING_SHARE 0.25

typedef struct
{
  const StkProfile *profile;
  const StkLane *lanes;
  StkThreadId last_thread;
  gint64 last_heard_ns;
  double run_ns; /* these four are on the path */
  double sleep_ns;
  double longest_sleep_ns;
  double terminated_ns;
  double busy_ns;
  double serving_ns; /* in threads that have had requests from outside */
  gint64 n_requests;
} Tally;

/* Other profilers' files don't say. */
static gboolean
has_exited (const StkProfile *profile)
{
  const char *status = stk_profile_get_property (profile, STK_PROPERTY_EXIT_STATUS);

  if (stk_profile_get_property (profile, STK_PROPERTY_STOPPED) != NULL)
    return FALSE;
  return status != NULL ? g_ascii_strtoll (status, NULL, 10) <= SIGNAL_STATUS
                        : stk_profile_get_property (profile, STK_PROPERTY_RECORDER) == NULL;
}

static gboolean
is_terminated (const Tally *self, StkProcessId process)
{
  return self->lanes[stk_first_threads_get (self->profile)[process]].is_terminated;
}

/* A pool's owner terminates the workers once it has their results. Returns when a parent last went
 * on because of something that such a child had sent it.
 */
static gint64
find_last_heard (const Tally *self, const StkCriticalPath *path)
{
  const StkProfile *profile = self->profile;
  gint64 last_ns = 0;

  for (guint i = 0; i < path->turns->len; i++)
    {
      const StkPathTurn *turn = &g_array_index (path->turns, StkPathTurn, i);
      StkProcessId owner = profile->threads[turn->thread].process;
      StkProcessId child = profile->threads[turn->wait->waker].process;

      if (turn->wait->waker_stack != 0 && profile->processes[child].parent == owner
          && is_terminated (self, child) && !is_terminated (self, owner))
        last_ns = MAX (last_ns, turn->wait->woke_ns);
    }
  return last_ns;
}

static void
add_share (const StkShare *share, gpointer data)
{
  Tally *self = data;
  const StkPiece *piece = share->piece;
  StkProcessId process = self->profile->threads[share->thread].process;

  if (piece == NULL || share->is_passed_on)
    return;

  if (is_terminated (self, process) && share->time_ns >= self->last_heard_ns)
    self->terminated_ns += (double) share->value_ns;
  if (piece->state == STK_STATE_RUNNING)
    self->run_ns += (double) share->value_ns;
  else if (piece->state == STK_STATE_SLEEP && share->thread == self->last_thread)
    {
      self->sleep_ns += (double) share->value_ns;
      self->longest_sleep_ns = MAX (self->longest_sleep_ns, (double) piece->weight_ns);
    }
}

static gboolean
is_for_request (const StkLaneWait *wait)
{
  return stk_lane_wait_is_for_request (wait) && wait->state != STK_STATE_SLEEP
         && !stk_lane_wait_is_timer (wait);
}

/* A wait that lasts to the thread's end got no request. Where most came from a recorded client,
 * the others only lack their waker.
 */
static gint64
count_outside_requests (const StkLane *lane)
{
  gint64 n_outside = 0;
  gint64 n_inside = 0;

  for (guint i = 0; i < lane->waits->len; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);

      if (!is_for_request (wait))
        continue;
      if (wait->waker != 0)
        n_inside += wait->count;
      else if (!wait->is_only_sampled || i + 1 < lane->waits->len)
        n_outside += wait->count;
    }
  return n_outside > n_inside ? n_outside : 0;
}

gint64
stk_lane_find_first_request (const StkLane *lane)
{
  g_return_val_if_fail (lane != NULL, STK_TIME_MAX);

  for (guint i = 0; i < lane->waits->len; i++)
    if (is_for_request (stk_lane_get_wait (lane, i)))
      return count_outside_requests (lane) > 0 ? stk_lane_get_wait (lane, i)->end_ns : STK_TIME_MAX;
  return STK_TIME_MAX;
}

static void
add_lane (Tally *self, const StkLane *lane)
{
  gint64 n_requests = count_outside_requests (lane);
  double busy_ns = 0;

  for (guint i = 0; i < lane->pieces->len; i++)
    if (g_array_index (lane->pieces, StkPiece, i).state == STK_STATE_RUNNING)
      busy_ns += (double) g_array_index (lane->pieces, StkPiece, i).weight_ns;

  self->n_requests += n_requests;
  self->busy_ns += busy_ns;
  self->serving_ns += n_requests > 0 ? busy_ns : 0;
}

static gboolean
is_on_timer (const Tally *self, double duration_ns)
{
  gboolean is_one_sleep = self->longest_sleep_ns > MIN_TIMER_SHARE * duration_ns;

  return self->sleep_ns > MIN_TIMER_SHARE * duration_ns
         && self->run_ns < MAX_TIMER_WORK * self->sleep_ns
         && self->busy_ns
                > self->sleep_ns * (is_one_sleep ? MIN_WORK_BESIDE_SLEEP : MIN_WORK_BESIDE_NAPS);
}

/* A batch job may answer a few requests on the side, for its status. */
static gboolean
is_server (const Tally *self)
{
  return self->n_requests >= MIN_REQUESTS
         && (self->serving_ns > MIN_SERVING_SHARE * self->busy_ns
             || self->run_ns < MIN_SERVING_SHARE * self->busy_ns);
}

gboolean
stk_run_has_own_end (const StkProfile *profile, const StkCriticalPath *path)
{
  g_return_val_if_fail (profile != NULL && path != NULL, FALSE);

  Tally self = { profile, path->lanes, path->last_thread };
  double duration_ns = (double) profile->info.duration_ns;

  if (!has_exited (profile))
    return FALSE;

  self.last_heard_ns = find_last_heard (&self, path);
  stk_critical_path_share_out (path, add_share, &self);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    add_lane (&self, &path->lanes[id]);
  return !is_on_timer (&self, duration_ns) && !is_server (&self)
         && self.terminated_ns < duration_ns / 2;
}
