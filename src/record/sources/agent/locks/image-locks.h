/* The agent reports a long wait in pieces, and a lock only by its address. This turns that into the
 * totals of one image's locks. */
#pragma once

#include "record/sources/agent/feature.h"
#include "record/sources/agent/locks/totals.h"

typedef struct
{
  StkSession *session;
  const StkAgentTime *time;
  StkImage *image;
  StkLockTotals *totals;
  GArray *last_waits; /* StkOpenSyncWait: those that were open when their threads ended */
  gint64 stuck_ns;    /* when a thread was last found in a long wait for a lock */
  struct
  {
    pid_t tid;
    StkThreadId thread;
  } recent_holders[16];
} StkImageLocks;

/* A thread's latest wait, as far as it has been added. */
typedef struct _StkOpenSyncWait
{
  StkSyncWait wait;
  StkThreadId thread;
  gint64 begin_ns; /* on the session's clock, like the other times here */
  gint64 added_ns;
  gint64 earlier_ns; /* of the sleeps that this one retries */
  gboolean has_pieces;

  StkThreadId holder;
  gint64 holder_seen_ns;
  const struct _StkOpenSyncWait *likely_holder; /* while the last waits are ended */
  guint64 mutex;                                /* of a condition */
  StkThreadId mutex_holder;
  gint64 mutex_seen_ns;
  guint n_held;
  guint64 held[STK_MAX_HELD_LOCKS];
} StkOpenSyncWait;

StkImageLocks *stk_image_locks_new (StkSession *session,
                                    const StkAgentTime *time,
                                    StkImage *image,
                                    StkLockQuota *quota);
void stk_image_locks_close (StkImageLocks *self);

/* The entry of what @wait is for. Its kind must be valid. */
StkLockEntry *stk_image_locks_open (StkImageLocks *self, const StkSyncWait *wait);
StkThreadId stk_image_locks_find_holder (StkImageLocks *self, pid_t inner_tid, gint64 time_ns);

/* Makes @wait the thread's latest, unless it already is. */
void
stk_image_locks_see_wait (StkImageLocks *self, StkOpenSyncWait *latest, const StkSyncWait *wait);
/* Adds the wait up to @end_ns. @flags are added to the row's. */
StkLockEntry *stk_image_locks_add_wait (StkImageLocks *self,
                                        StkOpenSyncWait *open,
                                        gint64 end_ns,
                                        StkWaitFlags flags);

/* Waits that have not ended, from open-waits.c. */

/* Adds what there is of a long wait, so that a hang shows while it lasts. */
void stk_image_locks_poll (StkImageLocks *self,
                           StkOpenSyncWait *latest,
                           StkLocksStatus *status,
                           gint64 time_ns);
/* Keeps the wait of a thread that will say no more. */
void
stk_image_locks_keep_wait (StkImageLocks *self, StkOpenSyncWait *latest, StkLocksStatus *status);
/* Adds the waits that were kept, each with the thread that holds its lock. */
void stk_image_locks_end_waits (StkImageLocks *self, gint64 time_ns);
