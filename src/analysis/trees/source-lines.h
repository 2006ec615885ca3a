/* Paths know only functions, so the cost of a function's lines has to come from the stacks
 * themselves.
 */
#pragma once

#include "analysis/metrics/weights.h"

typedef struct
{
  gint64 self;
  gint64 total;
  StkStringId file;
  guint32 line;
} StkLineCost;

/* The StkLineCost of each line of @function that has a cost, by file and line. */
GArray *stk_source_lines_new (const StkProfile *profile,
                              const StkWeights *weights,
                              const StkPaths *paths,
                              StkFunctionId function);

typedef struct
{
  gint64 self;
  gint64 total;
  StkFrameId frame;
} StkFrameCost;

/* The same for each frame that is in @function, or in which it is inlined; in no order. */
GArray *stk_frame_costs_new (const StkProfile *profile,
                             const StkWeights *weights,
                             const StkPaths *paths,
                             StkFunctionId function);
