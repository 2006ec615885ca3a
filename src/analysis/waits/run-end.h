/* The critical path says what held a run up only if the run ended because its work was done. A
 * server ends when it is told to, and a benchmark when its time is up.
 */
#pragma once

#include "analysis/waits/critical-path.h"

/* When the thread got its first request from outside the recording, or STK_TIME_MAX. */
gint64 stk_lane_find_first_request (const StkLane *lane);

/* @path is that of the whole run. */
gboolean stk_run_has_own_end (const StkProfile *profile, const StkCriticalPath *path);
