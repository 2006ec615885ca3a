/* Perf's last record of a thread comes before the kernel has freed it, and that can be a third of
 * the CPU time of a server that starts a thread for each request. The process's own clock has that
 * time. This writes what the clock shows beyond the running of its threads.
 */
#pragma once

#include "record/session/session-private.h"

typedef struct _StkEndings StkEndings;

StkEndings *stk_endings_new (StkSession *session);
void stk_endings_free (StkEndings *self);

void stk_endings_see_thread (StkEndings *self, const StkTrackedThread *ended);
/* Call it when the threads' running has just been accounted for. */
void stk_endings_flush (StkEndings *self);
