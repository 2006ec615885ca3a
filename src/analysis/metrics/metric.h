/* Metrics. Each yields rows of (time, thread, stack, value), and all views are made from those.
 *
 * Here and in every other query, @cancellable may be NULL, and the errors are G_IO_ERROR_CANCELLED
 * and STK_ERROR_NO_DATA for a metric that the profile lacks. Queries may run in any thread.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/query/selection.h"

#define STK_METRIC_SAMPLES "samples"
#define STK_METRIC_CPU "cpu"
#define STK_METRIC_OFF_CPU "off-cpu"
#define STK_METRIC_WALL "wall"
#define STK_METRIC_ALLOC_BYTES "alloc-bytes"
#define STK_METRIC_ALLOC_COUNT "alloc-count"
#define STK_METRIC_LEAKED_BYTES "leaked-bytes"
#define STK_METRIC_LEAKED_COUNT "leaked-count"
#define STK_METRIC_PEAK_BYTES "peak-bytes"
#define STK_METRIC_TEMPORARY_COUNT "temporary-count"
#define STK_METRIC_CROSS_THREAD_BYTES "cross-thread-bytes"
#define STK_METRIC_CROSS_THREAD_COUNT "cross-thread-count"
#define STK_METRIC_LOCK_WAIT "lock-wait"
#define STK_METRIC_LOCK_COUNT "lock-count"
#define STK_METRIC_LOCK_BLAME "lock-blame"

typedef enum
{
  STK_TOPIC_CPU,
  STK_TOPIC_WAITING,
  STK_TOPIC_MEMORY,
  STK_TOPIC_CROSS_THREAD,
  STK_TOPIC_LOCKS,
  STK_TOPIC_OTHER, /* an imported column that fits no built-in metric */
} StkTopic;

typedef struct _StkMetricSource StkMetricSource;

/* It lasts as long as its profile. */
typedef struct
{
  const char *name;
  const char *title;       /* for people: "CPU Time" */
  const char *description; /* one sentence; empty for an imported column */
  StkUnit unit;
  StkTopic topic;
  gboolean estimated; /* scaled up from sampled blocks or events */
  gboolean additive;  /* the values of adjacent ranges add up */

  const StkMetricSource *source; /* NULL if only columns supply it */
  gboolean has_columns;
} StkMetric;

/* The metrics that @profile has data for. */
const StkMetric *stk_metric_list (const StkProfile *profile, guint *n_metrics);
/* A NULL @name finds the default metric, which every profile has, even an empty one. */
const StkMetric *stk_metric_find (const StkProfile *profile, const char *name, GError **error);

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

/* Gives @func the rows of the selection's metric, range and threads, in batches and in no
 * particular order. Transforms are not applied: paths.h maps these stacks to transformed ones.
 */
gboolean stk_metric_scan (const StkProfile *profile,
                          const StkSelection *selection,
                          StkMetricRowsFunc func,
                          gpointer user_data,
                          GCancellable *cancellable,
                          GError **error);

typedef struct
{
  gint64 value;
  gint64 error; /* of an estimate: two standard deviations; 0 if exact or not known */
} StkTotal;

/* The total of the whole selection, transforms included. */
gboolean stk_metric_get_total (const StkProfile *profile,
                               const StkSelection *selection,
                               StkTotal *total,
                               GCancellable *cancellable,
                               GError **error);
