/* A server may be slow, away or overloaded for hours, and neither the program nor the recording may
 * notice. A sender posts profiles in order on a thread of its own, tries again where that can help,
 * and drops the oldest once too many wait.
 */
#pragma once

#include "cli/servers/endpoint.h"

typedef struct _StkSender StkSender;

/* It starts its thread with the first profile. */
StkSender *stk_sender_new (const StkEndpoint *endpoint, GError **error);
void stk_sender_free (StkSender *self);

/* Takes @profile, which covers these times since 1970, and returns at once. */
void stk_sender_add (StkSender *self, GBytes *profile, gint64 from_us, gint64 until_us);
/* Gives what still waits a few seconds, and says how many profiles were sent and dropped. */
void stk_sender_finish (StkSender *self);
