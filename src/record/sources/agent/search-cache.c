#include "record/sources/agent/search-cache.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

typedef struct
{
  gint64 agent_time_ns; /* another build may search differently */
  guint64 entries[G_N_ELEMENTS (((StkRegion *) NULL)->searched_files)];
} Contents;

struct _StkSearchCache
{
  StkRegion *region;
  char *path;
  Contents contents;
};

StkSearchCache *
stk_search_cache_open (StkRegion *region, const char *agent_path)
{
  g_autofree Contents *saved = NULL;
  struct stat agent = { 0 };
  StkSearchCache *self;
  gsize size;

  g_return_val_if_fail (region != NULL && agent_path != NULL, NULL);

  stat (agent_path, &agent);
  self = g_new0 (StkSearchCache, 1);
  self->region = region;
  self->path = g_build_filename (g_get_user_cache_dir (), "stoker", "searched-code", NULL);
  self->contents.agent_time_ns =
      agent.st_ctim.tv_sec * G_GINT64_CONSTANT (1000000000) + agent.st_ctim.tv_nsec;

  if (g_file_get_contents (self->path, (char **) &saved, &size, NULL) && size == sizeof *saved
      && saved->agent_time_ns == self->contents.agent_time_ns)
    {
      self->contents = *saved;
      memcpy ((void *) region->searched_files, saved->entries, sizeof saved->entries);
    }
  return self;
}

/* Under sudo, the home may still be the caller's. */
static gboolean
is_home_ours (void)
{
  struct stat home;

  return stat (g_get_home_dir (), &home) == 0 && home.st_uid == geteuid ();
}

void
stk_search_cache_close (StkSearchCache *self)
{
  g_autofree char *folder = NULL;
  gconstpointer entries;

  g_return_if_fail (self != NULL);

  entries = (gconstpointer) self->region->searched_files;
  folder = g_path_get_dirname (self->path);
  if (memcmp (self->contents.entries, entries, sizeof self->contents.entries) != 0
      && is_home_ours () && g_mkdir_with_parents (folder, 0700) == 0)
    {
      memcpy (self->contents.entries, entries, sizeof self->contents.entries);
      g_file_set_contents_full (self->path, (const char *) &self->contents, sizeof self->contents,
                                G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    }
  g_free (self->path);
  g_free (self);
}
