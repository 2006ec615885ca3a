/* Node hashes, compresses and reads files on threads of its own, whose stacks have nothing of the
 * program's. But the wake-up that gave them the job has: this finds, for such work, the call that
 * asked for it, also through the runtime's own hand-overs in between.
 */
#pragma once

#include "analysis/waits/lane.h"

/* Sets client_stack in the lanes' pieces, which are complete and in order. */
void stk_lanes_find_clients (StkLane *lanes, const StkProfile *profile);
