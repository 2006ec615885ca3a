/* Why a parked goroutine waits. The runtime's own codes for that change with each release, so this
 * goes by the functions that parked it.
 */
#pragma once

#include "record/sources/go/process.h"

typedef struct
{
  StkThreadState state;
  const char *on; /* nullable */
  guint flags;    /* StkSubjectFlags */

  /* For STK_STATE_LOCK. */
  guint64 lock;
  gboolean is_rwlock;
  gboolean is_reader;
  guint lock_caller; /* the index of the frame that asked for it */
  guint64 lock_call; /* that frame, as linked */
} StkGoWaitSite;

/* @frames have stack pointers, which lie in @bytes. Fails if they are not those of a wait. */
gboolean stk_go_wait_site_find (StkGoWaitSite *self,
                                const StkGoProcess *process,
                                const StkFrameList *frames,
                                const StkUnwindStack *bytes);

/* Since Go 1.24, sync's mutex is that of internal/sync. */
static inline const char *
stk_go_skip_internal (const char *name)
{
  return g_str_has_prefix (name, "internal/sync.") ? name + strlen ("internal/") : name;
}
