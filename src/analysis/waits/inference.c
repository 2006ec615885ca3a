#include "analysis/waits/inference.h"

#include "analysis/query/runtime-work.h"
#include "analysis/waits/overlaps.h"
#include "profile/goroutines.h"

/* Without perf, a process's end is known only this well. */
#define END_TOLERANCE_NS 6000000
/* A wait for events that ends so soon after a child did is taken to have been for that. */
#define COINCIDENCE_NS 1000000
#define MIN_LIFE_IN_NAPS 8
#define MAX_CHILDREN_SEARCHED 64
#define MAX_WAITS_IN_PAUSE 8
#define MIN_PERIOD_IN_PAUSES 20

/* A thread that did this much of its process's work just before a wait ended is taken to have ended
 * it.
 */
#define MIN_SOLE_SHARE 0.7
#define MIN_BUSY_SHARE 0.2 /* of the time, which a thread that mostly naps lacks */
#define RECENT_NS 10000000
#define MAX_SIBLINGS 256
#define MAX_SIBLING_SEARCHES 4000000

typedef struct
{
  StkProcessId parent;
  StkThreadId thread;
  gint64 end_ns;
} Child;

static gpointer
compute_first_threads (const StkProfile *profile)
{
  StkThreadId *first = g_new0 (StkThreadId, profile->n_processes);

  for (StkThreadId id = profile->n_threads; id-- > 1;)
    if (profile->threads[id].process != 0)
      first[profile->threads[id].process] = id;
  return first;
}

const StkThreadId *
stk_first_threads_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_first_threads, g_free };

  return stk_profile_derive (profile, &derivation);
}

static gpointer
compute_goroutine_owners (const StkProfile *profile)
{
  guint8 *has_goroutines = g_new0 (guint8, profile->n_processes);

  for (StkThreadId id = 1; id < profile->n_threads; id++)
    has_goroutines[profile->threads[id].process] |=
        profile->threads[id].tid >= STK_MAIN_GOROUTINE_TID;
  return has_goroutines;
}

gboolean
stk_thread_runs_goroutines (const StkProfile *profile, StkThreadId thread)
{
  static const StkDerivation derivation = { compute_goroutine_owners, g_free };
  const guint8 *has_goroutines = stk_profile_derive (profile, &derivation);

  return has_goroutines[profile->threads[thread].process]
         && profile->threads[thread].tid < STK_MAIN_GOROUTINE_TID;
}

StkThreadId
stk_thread_infer_creator (const StkProfile *profile, StkThreadId thread, StkThreadId waiter)
{
  const StkThreadId *first = stk_first_threads_get (profile);
  StkProcessId process = profile->threads[thread].process;

  if (first[process] == thread)
    process = profile->processes[process].parent;
  if (waiter != 0 && waiter != thread && profile->threads[waiter].process == process
      && profile->threads[waiter].start_ns < profile->threads[thread].start_ns)
    return waiter;
  return first[process];
}

static int
compare_children (gconstpointer a, gconstpointer b)
{
  const Child *x = a;
  const Child *y = b;

  return x->parent != y->parent ? STK_COMPARE (x->parent, y->parent)
                                : STK_COMPARE (x->end_ns, y->end_ns);
}

static GArray *
list_children (const StkLane *lanes, const StkProfile *profile)
{
  const StkThreadId *first = stk_first_threads_get (profile);
  GArray *children = g_array_new (FALSE, FALSE, sizeof (Child));

  for (StkProcessId id = 1; id < profile->n_processes; id++)
    if (profile->processes[id].parent != 0 && first[id] != 0)
      {
        Child child = { profile->processes[id].parent, first[id], lanes[first[id]].end_ns };

        g_array_append_val (children, child);
      }
  g_array_sort (children, compare_children);
  return children;
}

/* The child of @parent that lived during @wait, and whose end is nearest to the wait's, from
 * @before_ns before it to @after_ns after it.
 */
static StkThreadId
find_child (const StkLane *lanes,
            GArray *children,
            StkProcessId parent,
            const StkLaneWait *wait,
            gint64 before_ns,
            gint64 after_ns)
{
  const Child *rows = (const Child *) children->data;
  const Child key = { parent, 0, wait->end_ns };
  gint64 best_ns = G_MAXINT64;
  StkThreadId best = 0;
  guint place = 0;

  for (guint high = children->len; place < high;)
    if (compare_children (&rows[(place + high) / 2], &key) < 0)
      place = (place + high) / 2 + 1;
    else
      high = (place + high) / 2;

  for (guint i = place - MIN (place, 1); i < MIN (place + MAX_CHILDREN_SEARCHED, children->len);
       i++)
    {
      gint64 late_ns = rows[i].end_ns - wait->end_ns;
      /* One that outlived the wait by much comes after any that did not. */
      gint64 cost_ns = late_ns > END_TOLERANCE_NS ? late_ns + wait->wait_ns : ABS (late_ns);

      if (rows[i].parent == parent && late_ns >= -before_ns && late_ns <= after_ns
          && lanes[rows[i].thread].start_ns < wait->end_ns && cost_ns < best_ns)
        {
          best = rows[i].thread;
          best_ns = cost_ns;
        }
    }
  return best;
}

static StkThreadId
find_waker (const StkLane *lanes, GArray *children, StkProcessId process, const StkLaneWait *wait)
{
  /* A descriptor may have been reused by the time that its other end was looked up. */
  if (wait->peer != 0 && lanes[wait->peer].start_ns < wait->end_ns
      && lanes[wait->peer].end_ns > wait->start_ns)
    return wait->peer;
  if (!stk_lane_wait_is_single (wait))
    return 0;
  if (wait->state == STK_STATE_CHILD)
    return find_child (lanes, children, process, wait, wait->wait_ns, G_MAXINT64);
  if (wait->flags & STK_WAKEUP_INTERRUPTED)
    return find_child (lanes, children, process, wait, wait->wait_ns, END_TOLERANCE_NS);
  if (wait->state == STK_STATE_POLL || wait->state == STK_STATE_PIPE
      || (wait->state == STK_STATE_SLEEP && (wait->subject_flags & STK_SUBJECT_OUTSIDE)))
    return find_child (lanes, children, process, wait, MIN (COINCIDENCE_NS, wait->wait_ns),
                       COINCIDENCE_NS);
  return 0;
}

static gboolean
is_nap (const StkLaneWait *wait)
{
  return wait->waker == 0
         && (wait->state == STK_STATE_SLEEP || (wait->flags & STK_WAKEUP_TIMED_OUT));
}

/* A thread that joins another right after a nap in which that ended has been polling for it. */
static void
infer_polling (StkLane *lanes, StkThreadId thread, guint index)
{
  StkLaneWait *waits = (StkLaneWait *) lanes[thread].waits->data;
  const StkLaneWait *join = &waits[index];
  const StkLane *ended = &lanes[join->waker];
  StkStackId stack = waits[index - 1].stack;

  if (!is_nap (&waits[index - 1]) || waits[index - 1].end_ns <= join->woke_ns
      || join->start_ns - join->woke_ns > (ended->end_ns - ended->start_ns) / MIN_LIFE_IN_NAPS)
    return;

  for (guint i = index; i-- > 0 && waits[i].end_ns > ended->start_ns;)
    if (is_nap (&waits[i]) && waits[i].stack == stack && waits[i].start_ns < join->woke_ns)
      {
        waits[i].waker = join->waker;
        waits[i].woke_ns = MIN (waits[i].end_ns, join->woke_ns);
        waits[i].flags |= STK_WAKEUP_INFERRED;
      }
}

/* One that reaps a child right after a wait for events was most likely woken by that child's end.
 */
static void
infer_reaping (const StkLane *lanes, StkLaneWait *before, const StkLaneWait *reaping)
{
  gint64 ended_ns = lanes[reaping->waker].end_ns;

  if (reaping->state != STK_STATE_CHILD || before->state != STK_STATE_POLL || before->waker != 0
      || !stk_lane_wait_is_single (before) || (before->flags & STK_WAKEUP_TIMED_OUT)
      || reaping->start_ns - before->end_ns > COINCIDENCE_NS || ended_ns <= before->start_ns
      || ABS (before->end_ns - ended_ns) > END_TOLERANCE_NS)
    return;
  before->waker = reaping->waker;
  before->woke_ns = MIN (before->end_ns, ended_ns);
  before->flags |= STK_WAKEUP_INFERRED | STK_WAKEUP_END;
}

static double
sum_work (const StkLane *lane, gint64 from_ns, gint64 to_ns)
{
  guint first = stk_rows_count_before (lane->pieces, 0, from_ns);
  double sum_ns = 0;

  for (guint i = first - MIN (first, 1); i < lane->pieces->len; i++)
    {
      const StkPiece *piece = &g_array_index (lane->pieces, StkPiece, i);

      if (piece->start_ns >= to_ns)
        break;
      if (piece->state < STK_STATE_PREEMPTED && piece->end_ns >= from_ns)
        sum_ns += (double) MIN (piece->weight_ns, to_ns - from_ns);
    }

  /* One sample of a thread that mostly naps stands for many of its brief runs. */
  return sum_ns > 0 ? MIN (
             sum_ns, (double) stk_lane_measure_free_time (lane, (StkInterval){ from_ns, to_ns }))
                    : 0;
}

/* Go and OpenMP call the futex by a bare instruction. Where several threads ran, it is left open,
 * as one wrong waker derails a path.
 */
static StkThreadId
find_sole_worker (const StkLane *lanes,
                  const GArray *siblings,
                  StkThreadId waiter,
                  const StkLaneWait *wait)
{
  gint64 from_ns = MAX (wait->start_ns, wait->end_ns - RECENT_NS);
  double total_ns = 0;
  double best_ns = 0;
  StkThreadId best = 0;

  for (guint i = 0; i < siblings->len; i++)
    {
      StkThreadId id = g_array_index (siblings, StkThreadId, i);
      double work_ns = id != waiter ? sum_work (&lanes[id], from_ns, wait->end_ns) : 0;

      total_ns += work_ns;
      best = work_ns > best_ns ? id : best;
      best_ns = MAX (best_ns, work_ns);
    }
  return best_ns >= MAX (MIN_SOLE_SHARE * total_ns,
                         MIN_BUSY_SHARE * (double) (wait->end_ns - from_ns))
             ? best
             : 0;
}

static void
infer_siblings (StkLane *lanes, const GArray *siblings, gint64 *budget)
{
  for (guint i = 0; i < siblings->len && siblings->len <= MAX_SIBLINGS; i++)
    {
      StkThreadId id = g_array_index (siblings, StkThreadId, i);

      for (guint j = 0; j<lanes[id].waits->len && * budget> 0; j++)
        {
          StkLaneWait *wait = &g_array_index (lanes[id].waits, StkLaneWait, j);

          /* As a rule it is the first thread that exits, and cuts the others' waits short. */
          if (!(wait->subject_flags & STK_SUBJECT_SIBLING) || wait->waker != 0
              || (i > 0 && wait->end_ns + END_TOLERANCE_NS > lanes[id].end_ns))
            continue;
          *budget -= siblings->len;
          wait->waker = find_sole_worker (lanes, siblings, id, wait);
          wait->flags |= wait->waker != 0 ? STK_WAKEUP_INFERRED : 0;
        }
    }
}

/* The part of @within that the lane spent waiting for something outside the program. */
static double
sum_outside_waits (const StkLane *lane, const StkStackWork *works, const StkLaneWait *within)
{
  guint first = stk_rows_count_before (lane->waits, 0, within->start_ns);
  double sum_ns = 0;

  for (guint i = first - MIN (first, 1);
       i < lane->waits->len && stk_lane_get_wait (lane, i)->start_ns < within->end_ns; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);

      if ((wait->state == STK_STATE_SLEEP || wait->state == STK_STATE_PIPE
           || wait->state == STK_STATE_DISK || wait->state == STK_STATE_CHILD)
          && !stk_stack_work_is_background (works[wait->stack])
          && !stk_lane_wait_is_for_request (wait))
        sum_ns += (double) CLAMP (MIN (wait->end_ns, within->end_ns)
                                      - MAX (wait->start_ns, within->start_ns),
                                  0, wait->wait_ns);
    }
  return sum_ns;
}

/* A goroutine that still waits when its process ends is most likely a ticker or a connection that
 * nobody needs. But the last wait of a worker may have ended unseen, if the main one joins workers.
 */
static double
weigh_candidate (const StkLane *lane, const StkThread *thread, gint64 end_ns, gboolean has_workers)
{
  if (thread->tid <= STK_MAIN_GOROUTINE_TID)
    return 4;
  if (lane->waits->len > 0
      && stk_lane_get_wait (lane, lane->waits->len - 1)->end_ns + COINCIDENCE_NS / 10 < end_ns)
    return 2;
  return has_workers;
}

static gboolean
joins_workers (const StkProfile *profile, const StkLane *lane)
{
  for (guint i = 0; i < lane->waits->len; i++)
    if (g_str_equal (profile->strings[stk_lane_get_wait (lane, i)->on], "sync.WaitGroup")
        || (stk_lane_get_wait (lane, i)->subject_flags & STK_SUBJECT_OUTPUT))
      return TRUE;
  return FALSE;
}

static StkThreadId
find_goroutine (const StkLane *lanes,
                const StkProfile *profile,
                const GArray *siblings,
                gboolean has_workers,
                const StkLaneWait *wait)
{
  const StkStackWork *works = stk_stack_works_get (profile);
  double length_ns = (double) (wait->end_ns - wait->start_ns);
  double work_ns = 0;
  double best_ns = 0;
  StkThreadId best = 0;

  for (guint i = 0; i < siblings->len; i++)
    {
      StkThreadId id = g_array_index (siblings, StkThreadId, i);
      const StkThread *thread = &profile->threads[id];
      double outside_ns = sum_outside_waits (&lanes[id], works, wait);

      work_ns += sum_work (&lanes[id], wait->start_ns, wait->end_ns);
      if (outside_ns < length_ns / 2)
        continue;
      outside_ns *= weigh_candidate (
          &lanes[id], thread,
          MIN (profile->processes[thread->process].end_ns, profile->info.duration_ns), has_workers);
      best = outside_ns > best_ns ? id : best;
      best_ns = MAX (best_ns, outside_ns);
    }
  return work_ns < length_ns / 2 ? best : 0;
}

/* While nothing runs, Go's threads rest in its scheduler, and it is a goroutine that really waits.
 */
static void
infer_goroutines (StkLane *lanes, const StkProfile *profile, const GArray *siblings, gint64 *budget)
{
  const StkLane *main_goroutine = NULL;
  gboolean has_workers;

  for (guint i = 0; i < siblings->len && siblings->len <= MAX_SIBLINGS; i++)
    if (profile->threads[g_array_index (siblings, StkThreadId, i)].tid == STK_MAIN_GOROUTINE_TID)
      main_goroutine = &lanes[g_array_index (siblings, StkThreadId, i)];
  if (main_goroutine == NULL)
    return;

  has_workers = joins_workers (profile, main_goroutine);
  for (guint i = 0; i < siblings->len; i++)
    {
      StkThreadId id = g_array_index (siblings, StkThreadId, i);

      for (guint j = 0; *budget > 0 && j < lanes[id].waits->len; j++)
        {
          StkLaneWait *wait = &g_array_index (lanes[id].waits, StkLaneWait, j);
          StkThreadId waker;

          if (wait->waker != 0
              || !stk_stack_work_is_background (stk_stack_works_get (profile)[wait->stack]))
            continue;
          *budget -= siblings->len;
          if ((waker = find_goroutine (lanes, profile, siblings, has_workers, wait)) == 0
              || waker == id)
            continue;
          wait->waker = waker;
          wait->flags |= STK_WAKEUP_INFERRED;
          wait->subject_flags |= STK_SUBJECT_SIBLING;
        }
    }
}

static void
infer_in_processes (StkLane *lanes, const StkProfile *profile)
{
  g_autoptr (GPtrArray) processes = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  gint64 budget = MAX_SIBLING_SEARCHES;

  for (StkProcessId id = 0; id < profile->n_processes; id++)
    g_ptr_array_add (processes, g_array_new (FALSE, FALSE, sizeof (StkThreadId)));
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    g_array_append_val (processes->pdata[profile->threads[id].process], id);
  for (StkProcessId id = 1; id < profile->n_processes; id++)
    {
      infer_goroutines (lanes, profile, processes->pdata[id], &budget);
      infer_siblings (lanes, processes->pdata[id], &budget);
    }
}

/* A read that finds data may still take long, and is then put down to the last writer. If that has
 * been asleep since before, the reader only waited for a CPU.
 */
static void
check_recorded_guess (const StkLane *lanes, StkLaneWait *wait)
{
  const StkLane *lane = &lanes[wait->waker];
  guint n_before = stk_rows_count_before (lane->gaps, 0, wait->start_ns);
  const StkLaneWait *rest;

  if (n_before == 0)
    return;
  rest = stk_lane_get_wait (lane, g_array_index (lane->gaps, StkGap, n_before - 1).wait);
  if (!rest->is_only_sampled && rest->woke_ns >= wait->woke_ns)
    wait->woke_ns = wait->start_ns;
}

/* A runtime's thread that wakes by its own clock may stop the others for a moment, as at a JVM's
 * safepoint. They have not been waiting for that clock.
 */
static gboolean
is_periodic_pause (const StkLane *lanes, const StkProfile *profile, const StkLaneWait *wait)
{
  const StkLane *lane = &lanes[wait->waker];
  guint end;

  if (wait->state != STK_STATE_CONDITION || !stk_lane_wait_is_single (wait)
      || !stk_stack_work_is_background (stk_stack_works_get (profile)[wait->waker_stack]))
    return FALSE;

  end = stk_rows_count_before (lane->gaps, 0, wait->woke_ns);
  for (guint i = end; i-- > end - MIN (end, MAX_WAITS_IN_PAUSE);)
    {
      const StkLaneWait *rest =
          stk_lane_get_wait (lane, g_array_index (lane->gaps, StkGap, i).wait);

      if (rest->wait_ns / MIN_PERIOD_IN_PAUSES > wait->wait_ns)
        return stk_lane_wait_is_timer (rest);
    }
  return FALSE;
}

void
stk_lanes_infer_wakers (StkLane *lanes, const StkProfile *profile)
{
  g_autoptr (GArray) children = list_children (lanes, profile);

  infer_in_processes (lanes, profile);
  for (StkThreadId id = 1; id < profile->n_threads; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        StkLaneWait *wait = &g_array_index (lanes[id].waits, StkLaneWait, i);
        StkThreadId waker;

        if (i > 0 && (wait->flags & STK_WAKEUP_END) && wait->waker != 0
            && wait->woke_ns < wait->start_ns)
          infer_polling (lanes, id, i);
        if (i > 0 && wait->waker != 0)
          infer_reaping (lanes, wait - 1, wait);
        if ((wait->flags & (STK_WAKEUP_INFERRED | STK_WAKEUP_MERGED | STK_WAKEUP_END))
                == STK_WAKEUP_INFERRED
            && wait->waker_stack != 0)
          check_recorded_guess (lanes, wait);
        wait->is_pause = wait->waker != 0 && is_periodic_pause (lanes, profile, wait);
        if (wait->is_pause)
          wait->woke_ns = wait->start_ns;
        if (wait->waker != 0 || (wait->flags & STK_WAKEUP_TIMED_OUT))
          continue;
        waker = find_waker (lanes, children, profile->threads[id].process, wait);
        if (waker == 0 || waker == id || lanes[waker].end_ns <= wait->start_ns)
          continue;

        wait->waker = waker;
        wait->woke_ns = MIN (wait->end_ns, lanes[waker].end_ns);
        wait->flags |= STK_WAKEUP_INFERRED;
        if (wait->peer != waker || wait->state == STK_STATE_JOIN || wait->state == STK_STATE_CHILD)
          wait->flags |= STK_WAKEUP_END;
      }
}
