#include "analysis/waits/schedule.h"

#include "analysis/waits/back-pressure.h"
#include "analysis/waits/delegation.h"
#include "analysis/waits/inference.h"
#include "analysis/waits/overlaps.h"
#include "analysis/waits/round-trips.h"

/* Beyond this many, a piece stands for several CPU samples. */
#define MAX_SAMPLES 1000000
/* No real profile lasts so long, and sums of such times stay in range. */
#define MAX_TIME_NS (G_GINT64_CONSTANT (1) << 55)

/* How near to a join a thread must end to count as dismissed, as a part of its time alone. One that
 * mostly sleeps takes longer to notice.
 */
#define DISMISSAL_SHARE 0.03
#define SLEEPERS_DISMISSAL_SHARE 0.15
/* Joins this close follow one flag that stopped all their threads. */
#define MAX_JOIN_GAP_NS 5000000

typedef struct
{
  StkLane *lanes;
  guint32 n_lanes;
} Schedule;

static gint64
clip (const StkProfile *profile, gint64 time_ns)
{
  return MAX (MIN (time_ns, MIN (profile->info.duration_ns, MAX_TIME_NS)), 0);
}

void
stk_scope_get_span (const StkScope *scope,
                    const StkProfile *profile,
                    gint64 *from_ns,
                    gint64 *to_ns)
{
  *from_ns = clip (profile, scope->from_ns);
  *to_ns = MAX (clip (profile, scope->to_ns), *from_ns);
}

/* For rows that start with their time. */
static int
compare_starts (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (*(const gint64 *) a, *(const gint64 *) b);
}

/* Most are in order already, and sorting would copy them. */
static void
sort_by_start (GArray *rows)
{
  gsize size = g_array_get_element_size (rows);

  for (gsize i = 1; i < rows->len; i++)
    if (compare_starts (rows->data + (i - 1) * size, rows->data + i * size) > 0)
      {
        g_array_sort (rows, compare_starts);
        return;
      }
}

static GArray *
new_array (gsize element_size)
{
  return g_array_new (FALSE, FALSE, element_size);
}

/* A write that may not have slept goes to @writes, which is made when it is first needed. */
static void
add_wakeup (const StkProfile *profile, StkLane *lane, GArray **writes, const StkWakeup *row)
{
  StkLaneWait wait = {
    .start_ns = clip (profile, row->time_ns),
    .end_ns = clip (profile, stk_add (row->time_ns, row->span_ns)),
    .count = row->count,
    .stack = row->stack,
    .waker_stack = row->waker_stack,
    .waker = row->waker != row->thread ? row->waker : 0,
    .on = row->on,
    .flags = row->flags,
    .subject_flags = row->flags & STK_WAKEUP_OUTPUT ? STK_SUBJECT_OUTPUT : 0,
    .state = row->state,
  };

  if (row->flags & STK_WAKEUP_TERMINATION)
    {
      lane->is_terminated = TRUE;
      return;
    }
  if (row->flags & STK_WAKEUP_START)
    {
      lane->creator = wait.waker;
      lane->creator_stack = row->waker_stack;
      return;
    }
  wait.wait_ns = wait.end_ns - wait.start_ns;
  if (!stk_lane_wait_is_single (&wait))
    wait.wait_ns = MIN (wait.wait_ns, row->wait_ns);
  wait.woke_ns = clip (profile, stk_subtract (wait.end_ns, row->lead_ns));
  if ((wait.flags & STK_WAKEUP_END) && wait.waker != 0)
    wait.woke_ns = MIN (wait.woke_ns, clip (profile, profile->threads[wait.waker].end_ns));
  if ((row->flags & STK_WAKEUP_OUTPUT) && row->state == STK_STATE_PIPE)
    {
      if (*writes == NULL)
        *writes = new_array (sizeof wait);
      g_array_append_val (*writes, wait);
      return;
    }
  /* Without perf, a thread's end is known only roughly. */
  lane->end_ns = MAX (lane->end_ns, wait.end_ns);
  g_array_append_val (lane->waits, wait);
}

static StkLaneWait
wait_from_sample (const StkProfile *profile, const StkSample *row)
{
  StkLaneWait wait = {
    .start_ns = clip (profile, row->time_ns),
    .end_ns = clip (profile, stk_add (row->time_ns, MAX (row->span_ns, row->weight_ns))),
    .count = 1,
    .stack = row->stack,
    .state = row->state,
    .is_only_sampled = TRUE,
  };

  wait.woke_ns = wait.end_ns;
  wait.wait_ns = MIN (row->weight_ns, wait.end_ns - wait.start_ns);
  if (wait.wait_ns < (wait.end_ns - wait.start_ns) / 10 * 9)
    wait.flags = STK_WAKEUP_MERGED;
  return wait;
}

/* One that only stands for the time since the one before. */
static gboolean
is_tick (const StkSample *row)
{
  return row->state == STK_STATE_RUNNING
         && (row->span_ns == 0 || (row->count == 1 && row->span_ns <= row->weight_ns));
}

/* The ticks of a thread that its next piece also stands for. */
typedef struct
{
  gint64 weight_ns;
  guint count;
} Carried;

/* Puts waiting samples in @sleeps, and the others in the lanes' pieces. */
static void
sort_out_samples (const StkProfile *profile, StkLane *lanes, GArray **sleeps)
{
  guint stride = 1 + profile->n_samples / MAX_SAMPLES;
  g_autofree Carried *carried = g_new0 (Carried, profile->n_threads);

  for (const StkSample *row = profile->samples; row < profile->samples + profile->n_samples; row++)
    if (row->state > STK_STATE_PREEMPTED)
      {
        StkLaneWait wait = wait_from_sample (profile, row);

        if (sleeps[row->thread] == NULL)
          sleeps[row->thread] = new_array (sizeof wait);
        if (wait.wait_ns > 0)
          g_array_append_val (sleeps[row->thread], wait);
      }
    else if (is_tick (row) && ++carried[row->thread].count < stride)
      stk_accumulate (&carried[row->thread].weight_ns, row->weight_ns);
    else
      {
        gint64 carried_ns = is_tick (row) ? carried[row->thread].weight_ns : 0;
        StkPiece piece = { clip (profile,
                                 stk_subtract (row->time_ns, row->span_ns != 0 ? carried_ns : 0)),
                           clip (profile, stk_add (row->time_ns, row->span_ns)),
                           clip (profile, stk_add (row->weight_ns, carried_ns)),
                           .stack = row->stack,
                           .state = row->state,
                           .wait = -1 };

        if (is_tick (row))
          carried[row->thread] = (Carried){ 0 };
        g_array_append_val (lanes[row->thread].pieces, piece);
      }
}

static void
add_subjects (const StkProfile *profile, GArray **sleeps)
{
  for (guint32 i = 0; i < profile->n_subjects; i++)
    {
      const StkWaitSubject *row = &profile->subjects[i];
      GArray *own = sleeps[row->thread];
      guint index = own != NULL ? stk_rows_count_before (own, 0, row->time_ns) : 0;

      for (; own != NULL && index < own->len; index++)
        {
          StkLaneWait *sleep = &g_array_index (own, StkLaneWait, index);

          if (sleep->start_ns != row->time_ns)
            break;
          if (sleep->end_ns - sleep->start_ns != row->span_ns)
            continue;
          sleep->on = row->on;
          sleep->peer = row->peer != row->thread ? row->peer : 0;
          sleep->subject_flags = row->flags;
        }
    }
}

/* A long sleep is written in pieces. */
static void
join_pieces (GArray *sleeps)
{
  StkLaneWait *rows = (StkLaneWait *) sleeps->data;
  StkLaneWait *last = NULL;
  guint n_kept = 0;

  for (guint i = 0; i < sleeps->len; i++)
    if (last != NULL && stk_lane_wait_is_single (&rows[i]) && rows[i].start_ns == last->end_ns
        && rows[i].stack == last->stack && rows[i].state == last->state
        && rows[i].waker == last->waker && rows[i].peer == last->peer && rows[i].on == last->on)
      {
        last->end_ns = last->woke_ns = rows[i].end_ns;
        last->wait_ns += rows[i].wait_ns;
      }
    else
      {
        rows[n_kept] = rows[i];
        last = stk_lane_wait_is_single (&rows[i]) ? &rows[n_kept] : last;
        n_kept++;
      }
  g_array_set_size (sleeps, n_kept);
}

/* States that a probe from outside and a wrapper may give for the same wait. */
static StkThreadState
get_family (StkThreadState state)
{
  switch (state)
    {
    case STK_STATE_LOCK:
    case STK_STATE_JOIN:
      return STK_STATE_CONDITION;
    case STK_STATE_POLL:
      return STK_STATE_PIPE;
    default:
      return state;
    }
}

/* Takes out of @sleep what the lane's wake-ups tell of, and gives those its subject. @first is the
 * first of them that may reach it.
 */
static void
subtract_wakeups (StkLane *lane, guint first, guint n_seen, StkLaneWait *sleep)
{
  gboolean is_single = stk_lane_wait_is_single (sleep);
  gint64 covered_ns = 0;
  gint64 latest_ns = sleep->start_ns;

  for (guint i = first; i < n_seen && stk_lane_get_wait (lane, i)->start_ns < sleep->end_ns; i++)
    {
      StkLaneWait *seen = &g_array_index (lane->waits, StkLaneWait, i);
      gint64 common_ns = MIN (seen->end_ns, sleep->end_ns) - MAX (seen->start_ns, sleep->start_ns);
      gboolean is_alike = get_family (seen->state) == get_family (sleep->state);

      if (common_ns <= 0 || (!is_alike && sleep->state != STK_STATE_OTHER_WAIT))
        continue;
      covered_ns += stk_share_before (seen->wait_ns, 0, seen->end_ns - seen->start_ns, common_ns);
      covered_ns = MIN (covered_ns, MAX_TIME_NS);
      latest_ns = MAX (latest_ns, seen->end_ns);
      if (seen->state == sleep->state && sleep->on != 0
          && !(sleep->subject_flags & STK_SUBJECT_SIBLING)
          && (is_single ? common_ns > MIN (seen->wait_ns, sleep->wait_ns) / 2 : seen->on == 0))
        {
          seen->on = seen->on != 0 ? seen->on : sleep->on;
          seen->peer = sleep->peer;
          seen->subject_flags = sleep->subject_flags;
        }
    }

  if (covered_ns >= sleep->wait_ns / 2)
    sleep->wait_ns = 0;
  else if (is_single && latest_ns - sleep->start_ns < sleep->wait_ns / 2)
    {
      sleep->wait_ns -= latest_ns - sleep->start_ns;
      sleep->start_ns = latest_ns;
    }
}

/* Probes miss a brief wait for a lock between two sleeps, and take those for one. */
static void
add_around_wakeups (StkLane *lane, guint first, guint n_seen, StkLaneWait sleep)
{
  for (guint i = first; i < n_seen && stk_lane_wait_is_single (&sleep); i++)
    {
      StkLaneWait seen = *stk_lane_get_wait (lane, i);
      StkLaneWait before = sleep;

      if (seen.start_ns >= sleep.end_ns)
        break;
      if (!stk_lane_wait_is_single (&seen) || seen.end_ns <= sleep.start_ns)
        continue;
      before.end_ns = before.woke_ns = seen.start_ns;
      before.wait_ns = before.end_ns - before.start_ns;
      if (before.wait_ns > 0)
        g_array_append_val (lane->waits, before);
      sleep.start_ns = seen.end_ns;
      sleep.wait_ns = sleep.end_ns - sleep.start_ns;
    }
  if (sleep.wait_ns > 0)
    g_array_append_val (lane->waits, sleep);
}

static void
add_unseen_sleeps (StkLane *lane, GArray *sleeps)
{
  guint n_seen = lane->waits->len;
  guint first = 0;

  join_pieces (sleeps);
  for (guint i = 0; i < sleeps->len; i++)
    {
      StkLaneWait *sleep = &g_array_index (sleeps, StkLaneWait, i);

      while (first < n_seen && stk_lane_get_wait (lane, first)->end_ns <= sleep->start_ns)
        first++;
      subtract_wakeups (lane, first, n_seen, sleep);
      if (sleep->wait_ns > 0)
        add_around_wakeups (lane, first, n_seen, *sleep);
    }
  sort_by_start (lane->waits);
}

/* Only some waits are probed. The others are on what those at the same stack around them were. */
static void
spread_subjects (StkLane *lane)
{
  g_autoptr (GHashTable) by_stack = g_hash_table_new (NULL, NULL);
  guint n_waits = lane->waits->len;

  for (guint i = 0; i < 2 * n_waits; i++)
    {
      StkLaneWait *wait =
          &g_array_index (lane->waits, StkLaneWait, i < n_waits ? i : 2 * n_waits - 1 - i);

      if (wait->on != 0)
        g_hash_table_insert (by_stack, GUINT_TO_POINTER (wait->stack), GUINT_TO_POINTER (wait->on));
      else if (wait->state == STK_STATE_PIPE)
        wait->on =
            GPOINTER_TO_UINT (g_hash_table_lookup (by_stack, GUINT_TO_POINTER (wait->stack)));
    }
}

/* A probe's times are rough, so where single waits overlap, it is the sampled one that yields. */
static void
find_gaps (StkLane *lane)
{
  StkLaneWait *waits = (StkLaneWait *) lane->waits->data;
  StkLaneWait *last = NULL;
  gint64 earlier_ns = 0;

  for (guint i = 0; i < lane->waits->len; i++)
    if (stk_lane_wait_is_single (&waits[i]))
      {
        if (last != NULL && last->end_ns > waits[i].start_ns && last->is_only_sampled)
          last->end_ns = MAX (waits[i].start_ns, last->start_ns);
        else if (last != NULL && last->end_ns > waits[i].start_ns)
          waits[i].start_ns = last->end_ns;
        waits[i].end_ns = MAX (waits[i].end_ns, waits[i].start_ns);
        last = &waits[i];
      }
  sort_by_start (lane->waits);

  for (guint i = 0; i < lane->waits->len; i++)
    if (stk_lane_wait_is_single (&waits[i]))
      {
        StkGap gap = { waits[i].start_ns, waits[i].end_ns, earlier_ns, i };

        waits[i].wait_ns = gap.end_ns - gap.start_ns;
        waits[i].woke_ns = MIN (waits[i].woke_ns, gap.end_ns);
        earlier_ns += waits[i].wait_ns;
        g_array_append_val (lane->gaps, gap);
      }
}

static void
find_runs_of_joins (StkLane *lane)
{
  const StkLaneWait *last = NULL;

  for (guint i = 0; i < lane->waits->len; i++)
    {
      StkLaneWait *wait = &g_array_index (lane->waits, StkLaneWait, i);

      wait->joining_since_ns = wait->start_ns;
      if (wait->state != STK_STATE_JOIN)
        continue;
      /* After a long join it is the end of that work that stops the others. */
      if (last != NULL && wait->start_ns - last->end_ns < MAX_JOIN_GAP_NS
          && last->wait_ns < SLEEPERS_DISMISSAL_SHARE * (double) (last->end_ns - lane->start_ns))
        wait->joining_since_ns = last->joining_since_ns;
      last = wait;
    }
}

static void
add_piece (StkLane *lane, StkPiece piece)
{
  if (piece.weight_ns > 0)
    g_array_append_val (lane->pieces, piece);
}

static void
finish_pieces (StkLane *lane)
{
  for (guint i = 0; i < lane->waits->len; i++)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);
      gint64 woke_ns = stk_lane_wait_is_single (wait) && wait->waker != 0
                           ? MAX (wait->woke_ns, wait->start_ns)
                           : wait->end_ns;

      add_piece (lane,
                 (StkPiece){ wait->start_ns, woke_ns, wait->wait_ns - (wait->end_ns - woke_ns),
                             wait->stack, wait->waker, wait->state, (gint32) i });
      add_piece (lane, (StkPiece){ woke_ns, wait->end_ns, wait->end_ns - woke_ns, wait->stack, 0,
                                   STK_STATE_PREEMPTED, (gint32) i });
    }

  sort_by_start (lane->pieces);
  stk_lane_index_pieces (lane);
}

static gpointer
compute_schedule (const StkProfile *profile)
{
  g_autofree GArray **sleeps = g_new0 (GArray *, profile->n_threads);
  g_autofree GArray **writes = g_new0 (GArray *, profile->n_threads);
  StkLane *lanes = g_new0 (StkLane, profile->n_threads);

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      gint64 start_ns = clip (profile, profile->threads[id].start_ns);

      lanes[id] =
          (StkLane){ start_ns, MAX (clip (profile, profile->threads[id].end_ns), start_ns),
                     .waits = new_array (sizeof (StkLaneWait)), .gaps = new_array (sizeof (StkGap)),
                     .pieces = new_array (sizeof (StkPiece)) };
    }
  for (const StkWakeup *row = profile->wakeups; row < profile->wakeups + profile->n_wakeups; row++)
    add_wakeup (profile, &lanes[row->thread], &writes[row->thread], row);
  sort_out_samples (profile, lanes, sleeps);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    if (sleeps[id] != NULL)
      sort_by_start (sleeps[id]);
  add_subjects (profile, sleeps);

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      g_autoptr (GArray) own = sleeps[id];
      g_autoptr (GArray) own_writes = writes[id];

      if (own != NULL && own_writes != NULL)
        {
          sort_by_start (own_writes);
          stk_lane_add_writes (&lanes[id], own_writes, own);
        }
      sort_by_start (lanes[id].pieces);
      sort_by_start (lanes[id].waits);
      if (own != NULL)
        add_unseen_sleeps (&lanes[id], own);
      spread_subjects (&lanes[id]);
      find_gaps (&lanes[id]);
      find_runs_of_joins (&lanes[id]);
    }
  stk_lanes_infer_wakers (lanes, profile);
  stk_lanes_find_round_trips (lanes, profile->n_threads);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    finish_pieces (&lanes[id]);
  stk_lanes_find_clients (lanes, profile);
  return g_memdup2 (&(Schedule){ lanes, profile->n_threads }, sizeof (Schedule));
}

static void
free_schedule (gpointer data)
{
  Schedule *self = data;

  for (guint32 i = 0; i < self->n_lanes; i++)
    {
      g_array_unref (self->lanes[i].waits);
      g_array_unref (self->lanes[i].gaps);
      g_array_unref (self->lanes[i].pieces);
    }
  g_free (self->lanes);
  g_free (self);
}

const StkLane *
stk_lanes_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_schedule, free_schedule };

  g_return_val_if_fail (profile != NULL, NULL);

  return ((const Schedule *) stk_profile_derive (profile, &derivation))->lanes;
}

gboolean
stk_lanes_is_dismissal (const StkLane *lanes, const StkLaneWait *wait)
{
  const StkLane *ended = &lanes[wait->waker];
  double distance_ns = (double) MAX (wait->woke_ns - wait->start_ns,
                                     MAX (wait->joining_since_ns - wait->woke_ns, 0));
  gint64 alone_since_ns = ended->start_ns;
  double slept_ns = 0;
  double run_ns = 0;
  double alone_ns;

  if (!(wait->flags & STK_WAKEUP_END) || !stk_lane_wait_is_single (wait))
    return FALSE;
  /* A parent that has heard of a child's end reaps it at once. */
  if (wait->state != STK_STATE_JOIN && wait->woke_ns <= wait->start_ns)
    return FALSE;

  /* Taking a lock doesn't tie a thread to others' progress. */
  for (guint i = ended->waits->len; i-- > 0;)
    {
      const StkLaneWait *own = stk_lane_get_wait (ended, i);

      if (own->waker != 0 && own->state != STK_STATE_LOCK)
        {
          alone_since_ns = own->end_ns;
          break;
        }
      slept_ns += own->waker == 0 && own->state != STK_STATE_DISK ? (double) own->wait_ns : 0;
    }
  /* The time that it had no CPU says nothing of its ways. */
  for (guint i = stk_rows_count_before (ended->pieces, 0, alone_since_ns);
       slept_ns > 0 && i < ended->pieces->len; i++)
    if (g_array_index (ended->pieces, StkPiece, i).state < STK_STATE_PREEMPTED)
      run_ns += (double) g_array_index (ended->pieces, StkPiece, i).weight_ns;
  alone_ns = (double) (ended->end_ns - alone_since_ns);
  return distance_ns <= alone_ns
                            * (slept_ns > MAX (4 * run_ns, alone_ns / 2) ? SLEEPERS_DISMISSAL_SHARE
                                                                         : DISMISSAL_SHARE);
}
