/* A thousand queries that each take next to no computing are not the server's
 * fault: the cure is to ask less often. So the critical path stays with whoever asks.
 */
#pragma once

#include "analysis/waits/lane.h"

/* Sets is_round_trip in the lanes' waits, and flags those on a condition as waits for a reply. The
 * lanes' pieces don't hold the waits yet. */
void stk_lanes_find_round_trips (StkLane *lanes, guint n_lanes);
