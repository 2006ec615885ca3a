/* The metrics of waiting for locks. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/scan.h"

/* An idle lock counts only when it is asked for alone. */
static gboolean
is_contention (const StkScan *scan, StkLockId lock)
{
  if (scan->scope.lock != 0)
    return lock == scan->scope.lock;
  return !stk_lock_type_is_idle (scan->profile->locks[lock].type);
}

static void
scan_waits (StkScan *scan, int variant)
{
  const StkProfile *profile = scan->profile;

  for (guint32 i = 0; i < profile->n_waits && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkWait *row = &profile->waits[i];

      if (is_contention (scan, row->lock))
        stk_scan_emit (scan, (StkMetricRow){ row->time_ns, row->span_ns,
                                             variant == STK_BY_COUNT ? row->count : row->wait_ns,
                                             row->stack, row->thread });
    }
}

static void
scan_blames (StkScan *scan, int variant)
{
  const StkProfile *profile = scan->profile;

  for (guint32 i = 0; i < profile->n_blames && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkBlame *row = &profile->blames[i];

      if (is_contention (scan, row->lock))
        stk_scan_emit (scan, (StkMetricRow){ row->time_ns, row->span_ns, row->wait_ns, row->stack,
                                             row->thread });
    }
}

const StkMetricSource stk_metrics_locks[] = {
  { STK_METRIC_LOCK_WAIT, N_ ("Lock Waiting"), N_ ("Time spent waiting for a lock that was held"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_LOCKS, STK_DATA_LOCKS, scan_waits, STK_BY_AMOUNT },
  { STK_METRIC_LOCK_COUNT, N_ ("Lock Waits"), N_ ("How often a lock was found held"),
    STK_UNIT_COUNT, STK_TOPIC_LOCKS, STK_DATA_LOCKS, scan_waits, STK_BY_COUNT },
  { STK_METRIC_LOCK_BLAME, N_ ("Lock Blame"), N_ ("Waiting caused by holding a lock"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_LOCKS, STK_DATA_BLAME, scan_blames, STK_BY_AMOUNT },
  { NULL },
};
