/* Polling misses a thread that starts and ends between two looks, and the last run of every other.
 * But a process's own CPU clock counts its ended threads, and its stat the children that it has
 * waited for. What those show beyond the threads that were seen is written as missed time.
 */
#pragma once

#include "record/session/session-private.h"

typedef struct _StkMissedTime StkMissedTime;

StkMissedTime *stk_missed_time_new (StkSession *session);
void stk_missed_time_free (StkMissedTime *self);

/* Reads the clocks, if that is due or @at_once. Call it after the threads have been looked at. */
void stk_missed_time_measure (StkMissedTime *self, gboolean at_once);
/* Writes what is certain, or with @is_last all. */
void stk_missed_time_flush (StkMissedTime *self, gboolean is_last);
