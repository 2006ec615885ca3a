/* The metric of what locks' holders did while others waited. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/scan.h"
#include "analysis/waits/holding.h"

static void
emit_share (const StkShare *share, gpointer scan)
{
  stk_scan_emit (scan, (StkMetricRow){ share->time_ns, share->span_ns, share->value_ns,
                                       share->piece->stack, share->thread });
}

static void
scan_holders (StkScan *scan, int variant)
{
  stk_holding_share_out (scan->profile, &scan->scope, 0, emit_share, scan);
}

const StkMetricSource stk_metrics_holders[] = {
  { STK_METRIC_LOCK_HOLDING, N_ ("Work Under Locks"), N_ ("What holders did while others waited"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_LOCKS, STK_DATA_BLAME | STK_DATA_OFF_CPU | STK_DATA_TIMES,
    scan_holders },
  { NULL },
};
