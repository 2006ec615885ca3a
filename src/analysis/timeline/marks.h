/* A program may emit a mark or a reading thousands of times, too many to list. This sums them up by
 * name within a selection's range. A mark without a thread is in every selection.
 */
#pragma once

#include "analysis/query/selection.h"

typedef struct
{
  StkStringId category;
  StkStringId name;
  gint64 count;
  gint64 total_ns;
  gint64 min_ns;
  gint64 median_ns;
  gint64 max_ns;
} StkMarkGroup;

typedef struct
{
  StkCounterId counter;
  guint32 n_readings;
  double min;
  double mean;
  double max;
  double last;
} StkCounterSummary;

/* The guint32 index of each mark that touches the range, in time order. */
GArray *stk_marks_list (const StkProfile *profile, const StkSelection *selection);
/* A StkMarkGroup for each name among @marks, by total time and then by count. */
GArray *stk_marks_group (const StkProfile *profile, const GArray *marks);

/* A StkCounterSummary for each counter with readings in the range. */
GArray *stk_counters_summarize (const StkProfile *profile, const StkSelection *selection);
