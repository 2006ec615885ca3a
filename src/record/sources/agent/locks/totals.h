/* A hot lock is waited for millions of times, and its holders are only sampled, yet the capture has
 * to stay small and its sums exact. This keeps the totals of one address space's locks, and writes
 * their rows.
 *
 * Short waits are merged while they are many. Holders' claims are only paid out of waiting that has
 * been added, and what nobody claims goes to STK_NAME_UNKNOWN when the lock ends. So each lock's
 * blame adds up to its waiting exactly, whatever was sampled, lost or forged.
 */
#pragma once

#include "profile/builder.h"

#define STK_NAME_OTHER_LOCKS "[other locks]"

/* Shared by all address spaces. Once it is used up, new locks are pooled as STK_NAME_OTHER_LOCKS.
 */
typedef struct
{
  guint capacity;   /* in pairs of lock and call site */
  guint n_pairs[2]; /* by whether the lock is an idle one, so that those can't crowd others out */
  guint n_locks[2]; /* likewise, with those that have ended */
  guint64 n_pooled_waits;
} StkLockQuota;

typedef struct _StkLockTotals StkLockTotals;
typedef struct _StkLockEntry StkLockEntry;

/* Fills in the symbol and the kind of a lock, at its first wait. */
typedef void (*StkLockNamer) (gpointer user_data, StkLock *lock, gint64 time_ns);

/* A @capacity of 0 is the default. */
void stk_lock_quota_init (StkLockQuota *self, guint capacity);
void stk_lock_quota_report (const StkLockQuota *self, StkBuilder *builder);

StkLockTotals *stk_lock_totals_new (StkBuilder *builder,
                                    StkLockQuota *quota,
                                    StkLockNamer namer,
                                    gpointer user_data);
/* Hands the builder all that is held back. */
void stk_lock_totals_flush (StkLockTotals *self);
/* Ends every lock, flushes, and frees the totals. */
void stk_lock_totals_close (StkLockTotals *self);

/* Finds the lock with the address of @lock, or a new one if the address has been reused. That is
 * told by the type and the origin, or else by the first wait. The entry lasts as long as the
 * totals.
 */
StkLockEntry *stk_lock_totals_open (StkLockTotals *self, const StkLock *lock);
void stk_lock_totals_note_destroyed (StkLockTotals *self, guint64 address);

/* These ignore the row's lock. @ticket is any number that grows with each claim to a lock. A claim
 * has the event STK_WAIT_SLEEP_SHARED if its holder was one of the readers.
 */
void stk_lock_totals_add_wait (StkLockTotals *self, StkLockEntry *entry, const StkWait *wait);
void stk_lock_totals_add_claim (StkLockTotals *self,
                                StkLockEntry *entry,
                                const StkBlame *claim,
                                guint64 ticket);
/* Adds to the claim with @ticket, which may be yet to come. */
void stk_lock_totals_add_delay (
    StkLockTotals *self, StkLockEntry *entry, guint64 ticket, gint64 end_ns, gint64 delay_ns);

/* When the lock was last seen to be let go, or 0. */
gint64 stk_lock_entry_get_release_time (const StkLockEntry *self);
