/* What the writers of other viewers' formats start from: the rows of some metrics of a selection,
 * and a small profile that holds only what those refer to, with the transforms applied.
 */
#pragma once

#include "analysis/metrics/metric.h"
#include "formats/export.h"

typedef struct
{
  gint64 time_ns;
  gint64 value;
  StkThreadId thread;
  StkStackId stack; /* never empty */
  guint32 metric;   /* an index into the metrics that were asked for */
} StkExtractRow;

typedef enum
{
  STK_EXTRACT_TIMES = 1 << 0,    /* else there is one row for each thread, stack and metric */
  STK_EXTRACT_TIMELINE = 1 << 1, /* the profile also gets the selection's marks and readings */
} StkExtractFlags;

typedef struct
{
  StkProfile *profile;
  GArray *rows; /* StkExtractRow, by thread, time and stack */
} StkExtract;

StkExtract *stk_extract_new (const StkExport *export,
                             const StkMetric *const *metrics,
                             guint n_metrics,
                             StkExtractFlags flags,
                             GError **error);
void stk_extract_free (StkExtract *self);

/* Sums the rows from *@index on that have its thread, time and stack into one value for each
 * metric, and moves past them. Returns the first.
 */
const StkExtractRow *
stk_extract_take (const StkExtract *self, guint *index, gint64 *values, guint n_metrics);

/* The time between CPU samples that the recorder aimed at, or @fallback_ns. */
gint64 stk_get_sampling_period (const StkProfile *profile, gint64 fallback_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkExtract, stk_extract_free)
