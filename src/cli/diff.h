/* One file can be a comparison, and "report" then shows it as "diff" shows two. */
#pragma once

#include "cli/data.h"
#include "cli/input.h"

/* Returns the exit status. @threshold is NULL without --fail-above. */
int stk_report_comparison (const StkInputOptions *input,
                           const StkProfile *profile,
                           const char *path,
                           StkOutputFormat format,
                           int limit,
                           const double *threshold);
