/* How "stoker locks -d" finds a running "stoker locks".
 *
 * A recording has a capture and a pid file, in a folder that only its user can enter, and holds a
 * lock on the pid file while it runs. The kernel says who holds a lock, so a process is signalled
 * only if it is such a recording, and never for a file left behind.
 */
#pragma once

#include <glib.h>

typedef struct
{
  char *capture_path;
  char *path;
  int fd;
  gboolean is_own;
} StkPidFile;

/* For a recording that is about to start. */
StkPidFile *stk_pid_file_new (GError **error);
/* Tells those who wait that the capture is whole. */
void stk_pid_file_end_recording (StkPidFile *self);

/* Stops this user's newest recording, and waits until its capture is whole. */
StkPidFile *stk_pid_file_stop_other (GError **error);

/* A recording's own pid file waits for those who still read the capture, and removes it. */
void stk_pid_file_free (StkPidFile *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPidFile, stk_pid_file_free)
