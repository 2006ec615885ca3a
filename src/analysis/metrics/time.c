/* The metrics of time: running and waiting. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/scan.h"
#include "analysis/query/sample-runs.h"

enum
{
  COUNT,
  CPU,
  OFF_CPU,
  WALL,
};

static inline gint64
get_sample_value (const StkSample *sample, int variant)
{
  switch (variant)
    {
    case COUNT:
      return sample->count;
    case CPU:
      return sample->state == STK_STATE_RUNNING ? sample->weight_ns : 0;
    case OFF_CPU:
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

static void
scan_samples (StkScan *scan, int variant)
{
  StkSampleRuns runs = stk_sample_runs_start (scan->profile, &scan->scope, scan->cancellable);

  if (scan->part.count > 1)
    stk_sample_runs_keep_part (&runs, scan->part);
  while (stk_sample_runs_next (&runs))
    if (variant == CPU)
      scan_run (scan, &runs, CPU);
    else
      scan_run (scan, &runs, variant);
}

static guint
count_parts (const StkProfile *profile)
{
  return stk_count_parts (profile->n_samples);
}

const StkMetricSource stk_metrics_time[] = {
  { STK_METRIC_CPU, N_ ("CPU Time"), N_ ("Time spent running"), STK_UNIT_NANOSECONDS, STK_TOPIC_CPU,
    STK_DATA_CPU, scan_samples, CPU, .count_parts = count_parts },
  { STK_METRIC_SAMPLES, N_ ("Samples"), N_ ("How often a stack was sampled"), STK_UNIT_COUNT,
    STK_TOPIC_CPU, STK_DATA_SAMPLES, scan_samples, COUNT, .count_parts = count_parts },
  { STK_METRIC_OFF_CPU, N_ ("Waiting Time"), N_ ("Time spent not running"), STK_UNIT_NANOSECONDS,
    STK_TOPIC_WAITING, STK_DATA_OFF_CPU, scan_samples, OFF_CPU, .count_parts = count_parts },
  { STK_METRIC_WALL, N_ ("Wall-Clock Time"), N_ ("Time spent running or waiting"),
    STK_UNIT_NANOSECONDS, STK_TOPIC_WAITING, STK_DATA_WALL, scan_samples, WALL,
    .count_parts = count_parts },
  { NULL },
};
