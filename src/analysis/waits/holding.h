/* Where a holder let go says little of why it held on. This charges each wait for a lock to what
 * the holder was doing meanwhile.
 */
#pragma once

#include "analysis/waits/shares.h"

/* For the scope's locks, whatever its range and threads. No share is passed on, and of a share's
 * piece only the stack counts. Waits shorter than @quantum_ns are sampled: one is followed for each
 * quantum of them. With 0, all are.
 */
void stk_holding_share_out (const StkProfile *profile,
                            const StkScope *scope,
                            gint64 quantum_ns,
                            StkShareFunc func,
                            gpointer user_data);
