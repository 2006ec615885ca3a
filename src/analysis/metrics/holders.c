/* Where a holder let go says little of why it held on. This charges each wait for a lock to what
 * the holder was doing meanwhile.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/scan.h"
#include "analysis/waits/schedule.h"
#include "analysis/waits/shares.h"

/* A shorter wait has no sample of its own, and the nearest may be from outside the lock. */
#define MIN_SAMPLED_NS 500000

static void
emit_share (const StkShare *share, gpointer scan)
{
  if (!share->is_passed_on)
    stk_scan_emit (scan,
                   (StkMetricRow){ share->time_ns, share->span_ns, share->value_ns,
                                   share->piece != NULL ? share->piece->stack : 0, share->thread });
}

/* Wake-ups don't name their lock, so it is known by the stacks that waited for it. */
static guint8 *
list_waiting_stacks (const StkScan *scan)
{
  const StkProfile *profile = scan->profile;
  guint8 *stacks = g_new0 (guint8, profile->n_stacks);

  for (guint32 i = 0; i < profile->n_waits; i++)
    stacks[profile->waits[i].stack] |= stk_scope_has_lock (&scan->scope, profile->waits[i].lock);
  return stacks;
}

static void
scan_holders (StkScan *scan, int variant)
{
  g_autofree guint8 *stacks = list_waiting_stacks (scan);
  const StkLane *lanes = stk_lanes_get (scan->profile);

  for (StkThreadId id = 0; id < scan->profile->n_threads; id++)
    for (guint i = 0; i < lanes[id].waits->len; i++)
      {
        const StkLaneWait *wait = stk_lane_get_wait (&lanes[id], i);

        if (wait->state != STK_STATE_LOCK || wait->waker == 0 || !stacks[wait->stack])
          continue;
        if (stk_lane_wait_is_single (wait) && wait->woke_ns - wait->start_ns >= MIN_SAMPLED_NS)
          stk_lanes_share_out (lanes, wait->waker, &(StkInterval){ wait->start_ns, wait->woke_ns },
                               1, emit_share, scan);
        else
          stk_scan_emit (scan, (StkMetricRow){ wait->start_ns, wait->end_ns - wait->start_ns,
                                               stk_lane_wait_is_single (wait)
                                                   ? MAX (wait->woke_ns - wait->start_ns, 0)
                                                   : wait->wait_ns,
                                               wait->waker_stack, wait->waker });
      }
}

const StkMetricSource stk_metrics_holders[] = {
  { STK_METRIC_LOCK_HOLDING, N_ ("Work Under Locks"), N_ ("What holders did while others waited"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_LOCKS, STK_DATA_BLAME | STK_DATA_OFF_CPU | STK_DATA_TIMES,
    scan_holders },
  { NULL },
};
