/* A stall at night is over before anyone records it. A keeper is a flight recorder: it follows a
 * recording for any length of time, holds only its last stretch, and makes a capture of that at the
 * end and whenever “stoker save” asks.
 */
#pragma once

#include <gio/gio.h>

typedef struct _StkKeeper StkKeeper;

StkKeeper *stk_keeper_new (gint64 length_ns, GError **error);
void stk_keeper_free (StkKeeper *self);

/* Takes the next bytes of the recording's capture, and returns at once. */
void stk_keeper_take (StkKeeper *self, GBytes *bytes);
/* Once the recording is over, returns the capture of its last stretch. */
GBytes *stk_keeper_finish (StkKeeper *self, GError **error);

/* The age at which an event has certainly been forgotten. */
gint64 stk_keeper_get_memory_span (StkKeeper *self);
