/* A differential folded file, or a pprof file made with -diff_base, holds two profiles. It is read
 * as one whose earlier side is negated, in threads of its own, so that every view shows the change.
 * This takes the sides apart again, to be compared as two files would be.
 */
#pragma once

#include "profile/profile.h"

typedef enum
{
  STK_SIDE_BEFORE,
  STK_SIDE_AFTER,
} StkSide;

/* Returns NULL unless @profile is a comparison. */
StkProfile *stk_comparison_get_side (const StkProfile *profile, StkSide side);
