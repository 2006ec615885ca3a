/* A recorder has no time to spare: while it does anything else, its rings overflow. So whatever
 * works on a running recording follows its capture on another thread, as the window does, and has a
 * profile of its own.
 */
#pragma once

#include "analysis/edit/condenser.h"

typedef struct _StkFollower StkFollower;

/* Called on the follower's thread, each time that the profile has grown. */
typedef void (*StkFollowFunc) (gpointer data, StkBuilder *builder, StkCondenser *condenser);

/* It starts its thread with the first bytes, so that one may be made before a fork. */
StkFollower *stk_follower_new (StkFollowFunc func, gpointer data);
void stk_follower_free (StkFollower *self);

/* Queues the capture's next bytes, and returns at once. */
void stk_follower_take (StkFollower *self, GBytes *bytes);
/* Waits until all bytes have been followed. There must be no more. */
void stk_follower_finish (StkFollower *self);

/* Calls @func on this thread, once the recording has reached @time_ns or is over. */
void stk_follower_visit (StkFollower *self, gint64 time_ns, StkFollowFunc func, gpointer data);
