#include "config.h"

#include "app/model/source-file.h"

#include <string.h>
#include <sys/stat.h>

#include "app/model/host.h"

#define MAX_SIZE (16 << 20)
#define MAX_VERSIONS 32

static GMutex mutex;
static GQueue versions; /* of StkSourceFile, the last read first */

static void
remember (const StkSourceFile *file)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mutex);

  for (GList *link = versions.head; link != NULL; link = link->next)
    {
      const StkSourceFile *version = link->data;

      if (version->modified_at_us == file->modified_at_us
          && g_str_equal (version->path, file->path))
        return;
    }

  g_queue_push_head (&versions,
                     g_memdup2 (&(StkSourceFile){ g_strdup (file->path), g_strdup (file->text),
                                                  file->modified_at_us },
                                sizeof *file));
  if (versions.length > MAX_VERSIONS)
    stk_source_file_free (g_queue_pop_tail (&versions));
}

char *
stk_source_file_recall (const char *path, gint64 at_us)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mutex);

  for (GList *link = versions.head; link != NULL; link = link->next)
    {
      const StkSourceFile *version = link->data;

      if (version->modified_at_us <= at_us && g_str_equal (version->path, path))
        return g_strdup (version->text);
    }
  return NULL;
}

static StkSourceFile *
read_file (const char *host_path)
{
  g_autofree char *path = stk_host_locate_file (host_path);
  g_autofree char *bytes = NULL;
  StkSourceFile *self;
  struct stat info;
  gsize size;

  /* The kernel's own files claim to be empty, and reading some of them blocks. */
  if (stat (path, &info) != 0 || !S_ISREG (info.st_mode) || info.st_size == 0
      || info.st_size > MAX_SIZE || !g_file_get_contents (path, &bytes, &size, NULL))
    return NULL;

  self = g_new (StkSourceFile, 1);
  self->path = g_strdup (host_path);
  self->text = g_utf8_make_valid (bytes, size);
  self->modified_at_us = info.st_mtim.tv_sec * G_USEC_PER_SEC + info.st_mtim.tv_nsec / 1000;
  remember (self);
  return self;
}

StkSourceFile *
stk_source_file_find (const char *path, const char *const *folders)
{
  StkSourceFile *self = read_file (path);

  for (const char *end = path; self == NULL && end != NULL; end = strchr (end + 1, '/'))
    for (const char *const *folder = folders; self == NULL && *folder != NULL; folder++)
      {
        g_autofree char *candidate = g_build_filename (*folder, end, NULL);

        self = read_file (candidate);
      }

  return self;
}

void
stk_source_file_free (StkSourceFile *self)
{
  g_free (self->path);
  g_free (self->text);
  g_free (self);
}

char *
stk_source_file_get_root (const char *path, const char *located)
{
  for (const char *end = strchr (path, '/'); end != NULL; end = strchr (end + 1, '/'))
    if (g_str_has_suffix (located, end) && strlen (located) > strlen (end))
      return g_strndup (located, strlen (located) - strlen (end));

  return g_path_get_dirname (located);
}
