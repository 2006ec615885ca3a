/* Finds where a path leads, without following a link that another user may have planted. The folder
 * is then held open, so nobody can swap a part of the path afterwards.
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
} StkPlace;

/* Stops at a planted link, wherever in the path. Sets errno if there is no such folder. */
gboolean stk_place_find (StkPlace *self, const char *path);
void stk_place_clear (StkPlace *self);
