/* The captures that were opened or saved lately, kept in the desktop's list of recent files. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  char *uri;
  char *name;
  char *folder;        /* for people */
  gboolean is_unsaved; /* a recording that was left behind */
  gint64 used_at_s;
} StkRecentFile;

void stk_recent_files_add (GFile *file);
/* An array of StkRecentFile that still exist: unsaved recordings first, then the latest first. */
GArray *stk_recent_files_list (void);
/* Calls @callback with @owner whenever the list may have changed, for as long as @owner lives. */
void stk_recent_files_watch (GCallback callback, gpointer owner);

/* The last part of a file's name, as text that is safe to show. */
char *stk_file_get_display_name (GFile *file);
