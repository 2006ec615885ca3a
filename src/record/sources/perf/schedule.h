/* Samples say where a thread runs, but nothing of the time between. This follows each thread on and
 * off the CPU through perf's context-switch records, and gives its ledger every stretch as running,
 * preempted or asleep.
 *
 * A sleeper's stack is probed from outside; the records prove a probe good, if no switch fell
 * inside it. Where records were lost, the thread's CPU clock says how much of the gap was running.
 */
#pragma once

#include "record/session/session-private.h"

typedef struct _StkSchedule StkSchedule;

typedef enum
{
  STK_ACTIVITY_RUNNING,
  STK_ACTIVITY_RUNNABLE,
  STK_ACTIVITY_ASLEEP,
} StkActivity;

/* Becomes the session's monitor of threads, so free it only once they are closed. */
StkSchedule *stk_schedule_new (StkSession *session);
void stk_schedule_free (StkSchedule *self);

/* Starts on a thread that was there before the recording. The first record may correct the guess.
 */
void stk_schedule_adopt (StkSchedule *self, StkTrackedThread *thread, StkActivity guess);

/* Records, in time order. The first of these also serves for a new thread. */
void
stk_schedule_switch (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns, StkActivity next);
void stk_schedule_see_running (StkSchedule *self, StkTrackedThread *thread, gint64 time_ns);
/* Samples were lost, and with @of_switches any other record may be missing until the next tick. */
void stk_schedule_see_loss (StkSchedule *self, gboolean of_switches);

/* Call it when all records up to @time_ns are in. Returns when it wants the next call. */
gint64 stk_schedule_tick (StkSchedule *self, gint64 time_ns, gint64 deadline_ns);

/* A thread that ends while records are being lost takes its CPU clock with it. But perf itself
 * counts the running of all tasks, ended or not. Give that total right after a tick: now and then,
 * and whenever the first of these says so.
 */
gboolean stk_schedule_needs_total (StkSchedule *self);
void stk_schedule_see_total (StkSchedule *self, gint64 run_ns);

/* Of all threads so far. */
gint64 stk_schedule_get_run_time (StkSchedule *self);

/* Accounts for the time up to the last tick. */
void stk_schedule_flush (StkSchedule *self);
/* Probes whatever still sleeps, at any cost. */
void stk_schedule_finish (StkSchedule *self);
