/* Most waiting costs nothing: a worker has no job, a server no request. A wait is blocked if it
 * held up work that had begun, and otherwise idle. This decides which, for each place where a
 * thread waits. docs/manual/waits.md has the rules.
 */
#pragma once

#include "analysis/waits/lane.h"

typedef struct _StkIdleWaits StkIdleWaits;

/* It lasts as long as the profile. */
const StkIdleWaits *stk_idle_waits_get (const StkProfile *profile);

/* @index is among the waits of the thread's lane. */
gboolean stk_idle_waits_has (const StkIdleWaits *self, StkThreadId thread, guint index);

/* Whether threads wait there for a lock only to take their turn at waiting for work. */
gboolean stk_idle_waits_is_turn (const StkIdleWaits *self, StkStackId stack);

/* Whether the critical path says what held the run up: the run came to its own end, and the path is
 * not mostly idle, as a server's is.
 */
gboolean stk_idle_waits_trust_path (const StkIdleWaits *self);
