/* How "stoker locks -d" finds a running "stoker locks".
 *
 * A recording has a capture and a claim file, in a folder that only its user can enter, and holds a
 * lock on the claim while it runs. The kernel says who holds a lock, so a process is signalled only
 * if it is such a recording, and never for a file left behind.
 */
#pragma once

#include <glib.h>

typedef struct
{
  char *capture_path;
  char *path;
  int fd;
  gboolean is_own;
} StkClaim;

/* For a recording that is about to start. */
StkClaim *stk_claim_new (GError **error);
/* Tells those who wait that the capture is whole. */
void stk_claim_end_recording (StkClaim *self);

/* Stops this user's newest recording, and waits until its capture is whole. */
StkClaim *stk_claim_stop_other (GError **error);

/* A recording's own claim waits for those who still read the capture, and removes it. */
void stk_claim_free (StkClaim *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkClaim, stk_claim_free)
