/* CPU time, leaks and lock waits all need the same trees, lists, comparisons and exports. So each
 * is a metric, which yields rows of (time, thread, stack, value), and all views are made from
 * those.
 *
 * Here and in every other query, @cancellable may be NULL, and the errors are G_IO_ERROR_CANCELLED
 * and STK_ERROR_NO_DATA for a metric that the profile lacks. Queries may run in any thread.
 */
#pragma once

#include "analysis/metrics/scan.h"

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
/* The names of all metrics that Stoker can record, in a list that ends in NULL. Free only the list.
 */
const char **stk_metric_list_built_in (void);
/* A NULL @name finds the default metric, which every profile has, even an empty one. */
const StkMetric *stk_metric_find (const StkProfile *profile, const char *name, GError **error);

/* Gives @func the rows of the selection's metric, range and threads, in batches and in no
 * particular order. Transforms are not applied: paths.h maps these stacks to transformed ones.
 */
gboolean stk_metric_scan (const StkProfile *profile,
                          const StkSelection *selection,
                          StkMetricRowsFunc func,
                          gpointer user_data,
                          GCancellable *cancellable,
                          GError **error);

/* The same for a scan of which the caller has set the profile, the cancellable and where rows go.
 */
gboolean stk_scan_run (StkScan *self, const StkSelection *selection, GError **error);
/* How many scans, each with a part of its own, may share the work. */
guint stk_scan_count_parts (const StkProfile *profile, const StkMetric *metric);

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
