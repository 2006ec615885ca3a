#include "analysis/waits/idle.h"

#include "analysis/query/groups.h"
#include "analysis/query/own-code.h"
#include "analysis/waits/critical-path.h"
#include "analysis/waits/schedule.h"

#define MIN_WORK_SHARE 0.02
#define MIN_TIMER_SHARE 0.8
#define SIGNAL_STATUS 128
/* A place where a thread looks for work has at least this part of its waiting. */
#define MIN_HOME_SHARE 0.01

struct _StkIdleWaits
{
  gsize *first; /* by thread: where its waits start in is_idle */
  guint8 *is_idle;
  gboolean trusts_path;
};

/* A place where one thread waits. */
typedef struct
{
  StkThreadId thread;
  StkStackId stack;
  guint32 state;
  guint32 depth; /* in the program's and its libraries' frames */
  double wait_ns;
  double critical_ns; /* that the critical path lies in, or passes on to the waker */
  double path_ns;     /* only the first */
  double reply_ns;    /* for an answer, or for room to write */
  double request_ns;  /* for a client or a user */
  double woken_ns;
  double ended_ns; /* for a thread or a child to end */
} Site;

/* Other profilers' files don't say. */
static gboolean
has_ended_by_itself (const StkProfile *profile)
{
  const char *status = stk_profile_get_property (profile, STK_PROPERTY_EXIT_STATUS);

  return status != NULL ? g_ascii_strtoll (status, NULL, 10) <= SIGNAL_STATUS
                        : stk_profile_get_property (profile, STK_PROPERTY_RECORDER) == NULL;
}

static guint32
get_site (StkGroups *sites, StkThreadId thread, const StkLaneWait *wait)
{
  return stk_groups_get_index (sites, &(Site){ thread, wait->stack, wait->state });
}

static guint32 *
measure_depths (const StkProfile *profile)
{
  const guint8 *kinds = stk_code_kinds_get (profile);
  guint32 *depths = g_new0 (guint32, profile->n_stacks);

  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      depths[stack] = depths[profile->stacks[stack].parent];
      for (StkLocationId at = profile->frames[profile->stacks[stack].frame].location; at != 0;
           at = profile->locations[at].inlined_into)
        depths[stack] += kinds[profile->locations[at].function] >= STK_CODE_LIBRARY;
    }
  return depths;
}

static void
add_wait (Site *site, const StkLaneWait *wait)
{
  gboolean is_reply = (wait->flags & STK_WAKEUP_REPLY) || (wait->subject_flags & STK_SUBJECT_OUTPUT)
                      || (wait->is_only_sampled && (wait->subject_flags & STK_SUBJECT_SERVER));
  gboolean is_request = (wait->flags & STK_WAKEUP_REQUEST)
                        || (wait->subject_flags & (STK_SUBJECT_OUTSIDE | STK_SUBJECT_CLIENT));

  site->wait_ns += (double) wait->wait_ns;
  site->reply_ns += is_reply ? (double) wait->wait_ns : 0;
  site->request_ns +=
      is_request && !is_reply && !(wait->flags & STK_WAKEUP_END) ? (double) wait->wait_ns : 0;
  site->ended_ns += wait->flags & STK_WAKEUP_END ? (double) wait->wait_ns : 0;
  site->woken_ns += wait->waker != 0 ? (double) wait->wait_ns : 0;
}

typedef struct
{
  const StkLane *lanes;
  StkGroups *sites;
  double run_ns;
  double sleep_ns;
} Tally;

static void
add_critical (Tally *tally,
              StkThreadId thread,
              const StkLaneWait *wait,
              gint64 time_ns,
              gboolean is_passed_on)
{
  guint32 index = get_site (tally->sites, thread, wait);

  g_array_index (tally->sites->rows, Site, index).critical_ns += (double) time_ns;
  g_array_index (tally->sites->rows, Site, index).path_ns += is_passed_on ? 0 : (double) time_ns;
}

static void
add_share (const StkShare *share, gpointer data)
{
  Tally *tally = data;

  if (share->piece != NULL && !share->is_passed_on)
    {
      tally->run_ns += share->piece->state == STK_STATE_RUNNING ? (double) share->value_ns : 0;
      tally->sleep_ns += share->piece->state == STK_STATE_SLEEP ? (double) share->value_ns : 0;
    }
  if (share->piece != NULL && share->piece->wait >= 0)
    add_critical (tally, share->thread,
                  stk_lane_get_wait (&tally->lanes[share->thread], share->piece->wait),
                  share->value_ns, share->is_passed_on);
}

static double
sum_busy_time (const StkProfile *profile, const StkLane *lanes)
{
  double sum_ns = 0;

  for (StkThreadId id = 0; id < profile->n_threads; id++)
    for (guint i = 0; i < lanes[id].pieces->len; i++)
      if (g_array_index (lanes[id].pieces, StkPiece, i).wait < 0)
        sum_ns += (double) g_array_index (lanes[id].pieces, StkPiece, i).weight_ns;
  return sum_ns;
}

/* Returns FALSE if the path only times the run: it sleeps and does nothing else, while others work.
 */
static gboolean
measure_critical (const StkProfile *profile, StkGroups *sites)
{
  const StkScope all = { STK_TIME_MIN, STK_TIME_MAX, G_MAXUINT32 };
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (profile, &all);
  Tally tally = { path->lanes, sites };

  stk_critical_path_share_out (path, add_share, &tally);
  for (guint i = 0; i < path->turns->len; i++)
    {
      const StkPathTurn *turn = &g_array_index (path->turns, StkPathTurn, i);

      add_critical (&tally, turn->thread, turn->wait, turn->wait->woke_ns - turn->wait->start_ns,
                    TRUE);
    }
  return tally.run_ns >= MIN_WORK_SHARE * tally.sleep_ns
         || tally.sleep_ns < MIN_TIMER_SHARE * (double) profile->info.duration_ns
         || sum_busy_time (profile, path->lanes) < MIN_TIMER_SHARE * tally.sleep_ns;
}

static gboolean
is_mostly (const Site *site, double part_ns)
{
  return part_ns > site->wait_ns / 2;
}

/* Where a thread looks for its next piece of work: where it gets requests, or else the outermost
 * place where something other than time ends its waits. NULL if there is none.
 */
static const Site *
find_home (const Site *sites, guint n_sites)
{
  const Site *home = NULL;
  double total_ns = 0;

  for (guint i = 0; i < n_sites; i++)
    total_ns += sites[i].wait_ns;
  for (const Site *site = sites; site < sites + n_sites; site++)
    {
      gboolean serves = is_mostly (site, site->request_ns);
      gboolean takes_work =
          site->state == STK_STATE_POLL || site->state == STK_STATE_PIPE
          || (site->state == STK_STATE_CONDITION && is_mostly (site, site->woken_ns));

      if (site->wait_ns < MIN_HOME_SHARE * total_ns || is_mostly (site, site->reply_ns)
          || !(serves || takes_work))
        continue;
      if (home == NULL
          || (serves != is_mostly (home, home->request_ns) ? serves : site->depth < home->depth))
        home = site;
    }
  return home;
}

static gboolean
is_idle (const Site *site, const Site *home, gboolean has_own_end)
{
  gboolean is_critical = has_own_end && is_mostly (site, MAX (site->critical_ns, site->ended_ns));
  gboolean is_woken = is_mostly (site, site->woken_ns);

  if (site->state == STK_STATE_LOCK || site->state == STK_STATE_DISK
      || is_mostly (site, site->reply_ns))
    return FALSE;
  if (site->state == STK_STATE_STOPPED || is_mostly (site, site->request_ns))
    return TRUE;
  /* An event loop that nothing of the program's wakes is waiting for the world. */
  if (is_critical && (is_woken || site->state != STK_STATE_POLL))
    return FALSE;
  if (home == NULL || site == home || site->state == STK_STATE_OTHER_WAIT)
    return TRUE;
  if (site->state == STK_STATE_SLEEP || site->state == STK_STATE_CHILD
      || site->state == STK_STATE_JOIN)
    return site->depth < home->depth;
  return site->depth <= home->depth;
}

static gpointer
compute_idle_waits (const StkProfile *profile)
{
  g_auto (StkGroups) groups = stk_groups_new (sizeof (Site), offsetof (Site, depth));
  g_autofree guint32 *depths = measure_depths (profile);
  g_autofree guint *first_sites = g_new0 (guint, profile->n_threads + 1);
  gboolean has_own_end = has_ended_by_itself (profile);
  const StkLane *lanes = stk_lanes_get (profile);
  StkIdleWaits *self = g_new0 (StkIdleWaits, 1);
  double idle_path_ns = 0;

  self->first = g_new0 (gsize, profile->n_threads + 1);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    {
      for (guint i = 0; i < lanes[id].waits->len; i++)
        {
          const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);
          guint32 index = get_site (&groups, id, wait);

          g_array_index (groups.rows, Site, index).depth = depths[wait->stack];
          add_wait (&g_array_index (groups.rows, Site, index), wait);
        }
      self->first[id + 1] = self->first[id] + lanes[id].waits->len;
      first_sites[id + 1] = groups.rows->len;
    }
  has_own_end = has_own_end && measure_critical (profile, &groups);

  self->is_idle = g_new (guint8, self->first[profile->n_threads]);
  for (StkThreadId id = 0; id < profile->n_threads; id++)
    if (lanes[id].waits->len > 0)
      {
        const Site *sites = (const Site *) groups.rows->data;
        const Site *home =
            find_home (sites + first_sites[id], first_sites[id + 1] - first_sites[id]);

        for (guint i = 0; i < lanes[id].waits->len; i++)
          self->is_idle[self->first[id] + i] = is_idle (
              &sites[get_site (&groups, id, stk_lane_get_wait (&lanes[id], i))], home, has_own_end);
        for (guint i = first_sites[id]; i < first_sites[id + 1]; i++)
          idle_path_ns += is_idle (&sites[i], home, has_own_end) ? sites[i].path_ns : 0;
      }
  self->trusts_path = has_own_end && idle_path_ns < (double) profile->info.duration_ns / 2;
  return self;
}

static void
free_idle_waits (gpointer data)
{
  StkIdleWaits *self = data;

  g_free (self->first);
  g_free (self->is_idle);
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
stk_idle_waits_trust_path (const StkIdleWaits *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return self->trusts_path;
}
