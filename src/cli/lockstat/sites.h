/* Waiting by table, lock and call site, filtered and merged as the flags ask. */
#pragma once

#include "cli/lockstat/options.h"
#include "profile/profile.h"

typedef struct
{
  guint32 table;
  guint32 lock; /* equal for the sites of one lock, or of locks that are merged */
  const char *caller;
  const char *lock_name;
  gint64 count;
  gint64 wait_ns;
} StkLockstatSite;

/* The StkLockstatSite of a profile, by table and lock. Their names are interned strings. Fails if
 * -L or -F names what has no waits.
 */
GArray *stk_lockstat_list_sites (const StkProfile *profile,
                                 const StkLockstatOptions *options,
                                 GError **error);

const char *stk_lockstat_get_title (guint32 table);
