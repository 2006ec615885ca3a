/* Stretches of time to look at. They are never empty, and small enough to compute with whatever
 * times a file claims.
 */
#pragma once

#include "analysis/query/selection.h"

typedef struct
{
  gint64 from_ns;
  gint64 to_ns;
} StkTimeRange;

StkTimeRange stk_time_range_all (const StkProfile *profile);
StkTimeRange stk_time_range_selected (const StkProfile *profile, const StkSelection *selection);
gboolean stk_time_range_equal (StkTimeRange a, StkTimeRange b);

/* Moves any @range into @bounds, keeping its length if it can. */
StkTimeRange stk_time_range_fit (StkTimeRange range, StkTimeRange bounds);
/* Scales by @factor about @pivot, then moves by @shift. Both are fractions of the range. */
StkTimeRange stk_time_range_move (
    StkTimeRange self, StkTimeRange bounds, double pivot, double factor, double shift);

/* From a time to its fraction of the range, which may lie outside it, and back, which may not. */
double stk_time_range_locate (StkTimeRange self, gint64 time_ns);
gint64 stk_time_range_get_time (StkTimeRange self, double fraction);

/* The least step of 1, 2 or 5 times a power of ten that gives at most @n_steps. */
gint64 stk_time_range_choose_step (StkTimeRange self, double n_steps);
