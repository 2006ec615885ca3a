/* How a metric is defined, so that no view needs to know of it: by a function that emits its rows.
 *
 * A file NAME.c in this folder describes its metrics in `const StkMetricSource stk_metrics_NAME[]`,
 * which ends in an entry without a name. Listing NAME in the meson.build above makes them known.
 */
#pragma once

#include "analysis/query/scope.h"
#include "base/parallel.h"

/* The metrics that other code asks for by name. */
#define STK_METRIC_SAMPLES "samples"
#define STK_METRIC_CPU "cpu"
#define STK_METRIC_OFF_CPU "off-cpu"
#define STK_METRIC_WALL "wall"
#define STK_METRIC_BLOCKED "blocked"
#define STK_METRIC_CRITICAL "critical"
#define STK_METRIC_ALLOC_BYTES "alloc-bytes"
#define STK_METRIC_ALLOC_COUNT "alloc-count"
#define STK_METRIC_LEAKED_BYTES "leaked-bytes"
#define STK_METRIC_LEAKED_COUNT "leaked-count"
#define STK_METRIC_LOST_BYTES "lost-bytes"
#define STK_METRIC_LOST_COUNT "lost-count"
#define STK_METRIC_PEAK_BYTES "peak-bytes"
#define STK_METRIC_RESIDENT_BYTES "resident-bytes"
#define STK_METRIC_TEMPORARY_COUNT "temporary-count"
#define STK_METRIC_CROSS_THREAD_BYTES "cross-thread-bytes"
#define STK_METRIC_CROSS_THREAD_COUNT "cross-thread-count"
#define STK_METRIC_LOCK_WAIT "lock-wait"
#define STK_METRIC_LOCK_COUNT "lock-count"
#define STK_METRIC_LOCK_BLAME "lock-blame"
#define STK_METRIC_LOCK_HOLDING "lock-holding"

typedef enum
{
  STK_TOPIC_CPU,
  STK_TOPIC_WAITING,
  STK_TOPIC_MEMORY,
  STK_TOPIC_CROSS_THREAD,
  STK_TOPIC_LOCKS,
  STK_TOPIC_OTHER, /* an imported column that fits no built-in metric */
} StkTopic;

/* The span and the value are only what lies within the range. A value is never 0, but it may be
 * negative or huge, so add with stk_add(). A heap row has its allocation's time and thread.
 */
typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 value;
  StkStackId stack;
  StkThreadId thread;
} StkMetricRow;

typedef void (*StkMetricRowsFunc) (const StkMetricRow *rows, guint n_rows, gpointer user_data);

#define STK_SCAN_BATCH 256

typedef struct
{
  const StkProfile *profile;
  StkScope scope;
  GCancellable *cancellable;
  StkMetricRowsFunc func;
  gpointer user_data;
  double *variances; /* by stack, for estimates to add to; may be NULL */
  StkPart part;      /* out of stk_scan_count_parts(); zero for all rows */
  guint n_rows;
  StkMetricRow rows[STK_SCAN_BATCH];
} StkScan;

typedef struct
{
  const char *name;
  const char *title;
  const char *description;
  StkUnit unit;
  StkTopic topic;
  StkDataFlags needs;
  void (*scan) (StkScan *scan, int variant);
  int variant;
  gboolean is_level; /* a state at some moment, so that ranges do not add up */
  /* These may be NULL. */
  gboolean (*is_estimated) (const StkProfile *profile);
  guint (*count_parts) (const StkProfile *profile); /* for a scan that heeds its part */
} StkMetricSource;

/* The usual variants. */
enum
{
  STK_BY_AMOUNT,
  STK_BY_COUNT,
};

static inline void
stk_scan_flush (StkScan *self)
{
  if (self->n_rows > 0)
    self->func (self->rows, self->n_rows, self->user_data);
  self->n_rows = 0;
}

/* Emits a row whatever its time and thread. */
static inline void
stk_scan_push (StkScan *self, StkMetricRow row)
{
  self->rows[self->n_rows] = row;
  self->n_rows += row.value != 0;
  if (G_UNLIKELY (self->n_rows == STK_SCAN_BATCH))
    stk_scan_flush (self);
}

/* The part of a row that lies in the range. */
static inline StkMetricRow
stk_scope_clip (const StkScope *scope, StkMetricRow row)
{
  gint64 end_ns = stk_add (row.time_ns, row.span_ns);

  if (G_UNLIKELY (row.time_ns < scope->from_ns || end_ns >= scope->to_ns))
    {
      row.value = stk_scope_share (scope, row.value, row.time_ns, row.span_ns);
      row.time_ns = MAX (row.time_ns, scope->from_ns);
      row.span_ns = stk_subtract (MIN (end_ns, scope->to_ns), row.time_ns);
    }
  return row;
}

/* Emits the part of a row that lies in the scope. Returns whether there was one. */
static inline gboolean
stk_scan_emit (StkScan *self, StkMetricRow row)
{
  if (!stk_scope_has_thread (&self->scope, row.thread))
    return FALSE;
  row = stk_scope_clip (&self->scope, row);
  stk_scan_push (self, row);
  return row.value != 0;
}
