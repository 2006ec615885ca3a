/* Marks nest: a frame holds a layout, which holds a style's update. In one row they would hide each
 * other, so each thread has a lane for each depth, and a mark lies below those that hold it.
 */
#pragma once

#include "analysis/timeline/timeline.h"

/* Deeper marks share the last lane. */
#define STK_MAX_MARK_LANES 6

guint stk_mark_lanes_count (const StkProfile *profile, StkThreadId thread);

/* The guint32 indexes of the marks to draw in a lane, in time order. Of those that start in one bin
 * it lists only the first and the last.
 */
GArray *stk_mark_lanes_list (const StkProfile *profile,
                             StkThreadId thread,
                             guint lane,
                             const StkBins *bins);
