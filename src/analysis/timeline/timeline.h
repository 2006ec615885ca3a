/* What a timeline and a chart draw. threads.h gives the order of the threads.
 *
 * The first call for a profile builds an index, so make it in a worker. From then on the cost
 * follows the number of bins, not that of events.
 */
#pragma once

#include "analysis/query/selection.h"

/* [from_ns, to_ns) in equal parts. */
typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
  guint n_bins;
} StkBins;

/* A @bin of n_bins gives the end. */
static inline gint64
stk_bins_get_start (const StkBins *self, guint bin)
{
  return (gint64) (self->from_ns + ((__int128) self->to_ns - self->from_ns) * bin / self->n_bins);
}

typedef struct
{
  float shares[STK_N_STATES]; /* of the bin's time; together at most 1 */
} StkStateBin;

/* Builds every index that the calls here use. */
void stk_timeline_prepare (const StkProfile *profile);

/* Each of these fills in bins->n_bins results. */
void stk_timeline_bin_states (const StkProfile *profile,
                              StkThreadId thread,
                              const StkBins *bins,
                              StkStateBin *results);
/* Only the stacks for which @is_wanted has a 1. This one looks at every sample in the bins. */
void stk_timeline_bin_stacks (const StkProfile *profile,
                              StkThreadId thread,
                              const guint8 *is_wanted,
                              const StkBins *bins,
                              StkStateBin *results);
/* The highest value in each bin, or NaN before the first. They return the highest of all time. */
double stk_timeline_bin_heap (const StkProfile *profile, const StkBins *bins, double *results);
double stk_timeline_bin_counter (const StkProfile *profile,
                                 StkCounterId counter,
                                 const StkBins *bins,
                                 double *results);

/* What a thread did at a time, or else at most @tolerance_ns from it. NULL if nothing is known. */
const StkSample *stk_timeline_find_sample (const StkProfile *profile,
                                           StkThreadId thread,
                                           gint64 time_ns,
                                           gint64 tolerance_ns);
/* The same for its waits for locks. @holder gets the thread that held the lock, or 0. */
const StkWait *stk_timeline_find_wait (const StkProfile *profile,
                                       StkThreadId thread,
                                       gint64 time_ns,
                                       gint64 tolerance_ns,
                                       StkThreadId *holder);

typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
  StkFunctionId function;
  guint32 depth; /* 0 for the outermost function */
  gboolean inlined;
} StkChartBox;

/* One thread's stacks along time, as StkChartBox that are no narrower than a bin. Only the
 * transforms of @selection, which may be NULL, matter. Boxes from @max_depth on are left out.
 */
GArray *stk_chart_layout (const StkProfile *profile,
                          const StkSelection *selection,
                          StkThreadId thread,
                          const StkBins *bins,
                          guint32 max_depth);
