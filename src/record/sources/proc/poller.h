/* Without perf, nothing tells when a thread runs or sleeps. So this polls each one's schedstat.
 *
 * That file gives the time spent running and waiting for a CPU, and how often the thread got one.
 * The rest of the time it slept. The first figure trails by up to a scheduler tick while the thread
 * runs, and the second while it waits, so the sum is settled when the thread is found asleep.
 */
#pragma once

#include "record/session/session-private.h"

typedef struct _StkProcPoller StkProcPoller;

/* Adds a process's unknown threads. It is called before the last known one is ended. */
typedef void (*StkThreadFinder) (gpointer data, pid_t pid);

/* Becomes the session's monitor of threads, so free it only once they are closed. */
StkProcPoller *
stk_proc_poller_new (StkSession *session, StkThreadFinder find_threads, gpointer finder_data);
void stk_proc_poller_free (StkProcPoller *self);

/* Starts on a thread that was there before the recording, and whose past must not count. */
void stk_proc_poller_adopt (StkProcPoller *self, StkTrackedThread *thread);

/* Looks at the threads that are due. Returns when it wants the next call. */
gint64 stk_proc_poller_tick (StkProcPoller *self, gint64 deadline_ns);
void stk_proc_poller_flush (StkProcPoller *self);
/* Looks at every thread. */
void stk_proc_poller_finish (StkProcPoller *self);

/* A thread's life counts from its first run, which is when it reports itself, so the wait for that
 * run is left out.
 */
static inline gint64
stk_proc_poller_get_queued_since_start (const StkSchedStat *totals)
{
  return totals->queued_ns - totals->queued_ns / MAX (totals->n_runs, 1);
}
