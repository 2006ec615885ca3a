#include "analysis/waits/round-trips.h"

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

void
stk_lanes_find_round_trips (StkLane *lanes, guint n_lanes)
{
  g_autofree Trips *trips = g_new0 (Trips, n_lanes);
  g_autofree guint8 *is_brief = g_new0 (guint8, n_lanes);

  for (StkThreadId id = 0; id < n_lanes; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);

        if (!stk_lane_wait_is_for_reply (wait))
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

        wait->is_round_trip = is_brief[wait->waker] && stk_lane_wait_is_for_reply (wait);
      }
}
