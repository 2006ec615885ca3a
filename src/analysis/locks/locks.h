/* The threads that wait for a lock are seldom at fault; the one that holds it is. So this lists
 * each lock with both its waiters and its holders, and the waits that never ended.
 */
#pragma once

#include "analysis/locks/deadlock.h"
#include "analysis/metrics/metric.h"
#include "analysis/query/histogram.h"

/* A function in the user's own code that waited for a lock, or held it. */
typedef struct
{
  StkFunctionId function; /* that of "[unknown]" for waiting that no holder is known for */
  StkStackId stack;       /* its heaviest */
  gint64 count;           /* 0 for a holder */
  gint64 wait_ns;
} StkLockSite;

typedef struct
{
  StkLockId lock;
  StkWaitEvent event;
  gboolean is_idle; /* a condition, semaphore or barrier */
  char *name;
  gint64 count;
  gint64 wait_ns;
  gint64 max_ns;
  StkHistogram waits; /* by nanoseconds */
  GArray *callers;    /* StkLockSite, by time */
  GArray *holders;    /* the same; they add up to wait_ns, or are empty if nothing records them */
} StkLockCost;

typedef struct
{
  StkProfile *profile;
  gint64 count; /* these two leave out idle waits */
  gint64 wait_ns;
  GPtrArray *locks;   /* StkLockCost for each lock and event, by time, and the idle ones last */
  GArray *open_waits; /* as stk_find_open_waits() gives them */
  guint n_cycles;
} StkLockReport;

/* The selection picks the waits, and its metric is ignored. */
StkLockReport *stk_lock_report_new (const StkProfile *profile,
                                    const StkSelection *selection,
                                    GCancellable *cancellable,
                                    GError **error);
void stk_lock_report_free (StkLockReport *self);
/* Fails, saying what to do instead, unless waits for locks were recorded. */
gboolean stk_profile_check_locks (const StkProfile *profile, GError **error);

/* Its variable, as in "server+28", or else the place that created it or first waited for it. */
char *stk_lock_describe (const StkProfile *profile, StkLockId lock);
/* By lock, the first one that goes by the same name. It lasts as long as the profile. */
const StkLockId *stk_lock_namesakes_get (const StkProfile *profile);
gboolean stk_lock_has_variable (const StkProfile *profile, StkLockId lock);
/* The function that created it, or else first waited for it, or 0. */
StkFunctionId stk_lock_get_maker (const StkProfile *profile, StkLockId lock);
/* For people: "mutex", "GMutex", "condition". */
const char *stk_lock_get_kind (const StkProfile *profile, StkLockId lock);
/* "worker (12) waits in push for queue_lock, held by main (11)" */
char *stk_open_wait_describe (const StkProfile *profile, const StkOpenWait *wait);

/* lockstat's names: "adaptive_mutex", "misc"; "sleep_shared" */
const char *stk_lock_type_get_name (StkLockType type);
const char *stk_wait_event_get_name (StkWaitEvent event);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkLockReport, stk_lock_report_free)
