/* A function's time on the critical path overstates what fixing it gains: the next bottleneck takes
 * over, or the CPUs run out. So the run is replayed without the function.
 *
 * In the replay each thread keeps the order and the lengths of all that it did, and goes on from a
 * wait when its waker has got as far as it had. Where more threads would then run than there are
 * CPUs, time stretches. Hand-overs at which nobody had to wait are unknown, so a gain is "up to".
 */
#pragma once

#include "analysis/metrics/metric.h"
#include "analysis/query/selection.h"

/* A gain is of the whole run, so it is shown only with the critical path of that. */
gboolean stk_gain_goes_with (const StkMetric *metric, const StkSelection *selection);

/* How much sooner the run would end if @function, with all that it calls, took no time. */
gint64 stk_gain_estimate (const StkProfile *profile, StkFunctionId function);
/* The same for the stacks whose byte in @stacks is not 0. */
gint64 stk_gain_estimate_for_stacks (const StkProfile *profile, const guint8 *stacks);
