/* The agent sees that a write took long, and who read meanwhile. Only samples tell whether the
 * writer slept for want of room, or was copying or had no CPU. This joins the two.
 */
#pragma once

#include "analysis/waits/lane.h"

/* @writes and @sleeps are a thread's StkLaneWait, by their starts. A write that slept nearly
 * throughout is added to the end of the lane's waits. Any other gives its waker to the sleeps in
 * it.
 */
void stk_lane_add_writes (StkLane *lane, const GArray *writes, GArray *sleeps);
