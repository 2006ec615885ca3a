#include "analysis/waits/gain.h"

#include <math.h>

#include "analysis/waits/critical-path.h"
#include "analysis/waits/inference.h"
#include "analysis/waits/schedule.h"
#include "analysis/waits/shares.h"

#define N_BINS 64
/* A thread's time between two waits is replayed in slices, as its work changes. */
#define MAX_SLICES 200
#define MAX_SLOWDOWN 50
#define MAX_FITS 16
#define FIT_TOLERANCE 0.005
/* A thread that waits for locks for this part of its life is in a convoy. */
#define MIN_QUEUED_SHARE 0.1

typedef struct _Moment Moment;

/* A time in a thread's life: this far from one of its moments to the next. */
typedef struct
{
  const Moment *last;
  double part;
} Point;

/* A moment of one thread in the replay, and what it did since the one before. */
struct _Moment
{
  gint64 time_ns; /* in the recording */
  StkThreadId thread;
  const StkLaneWait *wait; /* that ends here, and that another thread ended */
  gboolean needs_waker;
  double run_ns;
  double sleep_ns;
  double new_ns;
  double new_length_ns;
  Point cause; /* where its creator or waker was then; or nowhere */
  Point since; /* where a holder was as the wait began, if only the time between counts */
};

typedef struct
{
  const StkProfile *profile;
  const StkLane *lanes;
  const guint8 *removed; /* by stack; NULL for the run as it was */
  StkThreadId last_thread;
  double n_cpus;
  double *kept;      /* by thread: the part of its work that is not done for removed stacks */
  guint8 *is_queued; /* by thread */
  GArray **moments;  /* by thread */
  GPtrArray *order;
} Replay;

static gboolean
is_removed (const Replay *self, StkStackId stack)
{
  return self->removed != NULL && self->removed[stack];
}

static gboolean
is_own_work (const StkPiece *piece)
{
  return piece->waker == 0 && piece->state != STK_STATE_PREEMPTED;
}

/* What a thread did between a removed function's request and its own answer goes away too. */
static void
find_served_work (Replay *self)
{
  guint32 n_threads = self->profile->n_threads;
  g_autofree double *awaited_ns = g_new0 (double, n_threads);

  for (StkThreadId id = 0; id < n_threads; id++)
    for (guint i = 0; i < self->lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&self->lanes[id], i);

        if (is_removed (self, wait->stack) && wait->state != STK_STATE_LOCK)
          awaited_ns[wait->waker] += (double) wait->wait_ns;
      }

  for (StkThreadId id = 0; id < n_threads; id++)
    {
      const StkLane *lane = &self->lanes[id];
      gboolean is_asked = is_removed (self, lane->creator_stack);
      double own_ns = 0;

      for (guint i = 0; awaited_ns[id] > 0 && i < lane->waits->len; i++)
        is_asked |= stk_lane_get_wait (lane, i)->state != STK_STATE_LOCK
                    && is_removed (self, stk_lane_get_wait (lane, i)->waker_stack);
      for (guint i = 0; is_asked && i < lane->pieces->len; i++)
        if (is_own_work (&g_array_index (lane->pieces, StkPiece, i)))
          own_ns += (double) g_array_index (lane->pieces, StkPiece, i).weight_ns;
      self->kept[id] = id != 0 && own_ns > 0 ? MAX (1 - awaited_ns[id] / own_ns, 0) : 1;
    }
}

typedef struct
{
  const Replay *replay;
  StkThreadId thread;
  double run_ns;
  double sleep_ns;
} Tally;

/* Short waits that were merged last as long as their waker's work, but take no CPU. */
static void
add_share (const StkShare *share, gpointer data)
{
  Tally *tally = data;
  const StkPiece *piece = share->piece;
  double value_ns = (double) share->value_ns * tally->replay->kept[share->thread];

  if (share->is_passed_on || piece == NULL || piece->state == STK_STATE_PREEMPTED
      || is_removed (tally->replay, piece->stack)
      || is_removed (tally->replay, stk_piece_get_cause (piece)))
    return;
  if (share->thread == tally->thread && piece->state < STK_STATE_PREEMPTED)
    tally->run_ns += value_ns;
  else
    tally->sleep_ns += value_ns;
}

/* The part of a thread's merged waits in @interval that is outside the removed stacks. */
static double
get_kept_waiting (const Replay *self, const StkLane *lane, StkInterval interval, double *merged_ns)
{
  double all_ns = 0;
  double kept_ns = 0;

  for (StkOverlap at = stk_lane_find_overlaps (lane, interval); stk_overlap_next (&at);)
    if (at.piece->waker != 0)
      {
        all_ns += at.weight_ns;
        kept_ns += is_removed (self, at.piece->stack) ? 0 : at.weight_ns;
      }
  *merged_ns = all_ns;
  return all_ns > 0 ? kept_ns / all_ns : 1;
}

static void
add_moment (Replay *self, StkThreadId thread, gint64 time_ns, const StkLaneWait *wait)
{
  GArray *moments = self->moments[thread];
  Moment moment = { time_ns, thread, wait,
                    wait != NULL && !wait->is_pause && !is_removed (self, wait->stack)
                        && !stk_lanes_is_dismissal (self->lanes, wait) };
  StkInterval since = { moments->len > 0 ? g_array_index (moments, Moment, moments->len - 1).time_ns
                                         : time_ns,
                        time_ns };

  if (wait != NULL && !moment.needs_waker && !is_removed (self, wait->stack))
    moment.sleep_ns = (double) MAX (wait->woke_ns - wait->start_ns, 0);
  else if (wait == NULL && since.start_ns < since.end_ns)
    {
      Tally tally = { self, thread };
      double merged_ns;
      double kept = get_kept_waiting (self, &self->lanes[thread], since, &merged_ns);

      stk_lanes_trace_causes (self->lanes, thread, since, add_share, &tally);
      moment.run_ns = tally.run_ns;
      moment.sleep_ns = tally.sleep_ns - MIN (tally.sleep_ns, merged_ns * (1 - kept));
    }
  g_array_append_val (moments, moment);
}

static void
add_slices (Replay *self, StkThreadId thread, gint64 *time_ns, gint64 to_ns)
{
  gint64 slice_ns = MAX (self->lanes[self->last_thread].end_ns / MAX_SLICES, 1000000);

  while (*time_ns < to_ns)
    {
      *time_ns = to_ns - *time_ns < 2 * slice_ns || self->moments[thread]->len > 1000000
                     ? to_ns
                     : *time_ns + slice_ns;
      add_moment (self, thread, *time_ns, NULL);
    }
}

static const StkLaneWait *
get_gap (const StkLane *lane, guint index)
{
  return stk_lane_get_wait (lane, g_array_index (lane->gaps, StkGap, index).wait);
}

/* It timed out, or a helper's poll ended for input that another thread took. */
static gboolean
is_in_vain (const StkLaneWait *wait, gboolean is_helper)
{
  return (wait->flags & STK_WAKEUP_TIMED_OUT)
         || (is_helper && wait->state == STK_STATE_POLL && wait->waker == 0
             && !stk_lane_wait_is_for_reply (wait) && !stk_lane_wait_is_for_request (wait));
}

/* A heartbeat times out until it is woken, so that is all one wait. Returns where the series that
 * starts at @first ends.
 */
static guint
skip_timeouts (const StkLane *lane, guint first, gboolean is_helper)
{
  guint index = first;

  while (index + 1 < lane->gaps->len
         && (get_gap (lane, index)->state == STK_STATE_LOCK
             || get_gap (lane, index)->state == STK_STATE_OTHER_WAIT
             || (is_in_vain (get_gap (lane, index), is_helper)
                 && get_gap (lane, index)->stack == get_gap (lane, first)->stack)))
    index++;
  return index;
}

static void
list_moments (Replay *self, StkThreadId thread)
{
  const StkLane *lane = &self->lanes[thread];
  gint64 end_ns = MIN (lane->end_ns, self->lanes[self->last_thread].end_ns);
  gint64 time_ns = lane->start_ns;
  gboolean is_helper =
      stk_first_threads_get (self->profile)[self->profile->threads[thread].process] != thread;

  self->moments[thread] = g_array_new (FALSE, FALSE, sizeof (Moment));
  add_moment (self, thread, time_ns, NULL);
  for (guint i = 0, series_end = 0; i < lane->gaps->len; i++)
    {
      const StkLaneWait *wait = get_gap (lane, i);
      gint64 start_ns = wait->start_ns;

      if (is_in_vain (wait, is_helper) && i >= series_end)
        {
          const StkLaneWait *last = get_gap (lane, series_end = skip_timeouts (lane, i, is_helper));

          if (last->waker != 0 && last->stack == wait->stack && last->end_ns <= end_ns)
            wait = get_gap (lane, i = series_end);
        }
      if (wait->waker == 0 || start_ns < time_ns || wait->end_ns > end_ns)
        continue;
      add_slices (self, thread, &time_ns, start_ns);
      add_moment (self, thread, time_ns = wait->end_ns, wait);
    }
  add_slices (self, thread, &time_ns, end_ns);
}

static double
get_length (const Moment *moment, double slowdown)
{
  return moment->run_ns * slowdown + moment->sleep_ns;
}

static Point
locate (const Replay *self, StkThreadId thread, gint64 time_ns)
{
  GArray *array = self->moments[thread];
  guint n_before = stk_rows_count_before (array, 0, time_ns);
  const Moment *last = &g_array_index (array, Moment, MAX (n_before, 1) - 1);

  if (n_before == 0 || n_before == array->len || last[1].wait != NULL)
    return (Point){ last };
  return (Point){ last, stk_fraction (time_ns - last->time_ns, last[1].time_ns - last->time_ns) };
}

static void
link_moments (const Replay *self, StkThreadId thread)
{
  Moment *moments = (Moment *) self->moments[thread]->data;
  StkThreadId creator = self->lanes[thread].creator != 0
                            ? self->lanes[thread].creator
                            : stk_thread_infer_creator (self->profile, thread, 0);

  if (creator != 0)
    moments->cause = locate (self, creator, moments->time_ns);
  for (Moment *moment = moments; moment < moments + self->moments[thread]->len; moment++)
    {
      const StkLaneWait *wait = moment->wait;

      if (!moment->needs_waker)
        continue;
      moment->cause = locate (self, wait->waker, wait->woke_ns);
      /* A convoy keeps its order. Another holder is met by chance, and costs only what it did
       * meanwhile. */
      if (wait->state == STK_STATE_LOCK && !self->is_queued[wait->waker])
        moment->since = locate (self, wait->waker, wait->start_ns);
    }
}

/* When the replay gets to @point. The moments until then are placed. */
static double
translate (Point point, double slowdown)
{
  return point.last->new_ns
         + (point.part != 0 ? get_length (&point.last[1], slowdown) * point.part : 0);
}

static void
place (const Replay *self, Moment *moment, double slowdown)
{
  if (moment == (Moment *) self->moments[moment->thread]->data)
    {
      moment->new_ns = moment->cause.last != NULL ? translate (moment->cause, slowdown)
                                                  : (double) moment->time_ns;
      return;
    }

  moment->new_length_ns = get_length (moment, slowdown);
  moment->new_ns = moment[-1].new_ns + moment->new_length_ns;
  if (moment->since.last != NULL)
    moment->new_ns +=
        MAX (translate (moment->cause, slowdown) - translate (moment->since, slowdown), 0);
  else if (moment->cause.last != NULL)
    moment->new_ns = MAX (moment->new_ns, translate (moment->cause, slowdown));
}

/* A thread that ran until it was dismissed would also stop sooner, but keeps its part of a CPU. */
static double
stretch_for_cpus (const Replay *self, double end_ns, double slowdown)
{
  double bin_ns = end_ns / N_BINS;
  double demand_ns[N_BINS] = { 0 };
  double total_ns = 0;

  for (guint i = 0; i < self->order->len && bin_ns > 0; i++)
    {
      const Moment *moment = self->order->pdata[i];
      double start = (moment->new_ns - moment->new_length_ns) / bin_ns;
      double length = moment->new_length_ns / bin_ns;

      for (int bin = (int) CLAMP (start, 0, N_BINS);
           length > 0 && bin < MIN (start + length, N_BINS); bin++)
        demand_ns[bin] +=
            moment->run_ns * slowdown * (MIN (start + length, bin + 1) - MAX (start, bin)) / length;
    }
  for (int bin = 0; bin < N_BINS; bin++)
    total_ns += MAX (bin_ns, demand_ns[bin] / self->n_cpus);
  return total_ns;
}

/* The length of the run, if all running took @slowdown times as long. */
static double
play (const Replay *self, double slowdown)
{
  GArray *last = self->moments[self->last_thread];

  for (guint i = 0; i < self->order->len; i++)
    ((Moment *) self->order->pdata[i])->new_ns = 0;
  for (guint i = 0; i < self->order->len; i++)
    place (self, self->order->pdata[i], slowdown);
  return stretch_for_cpus (self, g_array_index (last, Moment, last->len - 1).new_ns, slowdown);
}

static int
compare_moments (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE ((*(Moment *const *) a)->time_ns, (*(Moment *const *) b)->time_ns);
}

/* A thread that goes by a timer of its own keeps no place in a queue, and would tie others to that.
 */
static gboolean
is_queued (const StkLane *lane)
{
  double wait_ns = 0;
  double slept_ns = 0;

  for (guint i = 0; i < lane->waits->len; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);

      if (wait->state == STK_STATE_LOCK)
        wait_ns += (double) wait->wait_ns;
      else if (wait->state == STK_STATE_SLEEP || (wait->flags & STK_WAKEUP_TIMED_OUT))
        slept_ns += (double) wait->wait_ns;
    }
  return wait_ns > MIN_QUEUED_SHARE * (double) (lane->end_ns - lane->start_ns)
         && 2 * wait_ns > slept_ns;
}

static Replay
prepare (const StkProfile *profile, StkThreadId last_thread, const guint8 *removed)
{
  Replay self = {
    profile,
    stk_lanes_get (profile),
    removed,
    last_thread,
    stk_profile_get_usable_cpus (profile),
    g_new0 (double, profile->n_threads),
    g_new0 (guint8, profile->n_threads),
    g_new0 (GArray *, profile->n_threads),
    g_ptr_array_new (),
  };

  find_served_work (&self);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      self.is_queued[id] = is_queued (&self.lanes[id]);
      list_moments (&self, id);
      for (guint i = 0; i < self.moments[id]->len; i++)
        g_ptr_array_add (self.order, &g_array_index (self.moments[id], Moment, i));
    }
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    link_moments (&self, id);
  g_ptr_array_sort (self.order, compare_moments);
  return self;
}

static void
clear_replay (Replay *self)
{
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    g_array_unref (self->moments[id]);
  g_free (self->moments);
  g_free (self->kept);
  g_free (self->is_queued);
  g_ptr_array_unref (self->order);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Replay, clear_replay)

/* The replay of the run as it was. */
typedef struct
{
  StkThreadId last_thread;
  double slowdown;
  double length_ns;
} Baseline;

/* The slowdown at which the replay takes @goal_ns. Its length grows almost in a straight line. */
static Baseline
fit_slowdown (const Replay *replay, Baseline low, double goal_ns)
{
  Baseline high = { low.last_thread, MAX_SLOWDOWN, play (replay, MAX_SLOWDOWN) };
  Baseline guess = high;

  for (int i = 0; i < MAX_FITS && high.length_ns > goal_ns
                  && fabs (guess.length_ns - goal_ns) > FIT_TOLERANCE * goal_ns;
       i++)
    {
      double part = (goal_ns - low.length_ns) / (high.length_ns - low.length_ns);

      /* Where the line has a bend, only halving makes progress. */
      guess.slowdown = i < 2 || i % 2 == 1 ? low.slowdown + part * (high.slowdown - low.slowdown)
                                           : sqrt (low.slowdown * high.slowdown);
      guess.length_ns = play (replay, guess.slowdown);
      *(guess.length_ns < goal_ns ? &low : &high) = guess;
    }
  return guess;
}

/* Other programs take CPUs too, and waking takes time. Running is slowed until that is made up. */
static gpointer
compute_baseline (const StkProfile *profile)
{
  const StkScope all = { STK_TIME_MIN, STK_TIME_MAX, G_MAXUINT32 };
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (profile, &all);
  g_auto (Replay) replay = prepare (profile, path->last_thread, NULL);
  double real_ns = (double) path->lanes[path->last_thread].end_ns;
  Baseline self = { path->last_thread, 1, play (&replay, 1) };

  /* A run that mostly sleeps says little about the speed of its running. */
  if (self.length_ns < 0.95 * real_ns)
    self = fit_slowdown (&replay, self, 0.98 * real_ns);
  return g_memdup2 (&self, sizeof self);
}

typedef struct
{
  const Replay *replay;
  gint64 sum_ns;
} Roaming;

static void
add_roaming (const StkShare *share, gpointer data)
{
  Roaming *self = data;

  if (!share->is_passed_on && share->piece != NULL && is_removed (self->replay, share->piece->stack)
      && stk_thread_runs_goroutines (self->replay->profile, share->thread))
    self->sum_ns += share->value_ns;
}

/* The replay cannot follow a goroutine from thread to thread, and keeps the rests in between as
 * they were. So there, all that the removed stacks have of the critical path counts.
 */
static gint64
sum_roaming (const Replay *self)
{
  const StkScope all = { STK_TIME_MIN, STK_TIME_MAX, G_MAXUINT32 };
  g_autoptr (StkCriticalPath) path = NULL;
  Roaming roaming = { self };

  for (StkThreadId id = 1; id < self->profile->n_threads && path == NULL; id++)
    if (stk_thread_runs_goroutines (self->profile, id))
      path = stk_critical_path_new (self->profile, &all);
  if (path != NULL)
    stk_critical_path_share_out (path, add_roaming, &roaming);
  return roaming.sum_ns;
}

gboolean
stk_gain_goes_with (const StkMetric *metric, const StkSelection *selection)
{
  g_return_val_if_fail (metric != NULL && selection != NULL, FALSE);

  return g_str_equal (metric->name, STK_METRIC_CRITICAL) && metric->source != NULL
         && !stk_selection_has_range (selection) && selection->threads == NULL;
}

gint64
stk_gain_estimate_for_stacks (const StkProfile *profile, const guint8 *stacks)
{
  static const StkDerivation derivation = { compute_baseline, g_free };

  g_return_val_if_fail (profile != NULL && stacks != NULL, 0);

  const Baseline *baseline = stk_profile_derive (profile, &derivation);
  g_auto (Replay) replay = prepare (profile, baseline->last_thread, stacks);
  double part =
      baseline->length_ns > 0 ? 1 - play (&replay, baseline->slowdown) / baseline->length_ns : 0;
  gint64 gain_ns =
      stk_round (CLAMP (part, 0, 1) * (double) replay.lanes[baseline->last_thread].end_ns);
  gint64 roaming_ns = sum_roaming (&replay);

  return MAX (gain_ns, roaming_ns);
}

gint64
stk_gain_estimate (const StkProfile *profile, StkFunctionId function)
{
  g_autofree guint8 *stacks = NULL;

  g_return_val_if_fail (profile != NULL && function < profile->n_functions, 0);

  stacks = g_new0 (guint8, profile->n_stacks);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      stacks[stack] = stacks[profile->stacks[stack].parent];
      for (StkLocationId at = profile->frames[profile->stacks[stack].frame].location; at != 0;
           at = profile->locations[at].inlined_into)
        stacks[stack] |= profile->locations[at].function == function;
    }
  return stk_gain_estimate_for_stacks (profile, stacks);
}
