/* The metrics of the heap. A block belongs to the time and the thread of its allocation. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/heap-index.h"
#include "analysis/metrics/scan.h"

typedef gboolean (*BlockFilter) (const StkScan *scan, const StkFree *free_row);

static inline StkMetricRow
get_block_row (const StkAllocation *block, int variant)
{
  gint64 value = variant == STK_BY_COUNT ? block->count : stk_to_signed (block->bytes);

  return (StkMetricRow){ block->time_ns, 0, value, block->stack, block->thread };
}

/* A block that had the chance p of being sampled adds value² × (1 − p) to its sum's variance. */
static inline void
add_variance (StkScan *scan, const StkAllocation *block, gint64 value)
{
  double n_rows = stk_allocation_count_rows (block);

  if (scan->variances != NULL && (block->flags & STK_ALLOCATION_SAMPLED)
      && (double) block->bytes > n_rows * (double) block->size)
    scan->variances[block->stack] += (double) value * (double) value
                                     * (1 / n_rows - (double) block->size / (double) block->bytes);
}

static gboolean
is_leaked (const StkScan *scan, const StkFree *free_row)
{
  return free_row == NULL || free_row->time_ns >= scan->scope.to_ns;
}

static inline void
scan_blocks (StkScan *scan, int variant, BlockFilter filter)
{
  const StkProfile *profile = scan->profile;
  const StkHeapIndex *index = filter != NULL ? stk_heap_index_get (profile) : NULL;

  for (guint32 i = 0; i < profile->n_allocations && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkAllocation *block = &profile->allocations[i];
      StkMetricRow row = get_block_row (block, variant);

      if (stk_scope_has_time (&scan->scope, block->time_ns)
          && (filter == is_leaked || !(block->flags & STK_ALLOCATION_EARLIER))
          && (filter == NULL || filter (scan, stk_heap_get_free (profile, index, i)))
          && stk_scan_emit (scan, row))
        add_variance (scan, block, row.value);
    }
}

static void
scan_churns (StkScan *scan, gsize value_offset)
{
  const StkProfile *profile = scan->profile;

  for (guint32 i = 0; i < profile->n_churns && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkChurn *row = &profile->churns[i];
      gint64 value = stk_to_signed (G_STRUCT_MEMBER (guint64, row, value_offset));

      stk_scan_emit (scan,
                     (StkMetricRow){ row->time_ns, row->span_ns, value, row->stack, row->thread });
    }
}

static void
scan_allocated (StkScan *scan, int variant)
{
  scan_blocks (scan, variant, NULL);
  scan_churns (scan,
               variant == STK_BY_COUNT ? offsetof (StkChurn, count) : offsetof (StkChurn, bytes));
}

static void
scan_leaked (StkScan *scan, int variant)
{
  scan_blocks (scan, variant, is_leaked);
}

static void
scan_lost (StkScan *scan, int variant)
{
  const StkProfile *profile = scan->profile;

  for (guint32 i = 0; i < profile->n_losses && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkLoss *row = &profile->losses[i];
      gint64 value = variant == STK_BY_COUNT ? row->count : stk_to_signed (row->bytes);

      if (stk_scan_emit (scan, (StkMetricRow){ row->time_ns, 0, value, row->stack, row->thread })
          && scan->variances != NULL && row->count > 1)
        scan->variances[row->stack] += (double) value * (double) value * (1 - 1.0 / row->count);
    }
}

static gboolean
is_temporary (const StkScan *scan, const StkFree *free_row)
{
  return free_row != NULL && (free_row->flags & STK_FREE_TEMPORARY);
}

static void
scan_temporary (StkScan *scan, int variant)
{
  scan_blocks (scan, STK_BY_COUNT, is_temporary);
  scan_churns (scan, offsetof (StkChurn, temporary_count));
}

static gboolean
is_cross_thread (const StkScan *scan, const StkFree *free_row)
{
  return stk_free_is_cross_thread (scan->profile, free_row);
}

static void
scan_cross_thread (StkScan *scan, int variant)
{
  scan_blocks (scan, variant, is_cross_thread);
}

/* How many events lead up to the first moment in the range at which the heap is largest. */
static guint64
find_peak (StkScan *scan)
{
  g_auto (StkHeapReplay) replay = stk_heap_replay_new (scan->profile, &scan->scope);
  gint64 peak_bytes = 0;
  guint64 n_steps = 0;

  while (stk_may_continue (scan->cancellable, replay.n_steps)
         && stk_heap_replay_step (&replay, scan->scope.to_ns))
    if (replay.time_ns < scan->scope.from_ns || replay.live_bytes > peak_bytes)
      {
        peak_bytes = replay.live_bytes;
        n_steps = replay.n_steps;
      }
  return n_steps;
}

static void
scan_peak (StkScan *scan, int variant)
{
  g_auto (StkHeapReplay) replay = stk_heap_replay_new (scan->profile, &scan->scope);
  guint64 n_steps = scan->scope.from_ns < scan->scope.to_ns ? find_peak (scan) : 0;

  while (replay.n_steps < n_steps && stk_may_continue (scan->cancellable, replay.n_steps))
    stk_heap_replay_step (&replay, STK_TIME_MAX);

  for (StkAllocationId id = 0; id < scan->profile->n_allocations; id++)
    if (stk_heap_replay_is_live (&replay, id))
      {
        StkMetricRow row = get_block_row (&scan->profile->allocations[id], variant);

        stk_scan_push (scan, row);
        add_variance (scan, &scan->profile->allocations[id], row.value);
      }
}

static void
scan_resident (StkScan *scan, int variant)
{
  const StkProfile *profile = scan->profile;

  for (guint32 i = 0; i < profile->n_touches && stk_may_continue (scan->cancellable, i); i++)
    {
      const StkTouch *row = &profile->touches[i];

      stk_scan_emit (scan, (StkMetricRow){ row->time_ns, 0, row->bytes, row->stack, row->thread });
    }
}

static gboolean
is_always (const StkProfile *profile)
{
  return TRUE;
}

const StkMetricSource stk_metrics_heap[] = {
  { STK_METRIC_ALLOC_BYTES, N_ ("Allocated"), N_ ("All memory allocated, freed or not"),
    STK_UNIT_BYTES, STK_TOPIC_MEMORY, STK_DATA_HEAP, scan_allocated, STK_BY_AMOUNT,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_ALLOC_COUNT, N_ ("Allocations"), N_ ("All blocks allocated, freed or not"),
    STK_UNIT_COUNT, STK_TOPIC_MEMORY, STK_DATA_HEAP, scan_allocated, STK_BY_COUNT,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_LEAKED_BYTES, N_ ("Not Freed"),
    N_ ("Memory allocated in the range and not freed by its end"), STK_UNIT_BYTES, STK_TOPIC_MEMORY,
    STK_DATA_HEAP, scan_leaked, STK_BY_AMOUNT, TRUE, .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_LEAKED_COUNT, N_ ("Blocks Not Freed"),
    N_ ("Blocks allocated in the range and not freed by its end"), STK_UNIT_COUNT, STK_TOPIC_MEMORY,
    STK_DATA_HEAP, scan_leaked, STK_BY_COUNT, TRUE, .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_LOST_BYTES, N_ ("Lost"), N_ ("Memory that no pointer leads to any more"),
    STK_UNIT_BYTES, STK_TOPIC_MEMORY, STK_DATA_LOSSES, scan_lost, STK_BY_AMOUNT,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_LOST_COUNT, N_ ("Blocks Lost"), N_ ("Blocks that no pointer leads to any more"),
    STK_UNIT_COUNT, STK_TOPIC_MEMORY, STK_DATA_LOSSES, scan_lost, STK_BY_COUNT,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_PEAK_BYTES, N_ ("Peak"), N_ ("Memory in use when the heap was largest"),
    STK_UNIT_BYTES, STK_TOPIC_MEMORY, STK_DATA_HEAP, scan_peak, STK_BY_AMOUNT, TRUE,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_RESIDENT_BYTES, N_ ("Resident"),
    N_ ("Memory first touched here, and resident when the process was largest"), STK_UNIT_BYTES,
    STK_TOPIC_MEMORY, STK_DATA_RESIDENT, scan_resident, STK_BY_AMOUNT, .is_estimated = is_always },
  { STK_METRIC_TEMPORARY_COUNT, N_ ("Temporary Allocations"),
    N_ ("Blocks freed before their thread allocated again"), STK_UNIT_COUNT, STK_TOPIC_MEMORY,
    STK_DATA_HEAP, scan_temporary, STK_BY_COUNT, .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_CROSS_THREAD_BYTES, N_ ("Freed Across Threads"),
    N_ ("Memory allocated here and freed by another thread"), STK_UNIT_BYTES,
    STK_TOPIC_CROSS_THREAD, STK_DATA_HEAP | STK_DATA_HEAP_THREADS, scan_cross_thread, STK_BY_AMOUNT,
    .is_estimated = stk_heap_is_sampled },
  { STK_METRIC_CROSS_THREAD_COUNT, N_ ("Cross-Thread Frees"),
    N_ ("Blocks allocated here and freed by another thread"), STK_UNIT_COUNT,
    STK_TOPIC_CROSS_THREAD, STK_DATA_HEAP | STK_DATA_HEAP_THREADS, scan_cross_thread, STK_BY_COUNT,
    .is_estimated = stk_heap_is_sampled },
  { NULL },
};
