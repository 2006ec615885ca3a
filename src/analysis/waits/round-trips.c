#include "analysis/waits/round-trips.h"

#include "analysis/query/groups.h"

#define MIN_ROUND_TRIPS 20
#define MAX_ROUND_TRIP_NS 10000000
/* An answer that takes less computing is mostly the cost of being asked. */
#define MAX_TRIVIAL_NS 300000

typedef struct
{
  double n_answers;
  double n_questions;
  double awaited_ns;
} Trips;

/* One that computes its answers, or has to ask on, can be made faster itself. */
static gboolean
is_all_latency (const StkLane *lane, const Trips *trips)
{
  double latency_ns = 0;
  double run_ns = 0;

  if (trips->n_answers < MIN_ROUND_TRIPS || trips->n_questions > trips->n_answers / 2)
    return FALSE;

  for (guint i = 0; i < lane->pieces->len; i++)
    if (g_array_index (lane->pieces, StkPiece, i).state < STK_STATE_PREEMPTED)
      run_ns += (double) g_array_index (lane->pieces, StkPiece, i).weight_ns;
  for (guint i = 0; i < lane->waits->len; i++)
    if (stk_lane_get_wait (lane, i)->state == STK_STATE_SLEEP
        || stk_lane_get_wait (lane, i)->state == STK_STATE_DISK)
      latency_ns += (double) stk_lane_get_wait (lane, i)->wait_ns;
  /* The thread's own times decide, as a busy machine stretches the waits for it. */
  return run_ns + latency_ns < trips->n_answers * MAX_ROUND_TRIP_NS
         && (run_ns < trips->n_answers * MAX_TRIVIAL_NS
             || (latency_ns > run_ns && latency_ns > trips->awaited_ns / 4));
}

/* A thread's waits on a condition at one place, that another thread ended from one place. */
typedef struct
{
  StkThreadId thread;
  StkThreadId waker;
  StkStackId stack;
  StkStackId waker_stack;
  gint64 count;
  gint64 first_ns; /* when the first and the last ended */
  gint64 last_ns;
} Edge;

typedef struct
{
  StkThreadId thread;
  StkThreadId waker;
  gint64 count;
  Edge most_used;
} Pair;

static gboolean
is_on_condition (const StkLaneWait *wait)
{
  return wait->state == STK_STATE_CONDITION && wait->waker_stack != 0;
}

static StkGroups
list_pairs (const StkLane *lanes, guint n_lanes)
{
  g_auto (StkGroups) edges = stk_groups_new (sizeof (Edge), offsetof (Edge, count));
  StkGroups pairs = stk_groups_new (sizeof (Pair), offsetof (Pair, count));

  for (StkThreadId id = 1; id < n_lanes; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);
        Edge *edge;

        if (!is_on_condition (wait))
          continue;
        edge = stk_groups_get (&edges, &(Edge){ id, wait->waker, wait->stack, wait->waker_stack });
        edge->first_ns = edge->count == 0 ? wait->end_ns : MIN (edge->first_ns, wait->end_ns);
        edge->last_ns = MAX (edge->last_ns, wait->end_ns);
        edge->count += wait->count;
      }

  for (guint i = 0; i < edges.rows->len; i++)
    {
      const Edge *edge = &g_array_index (edges.rows, Edge, i);
      Pair *pair = stk_groups_get (&pairs, &(Pair){ edge->thread, edge->waker });

      pair->count += edge->count;
      pair->most_used = edge->count > pair->most_used.count ? *edge : pair->most_used;
    }
  return pairs;
}

/* Both sides of an exchange signal and then wait. But it begins with a question and ends with an
 * answer, and as a rule the older thread asks. Any one of these signs may mislead.
 */
static gboolean
is_asking (const StkLane *lanes, const Pair *pair, const Pair *reverse)
{
  return pair->count >= MIN_ROUND_TRIPS && reverse->count >= pair->count / 2
         && (pair->most_used.first_ns > reverse->most_used.first_ns)
                    + (pair->most_used.last_ns > reverse->most_used.last_ns)
                    + (lanes[pair->thread].start_ns < lanes[pair->waker].start_ns)
                >= 2;
}

/* Sets is_round_trip in all waits for an answer, however long that takes to make. */
static void
mark_questions (StkLane *lanes, guint n_lanes)
{
  g_auto (StkGroups) pairs = list_pairs (lanes, n_lanes);

  for (StkThreadId id = 0; id < n_lanes; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        StkLaneWait *wait = &g_array_index (lanes[id].waits, StkLaneWait, i);

        wait->is_round_trip = stk_lane_wait_is_for_reply (wait);
        if (id != 0 && is_on_condition (wait))
          {
            Pair pair = *(Pair *) stk_groups_get (&pairs, &(Pair){ id, wait->waker });

            wait->is_round_trip =
                is_asking (lanes, &pair, stk_groups_get (&pairs, &(Pair){ wait->waker, id }));
          }
      }
}

void
stk_lanes_find_round_trips (StkLane *lanes, guint n_lanes)
{
  g_autofree Trips *trips = g_new0 (Trips, n_lanes);
  g_autofree guint8 *is_brief = g_new0 (guint8, n_lanes);

  mark_questions (lanes, n_lanes);
  for (StkThreadId id = 0; id < n_lanes; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);

        if (!wait->is_round_trip)
          continue;
        trips[id].n_questions += wait->count;
        trips[wait->waker].n_answers += wait->count;
        trips[wait->waker].awaited_ns += (double) wait->wait_ns;
      }

  for (StkThreadId id = 1; id < n_lanes; id++)
    is_brief[id] = is_all_latency (&lanes[id], &trips[id]);
  for (StkThreadId id = 0; id < n_lanes; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        StkLaneWait *wait = &g_array_index (lanes[id].waits, StkLaneWait, i);

        wait->is_round_trip &= is_brief[wait->waker];
        wait->flags |= wait->is_round_trip && is_on_condition (wait) ? STK_WAKEUP_REPLY : 0;
      }
}
