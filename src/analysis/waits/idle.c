#include "analysis/waits/idle.h"

#include "analysis/query/groups.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/runtime-work.h"
#include "analysis/waits/inference.h"
#include "analysis/waits/run-end.h"
#include "analysis/waits/schedule.h"

/* A place where a thread looks for work has at least this part of its waiting, or else its end. */
#define MIN_HOME_SHARE 0.01
#define MAX_HOLDER_WAITS 64

struct _StkIdleWaits
{
  gsize *first; /* by thread: where its waits start in is_idle */
  guint8 *is_idle;
  guint8 *is_turn; /* by stack */
  gboolean trusts_path;
};

/* What is known of a stack. */
typedef struct
{
  /* The same without the runtime's innermost frames, of which a wrapper sees fewer than a probe. */
  StkStackId place;
  guint32 depth; /* in the program's and its libraries' frames */
  guint8 has_own_code;
  guint8 is_overhead;
  guint8 is_background;
  guint8 is_home;     /* of a place, for any thread */
  guint8 is_critical; /* likewise */
  /* Likewise, waiting for a lock whose holder rested, less that whose holder did anything else. */
  double turn_ns;
} StackFacts;

/* A place where one thread waits. */
typedef struct
{
  StkThreadId thread;
  StkStackId place;
  guint32 state;
  guint32 is_overhead;
  guint32 is_background; /* a runtime's thread has nothing of the program's to do */
  guint32 is_idle;
  gint64 count;
  double wait_ns;
  double path_ns;    /* that the critical path lies in */
  double reply_ns;   /* for an answer, or for room to write */
  double request_ns; /* for a client or a user */
  double woken_ns;
  double ended_ns; /* for a thread or a child to end */
} Site;

/* What is known of a thread. */
typedef struct
{
  guint first_site;
  guint end_site;
  gboolean is_task; /* it was started for one piece of work, and ended with it */
  const Site *home; /* the outermost place where it waits for work, or NULL */
} ThreadFacts;

typedef struct
{
  const StkProfile *profile;
  const StkLane *lanes;
  StackFacts *stacks;
  ThreadFacts *threads;
  guint8 *has_own_code; /* by process */
  StkGroups sites;
  StkThreadId last_thread;
} Judge;

static StackFacts *
describe_stacks (const StkProfile *profile)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  const StkStackWork *works = stk_stack_works_get (profile);
  StkFunctionId overhead = stk_function_find (profile, STK_NAME_OVERHEAD, NULL);
  StackFacts *facts = g_new0 (StackFacts, profile->n_stacks);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      StackFacts *self = &facts[stack];

      *self = facts[profile->stacks[stack].parent];
      self->is_background = stk_stack_work_is_background (works[stack]);
      for (StkLocationId at = profile->frames[profile->stacks[stack].frame].location; at != 0;
           at = profile->locations[at].inlined_into)
        {
          StkFunctionId function = profile->locations[at].function;

          self->place = kinds[function] >= STK_CODE_LIBRARY ? stack : self->place;
          self->depth += kinds[function] >= STK_CODE_LIBRARY;
          self->has_own_code |= kinds[function] == STK_CODE_OWN;
          self->is_overhead |= overhead != 0 && function == overhead;
        }
    }
  return facts;
}

static Site *
get_site (Judge *self, StkThreadId thread, const StkLaneWait *wait)
{
  const StackFacts *stack = &self->stacks[wait->stack];

  return stk_groups_get (&self->sites, &(Site){ thread, stack->place, wait->state,
                                                stack->is_overhead, stack->is_background });
}

static Site *
get_site_at (const Judge *self, guint index)
{
  return &g_array_index (self->sites.rows, Site, index);
}

static void
add_wait (Site *site, const StkLaneWait *wait)
{
  double wait_ns = (double) wait->wait_ns;

  site->count += wait->count;
  site->wait_ns += wait_ns;
  site->reply_ns +=
      stk_lane_wait_is_for_reply (wait) || (wait->subject_flags & STK_SUBJECT_OUTPUT) ? wait_ns : 0;
  site->request_ns += stk_lane_wait_is_for_request (wait) ? wait_ns : 0;
  site->ended_ns += wait->flags & STK_WAKEUP_END ? wait_ns : 0;
  site->woken_ns += wait->waker != 0 ? wait_ns : 0;
}

static void
add_lane (Judge *self, StkThreadId id)
{
  const StkLane *lane = &self->lanes[id];
  StkProcessId process = self->profile->threads[id].process;
  const StkLane *first = &self->lanes[stk_first_threads_get (self->profile)[process]];
  gint64 life_ns = lane->end_ns - lane->start_ns;
  ThreadFacts *thread = &self->threads[id];

  thread->first_site = self->sites.rows->len;
  for (guint i = 0; i < lane->waits->len; i++)
    add_wait (get_site (self, id, stk_lane_get_wait (lane, i)), stk_lane_get_wait (lane, i));
  thread->end_site = self->sites.rows->len;
  thread->is_task =
      life_ns < (first->end_ns - first->start_ns) / 2 && first->end_ns - lane->end_ns > life_ns / 4;

  for (guint i = 0; i < lane->pieces->len && !self->has_own_code[process]; i++)
    self->has_own_code[process] =
        self->stacks[g_array_index (lane->pieces, StkPiece, i).stack].has_own_code;
}

static void
add_share (const StkShare *share, gpointer data)
{
  Judge *self = data;
  const StkPiece *piece = share->piece;

  if (piece != NULL && piece->wait >= 0 && !share->is_passed_on
      && piece->state != STK_STATE_PREEMPTED)
    get_site (self, share->thread, stk_lane_get_wait (&self->lanes[share->thread], piece->wait))
        ->path_ns += (double) share->value_ns;
}

static gboolean
is_mostly (const Site *site, double part_ns)
{
  return part_ns > site->wait_ns / 2;
}

static void
measure_path (Judge *self, const StkCriticalPath *path)
{
  stk_critical_path_share_out (path, add_share, self);
  for (guint i = 0; i < self->sites.rows->len; i++)
    if (is_mostly (get_site_at (self, i), get_site_at (self, i)->path_ns))
      self->stacks[get_site_at (self, i)->place].is_critical = get_site_at (self, i)->place != 0;
}

static gboolean
is_turn (const StackFacts *stacks, StkStackId place)
{
  return place != 0 && stacks[place].turn_ns > 0;
}

static gboolean
may_be_home (const Site *site)
{
  return !site->is_overhead && !is_mostly (site, site->reply_ns)
         && (site->state == STK_STATE_POLL || site->state == STK_STATE_PIPE
             || site->state == STK_STATE_CONDITION);
}

/* A worker that nobody needs any more, or that is told to end, is waiting for work. So is a
 * library's thread that gives up after a while.
 */
static const Site *
find_last_rest (Judge *self, StkThreadId id)
{
  const StkLane *lane = &self->lanes[id];

  for (guint i = lane->waits->len; i-- > 0;)
    {
      const StkLaneWait *wait = stk_lane_get_wait (lane, i);
      const Site *site = get_site (self, id, wait);
      gboolean gives_up = stk_lane_wait_is_timer (wait) && !self->stacks[site->place].has_own_code;

      if (!site->is_overhead && site->state != STK_STATE_LOCK
          && site->state != STK_STATE_OTHER_WAIT)
        return may_be_home (site) && (gives_up || !self->threads[id].is_task) ? site : NULL;
    }
  return NULL;
}

/* Where a thread gets requests; or else the outermost place where others end its waits, or where it
 * rests in the end.
 */
static const Site *
find_home (Judge *self, StkThreadId id)
{
  const ThreadFacts *thread = &self->threads[id];
  const Site *last = find_last_rest (self, id);
  const Site *home = NULL;
  double total_ns = 0;

  for (guint i = thread->first_site; i < thread->end_site; i++)
    total_ns += get_site_at (self, i)->wait_ns;
  for (guint i = thread->first_site; i < thread->end_site; i++)
    {
      const Site *site = get_site_at (self, i);
      gboolean serves = is_mostly (site, site->request_ns);
      gboolean takes_work =
          may_be_home (site) && site->wait_ns >= MIN_HOME_SHARE * total_ns
          && (site->state != STK_STATE_CONDITION || is_mostly (site, site->woken_ns))
          && (site->count > 1 || !thread->is_task);

      /* Depths say little in a runtime whose frames are all there is. */
      if (takes_work && site->wait_ns > total_ns / 2 && site->place != 0
          && !self->has_own_code[self->profile->threads[id].process])
        self->stacks[site->place].is_home = TRUE;
      if ((serves || takes_work || site == last)
          && (home == NULL
              || (serves != is_mostly (home, home->request_ns)
                      ? serves
                      : self->stacks[site->place].depth < self->stacks[home->place].depth)))
        home = site;
    }
  if (last != NULL && last->place != 0 && (home == last || !is_mostly (home, home->request_ns)))
    self->stacks[last->place].is_home = TRUE;
  return home;
}

/* An event loop that nothing of the program's wakes is waiting for the world. The path also passes
 * through workers that had nothing to do.
 */
static gboolean
holds_up_end (const Judge *self, const Site *site)
{
  if (is_mostly (site, site->ended_ns))
    return TRUE;
  if (site->thread == self->last_thread && is_mostly (site, site->woken_ns))
    return TRUE;
  if (site->state == STK_STATE_POLL)
    return FALSE;
  return is_mostly (site, site->path_ns)
         || (self->stacks[site->place].is_critical && !is_mostly (site, site->woken_ns));
}

static gboolean
is_idle (const Judge *self, const Site *site, gboolean has_own_end)
{
  const ThreadFacts *thread = &self->threads[site->thread];
  const StackFacts *place = &self->stacks[site->place];
  guint32 home_depth;

  if (site->is_overhead || site->state == STK_STATE_STOPPED)
    return TRUE;
  if (site->state == STK_STATE_LOCK || site->state == STK_STATE_DISK
      || is_mostly (site, site->reply_ns))
    return FALSE;
  if (is_mostly (site, site->request_ns)
      || (site->is_background && !is_mostly (site, site->ended_ns)))
    return TRUE;
  if (has_own_end && holds_up_end (self, site))
    return FALSE;
  if (site == thread->home || (place->is_home && may_be_home (site))
      || site->state == STK_STATE_OTHER_WAIT
      || (!place->has_own_code && self->has_own_code[self->profile->threads[site->thread].process]))
    return TRUE;
  if (thread->home == NULL)
    return !thread->is_task;

  home_depth = self->stacks[thread->home->place].depth;
  if (place->has_own_code && !self->stacks[thread->home->place].has_own_code)
    return FALSE;
  return may_be_home (site) ? place->depth <= home_depth : place->depth < home_depth;
}

/* Returns how much of the critical path is idle. */
static double
judge_sites (Judge *self, gboolean has_own_end)
{
  double idle_path_ns = 0;

  for (guint i = 0; i < self->sites.rows->len; i++)
    {
      Site *site = get_site_at (self, i);

      site->is_idle = is_idle (self, site, has_own_end);
      idle_path_ns += site->is_idle && !site->is_overhead ? site->path_ns : 0;
    }
  return idle_path_ns;
}

/* The main thread may be a worker too, and comes there by another way. */
static gboolean
is_same_call (const Judge *self, StkStackId a, StkStackId b)
{
  return self->profile->stacks[a].frame == self->profile->stacks[b].frame;
}

/* The place where the waiter too looks for work. Other clients have a claim on a thread that reads
 * from one.
 */
static gboolean
is_shared_rest (Judge *self, StkThreadId waiter, StkThreadId holder, const StkLaneWait *rest)
{
  const Site *site = get_site (self, holder, rest);
  const ThreadFacts *thread = &self->threads[waiter];

  if (!site->is_idle || !may_be_home (site) || site->place == 0
      || (site->state == STK_STATE_PIPE && (rest->subject_flags & STK_SUBJECT_CLIENT)
          && !(rest->subject_flags & STK_SUBJECT_OUTSIDE)))
    return FALSE;
  for (guint i = thread->first_site; i < thread->end_site; i++)
    if (is_same_call (self, get_site_at (self, i)->place, site->place))
      return TRUE;
  return FALSE;
}

/* While the holder itself queued there, nothing is learnt. */
static void
weigh_turn (Judge *self, StkThreadId waiter, const StkLaneWait *wait)
{
  const StkLane *holder = &self->lanes[wait->waker];
  StkStackId place = self->stacks[wait->stack].place;
  guint end = stk_rows_count_before (holder->gaps, 0, wait->woke_ns);
  double queued_ns = 0;
  double rest_ns = 0;

  for (guint i = end; i-- > end - MIN (end, MAX_HOLDER_WAITS);)
    {
      const StkLaneWait *own =
          stk_lane_get_wait (holder, g_array_index (holder->gaps, StkGap, i).wait);
      double common_ns =
          (double) (MIN (own->end_ns, wait->woke_ns) - MAX (own->start_ns, wait->start_ns));

      if (common_ns <= 0)
        break;
      if (own->state == STK_STATE_LOCK
          && is_same_call (self, self->stacks[own->stack].place, place))
        queued_ns += common_ns;
      else if (is_shared_rest (self, waiter, wait->waker, own))
        rest_ns += common_ns;
    }
  self->stacks[place].turn_ns +=
      2 * rest_ns - ((double) MAX (wait->woke_ns - wait->start_ns, 0) - queued_ns);
}

/* Workers often take turns at a listener or a queue: one waits there with a lock held, and the
 * others for that lock.
 */
static void
find_turns (Judge *self)
{
  for (StkThreadId id = 1; id < self->profile->n_threads; id++)
    for (guint i = 0; i < self->lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&self->lanes[id], i);

        if (wait->state == STK_STATE_LOCK && wait->waker != 0 && stk_lane_wait_is_single (wait))
          weigh_turn (self, id, wait);
      }
  for (guint i = 0; i < self->sites.rows->len; i++)
    {
      Site *site = get_site_at (self, i);

      site->is_idle |= site->state == STK_STATE_LOCK && is_turn (self->stacks, site->place);
    }
}

static gboolean
judge (Judge *self)
{
  const StkScope all = { STK_TIME_MIN, STK_TIME_MAX, G_MAXUINT32 };
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (self->profile, &all);

  self->last_thread = path->last_thread;
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    add_lane (self, id);
  for (StkThreadId id = 0; id < self->profile->n_threads; id++)
    self->threads[id].home = find_home (self, id);

  if (stk_run_has_own_end (self->profile, path))
    {
      measure_path (self, path);
      if (judge_sites (self, TRUE) < (double) self->profile->info.duration_ns / 2)
        return TRUE;
    }
  judge_sites (self, FALSE);
  return FALSE;
}

static gpointer
compute_idle_waits (const StkProfile *profile)
{
  g_autofree StackFacts *stacks = describe_stacks (profile);
  g_autofree ThreadFacts *threads = g_new0 (ThreadFacts, profile->n_threads);
  g_autofree guint8 *has_own_code = g_new0 (guint8, profile->n_processes);
  const StkLane *lanes = stk_lanes_get (profile);
  Judge context = {
    profile, lanes,        stacks,
    threads, has_own_code, stk_groups_new (sizeof (Site), offsetof (Site, is_idle))
  };
  StkIdleWaits *self = g_new0 (StkIdleWaits, 1);

  self->trusts_path = judge (&context);
  find_turns (&context);
  self->is_turn = g_new (guint8, profile->n_stacks);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    self->is_turn[stack] = is_turn (stacks, stacks[stack].place);

  self->first = g_new0 (gsize, profile->n_threads + 1);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    self->first[id + 1] = self->first[id] + lanes[id].waits->len;

  self->is_idle = g_new (guint8, self->first[profile->n_threads]);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      self->is_idle[self->first[id] + i] =
          get_site (&context, id, stk_lane_get_wait (&lanes[id], i))->is_idle;
  stk_groups_clear (&context.sites);
  return self;
}

static void
free_idle_waits (gpointer data)
{
  StkIdleWaits *self = data;

  g_free (self->first);
  g_free (self->is_idle);
  g_free (self->is_turn);
  g_free (self);
}

const StkIdleWaits *
stk_idle_waits_get (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_idle_waits, free_idle_waits };

  g_return_val_if_fail (profile != NULL, NULL);

  return stk_profile_derive (profile, &derivation);
}

gboolean
stk_idle_waits_has (const StkIdleWaits *self, StkThreadId thread, guint index)
{
  return self->is_idle[self->first[thread] + index];
}

gboolean
stk_idle_waits_is_turn (const StkIdleWaits *self, StkStackId stack)
{
  return self->is_turn[stack];
}

gboolean
stk_idle_waits_trust_path (const StkIdleWaits *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return self->trusts_path;
}
