/* The metrics of what held a program up. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/scan.h"
#include "analysis/waits/critical-path.h"
#include "analysis/waits/idle.h"
#include "analysis/waits/schedule.h"

static void
push_share (const StkShare *share, gpointer data)
{
  StkScan *scan = data;
  const StkPiece *piece = share->piece;

  if (!share->is_passed_on
      && stk_scope_has_state (&scan->scope, piece != NULL ? piece->state : STK_STATE_UNKNOWN))
    stk_scan_push (scan, (StkMetricRow){ share->time_ns, share->span_ns, share->value_ns,
                                         piece != NULL ? stk_piece_get_cause (piece) : 0,
                                         share->thread });
}

static void
scan_critical (StkScan *scan, int variant)
{
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (scan->profile, &scan->scope);

  stk_critical_path_share_out (path, push_share, scan);
}

static void
scan_blocked (StkScan *scan, int variant)
{
  const StkIdleWaits *idle = stk_idle_waits_get (scan->profile);
  const StkLane *lanes = stk_lanes_get (scan->profile);

  for (StkThreadId id = 0; id < scan->profile->n_threads; id++)
    for (guint i = 0; stk_scope_has_thread (&scan->scope, id) && i < lanes[id].pieces->len; i++)
      {
        const StkPiece *piece = &g_array_index (lanes[id].pieces, StkPiece, i);
        StkThreadState state =
            piece->wait >= 0 ? stk_lane_get_wait (&lanes[id], piece->wait)->state : piece->state;

        if (stk_state_is_off_cpu (state) && stk_scope_has_state (&scan->scope, state)
            && (piece->wait < 0 || !stk_idle_waits_has (idle, id, piece->wait)))
          stk_scan_emit (scan, (StkMetricRow){ piece->start_ns, piece->end_ns - piece->start_ns,
                                               piece->weight_ns, piece->stack, id });
      }
}

const StkMetricSource stk_metrics_path[] = {
  { STK_METRIC_BLOCKED, N_ ("Blocked Time"), N_ ("Waiting that held up work"), STK_UNIT_NANOSECONDS,
    STK_TOPIC_WAITING, STK_DATA_OFF_CPU | STK_DATA_TIMES, scan_blocked },
  { STK_METRIC_CRITICAL, N_ ("Critical Path"), N_ ("Time that the end had to wait for"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_WAITING, STK_DATA_OFF_CPU | STK_DATA_TIMES, scan_critical,
    .is_level = TRUE },
  { NULL },
};
