/* The metrics of time: running, waiting, and waiting for locks. */
#include "analysis/metrics/metric-source.h"
#include "analysis/query/sample-runs.h"

static inline gint64
get_sample_value (const StkSample *sample, int variant)
{
  switch (variant)
    {
    case STK_SAMPLES_COUNT:
      return sample->count;
    case STK_SAMPLES_CPU:
      return sample->state == STK_STATE_RUNNING ? sample->weight_ns : 0;
    case STK_SAMPLES_OFF_CPU:
      return stk_state_is_off_cpu (sample->state) ? sample->weight_ns : 0;
    default:
      return sample->weight_ns;
    }
}

/* Inlined, so that the usual variant gets a loop of its own. The count stays in a register, and
 * most rows need no clipping. */
G_ALWAYS_INLINE static inline void
scan_run (StkScan *scan, const StkSampleRuns *runs, int variant)
{
  const StkScope scope = scan->scope;
  guint n_rows = scan->n_rows;

  for (const StkSample *sample = runs->begin, *end = runs->end; sample < end; sample++)
    {
      StkMetricRow row = { sample->time_ns, sample->span_ns, get_sample_value (sample, variant),
                           sample->stack, sample->thread };

      if (!stk_scope_has_state (&scope, sample->state)
          || !stk_scope_has_thread (&scope, row.thread))
        continue;
      if (!runs->is_inside)
        row = stk_scope_clip (&scope, row);
      scan->rows[n_rows] = row;
      n_rows += row.value != 0;
      if (G_UNLIKELY (n_rows == STK_SCAN_BATCH))
        {
          scan->func (scan->rows, n_rows, scan->user_data);
          n_rows = 0;
        }
    }
  scan->n_rows = n_rows;
}

void
stk_scan_samples (StkScan *scan, int variant)
{
  StkSampleRuns runs = stk_sample_runs_start (scan->profile, &scan->scope, scan->cancellable);

  if (scan->part.count > 1)
    stk_sample_runs_keep_part (&runs, scan->part);
  while (stk_sample_runs_next (&runs))
    if (variant == STK_SAMPLES_CPU)
      scan_run (scan, &runs, STK_SAMPLES_CPU);
    else
      scan_run (scan, &runs, variant);
}

/* An idle lock counts only when it is asked for alone. */
static gboolean
is_contention (const StkScan *scan, StkLockId lock)
{
  if (scan->scope.lock != 0)
    return lock == scan->scope.lock;
  return !stk_lock_type_is_idle (scan->profile->locks[lock].type);
}

void
stk_scan_waits (StkScan *scan, int variant)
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

void
stk_scan_blames (StkScan *scan, int variant)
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
