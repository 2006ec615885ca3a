/* A thread that uses libsysprof-capture writes its events into memory that the profiler gave it.
 *
 * This is the reading end: a page with the positions, then a ring of Sysprof's frames. The target
 * can write all of it at any time, so a frame is copied out before it is believed, and the memory
 * is sealed against shrinking.
 */
#pragma once

#include <glib.h>

typedef struct _StkSysprofRing StkSysprofRing;

/* @fd gets the descriptor for the writer, which is the caller's to close. NULL on failure. */
StkSysprofRing *stk_sysprof_ring_new (int *fd);
void stk_sysprof_ring_free (StkSysprofRing *self);

/* Copies the next frame to @frame, and returns its size, or 0 if there is none. */
gsize stk_sysprof_ring_read (StkSysprofRing *self, guint8 frame[G_MAXUINT16]);
