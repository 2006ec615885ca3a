#pragma once

#include "analysis/metrics/weights.h"
#include "analysis/trees/functions.h"

/* The StkLineCost of each line of @function that has a cost, by file and line. */
GArray *stk_source_lines_new (const StkProfile *profile,
                              const StkWeights *weights,
                              const StkPaths *paths,
                              StkFunctionId function);
