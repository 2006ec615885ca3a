/* What recording costs depends on the program and on the machine, so no fixed rates suit all. This
 * compares the cost with a budget, and says by what factor sampling has to be thinned.
 *
 * Cost beyond the budget is a debt. A small one is borne, so that a short run or a burst keeps its
 * detail. While it is large and grows, the factor doubles; once it is paid off, the factor halves.
 */
#pragma once

#include "record/session/clock.h"

#define STK_OVERHEAD_INTERVAL (50 * STK_MILLISECOND)
#define STK_OVERHEAD_MAX_THINNING 8

/* Sums since the recording began. */
typedef struct
{
  gint64 time_ns;
  gint64 cost_ns;
  gint64 run_ns; /* of the program */
} StkOverheadReading;

/* Set the first two members, the second to 1, and leave the rest at zero. */
typedef struct
{
  guint percent;  /* of the program's CPU time, or of one core if that is more; 0 for no budget */
  guint thinning; /* a power of two */

  gint64 debt_ns;
  gint64 changed_ns;
  StkOverheadReading last;
} StkOverhead;

/* Call it about once in STK_OVERHEAD_INTERVAL. */
void stk_overhead_review (StkOverhead *self, StkOverheadReading now);
