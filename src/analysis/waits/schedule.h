/* The critical path, gains and the list of waits all follow threads through time. The schedule is
 * their common index: a lane for each thread, computed once for a profile.
 */
#pragma once

#include "analysis/waits/lane.h"

/* By StkThreadId. They last as long as the profile. */
const StkLane *stk_lanes_get (const StkProfile *profile);

/* The part of the scope's range that the profile covers. It may be empty. */
void stk_scope_get_span (const StkScope *scope,
                         const StkProfile *profile,
                         gint64 *from_ns,
                         gint64 *to_ns);

/* Whether @wait joins a thread that had been left alone for long, and that ended just when it was
 * wanted. Such a thread was most likely told to stop through a flag, which no recording sees, and
 * so did not hold the waiter up with all that it did before.
 */
gboolean stk_lanes_is_dismissal (const StkLane *lanes, const StkLaneWait *wait);
