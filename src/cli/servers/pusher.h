/* A fleet needs a store, and Pyroscope is one. A pusher follows a recording and sends it there, a
 * stretch at a time. An event goes with the stretch in which the recorder wrote it, however late
 * that was, so the stretches add up to the whole.
 */
#pragma once

#include "cli/servers/endpoint.h"

typedef struct _StkPusher StkPusher;

StkPusher *stk_pusher_new (const StkEndpoint *endpoint, gint64 interval_ns, GError **error);
void stk_pusher_free (StkPusher *self);

/* Takes the next bytes of the recording's capture, and returns at once. */
void stk_pusher_take (StkPusher *self, GBytes *bytes);
/* Once the recording is over, sends the last stretch, and says how all of them fared. */
void stk_pusher_finish (StkPusher *self);
