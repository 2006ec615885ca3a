/* A ring says only who writes to it, while features think of processes and threads that start, exec
 * and end. This follows those, and hands each message to its feature. */
#pragma once

#include "record/sources/agent/feature.h"

typedef struct _StkDispatcher StkDispatcher;

/* Creates the features. */
StkDispatcher *stk_dispatcher_new (StkSession *session, StkRegion *region, const StkClock *clock);
void stk_dispatcher_free (StkDispatcher *self);

/* Bit n is set if StkFeatureId n is wanted. */
guint stk_dispatcher_get_features (StkDispatcher *self);
gboolean stk_dispatcher_has_heard (StkDispatcher *self);
/* Whether the latest round brought hundreds of thousands of messages a second. */
gboolean stk_dispatcher_is_busy (StkDispatcher *self);
/* Whether a ring was overwritten. Its writer will wait for ever unless the agents are stopped. */
gboolean stk_dispatcher_is_damaged (StkDispatcher *self);

/* Returns TRUE if it stopped at the deadline, which is on the session's clock. */
gboolean stk_dispatcher_drain (StkDispatcher *self, gint64 deadline_ns);
void stk_dispatcher_flush (StkDispatcher *self);
/* Reads what is left, and ends every image. */
void stk_dispatcher_finish (StkDispatcher *self);
