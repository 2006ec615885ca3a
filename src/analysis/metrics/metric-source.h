/* How a metric is defined: a function that emits rows, and a line in the table of metric.c. */
#pragma once

#include "analysis/metrics/metric.h"
#include "analysis/query/scope.h"
#include "base/parallel.h"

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

struct _StkMetricSource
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
};

enum
{
  STK_SAMPLES_COUNT,
  STK_SAMPLES_CPU,
  STK_SAMPLES_OFF_CPU,
  STK_SAMPLES_WALL,
};

/* The variants of the heap's and the locks' metrics. */
enum
{
  STK_BY_AMOUNT,
  STK_BY_COUNT,
};

void stk_scan_samples (StkScan *scan, int variant);
void stk_scan_allocated (StkScan *scan, int variant);
void stk_scan_leaked (StkScan *scan, int variant);
void stk_scan_peak (StkScan *scan, int variant);
void stk_scan_temporary (StkScan *scan, int variant);
void stk_scan_cross_thread (StkScan *scan, int variant);
void stk_scan_waits (StkScan *scan, int variant);
void stk_scan_blames (StkScan *scan, int variant);

/* Runs a scan of which the caller has set the profile, the cancellable and where rows go. */
gboolean stk_scan_run (StkScan *self, const StkSelection *selection, GError **error);
void stk_scan_flush (StkScan *self);
/* How many scans, each with a part of its own, may share the work. */
guint stk_scan_count_parts (const StkProfile *profile, const StkMetric *metric);

/* Whether a loop that has reached row @index should go on. */
static inline gboolean
stk_may_continue (GCancellable *cancellable, guint32 index)
{
  return G_LIKELY (index % 65536 != 0) || !g_cancellable_is_cancelled (cancellable);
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
