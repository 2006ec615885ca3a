/* In a shared folder, another user can plant a link that leads root's capture over any file. This
 * finds where a path leads without following such a link. The folder is then held open, so nobody
 * can swap a part of the path afterwards.
 */
#pragma once

#include <glib.h>
#include <sys/stat.h>

typedef struct
{
  int folder_fd;
  char *name;
  gboolean exists;
  struct stat entry; /* it is a link only if it is one of /proc's, or planted */
  /* It is another user's, and the way to it led through a folder that others may write to. */
  gboolean may_be_planted;
} StkSafePath;

/* Stops at a planted link, wherever in the path. Sets errno if there is no such folder. */
gboolean stk_safe_path_find (StkSafePath *self, const char *path);
void stk_safe_path_clear (StkSafePath *self);
