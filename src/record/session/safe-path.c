#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "record/session/safe-path.h"

#define MAX_LINKS 40

void
stk_safe_path_clear (StkSafePath *self)
{
  if (self->folder_fd >= 0)
    close (self->folder_fd);
  g_free (self->name);
  *self = (StkSafePath){ .folder_fd = -1 };
}

static gboolean
enter (StkSafePath *self, const char *name, int flags)
{
  int fd = openat (self->folder_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

  if (fd < 0)
    return FALSE;
  if (self->folder_fd >= 0)
    close (self->folder_fd);
  self->folder_fd = fd;
  return TRUE;
}

static gboolean
is_shared (int folder_fd)
{
  struct stat status;

  return fstat (folder_fd, &status) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

/* Only the kernel can follow the links there: they may lead to a pipe, or to a deleted file. */
static gboolean
is_in_proc (int folder_fd)
{
  struct statfs system;

  return fstatfs (folder_fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Returns the text of a link, which is read from the very entry that is described, or NULL. */
static char *
look_at_entry (StkSafePath *self)
{
  int fd = openat (self->folder_fd, self->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
  char text[PATH_MAX];
  gssize length = -1;

  self->exists = fd >= 0 && fstat (fd, &self->entry) == 0;
  if (self->exists && S_ISLNK (self->entry.st_mode) && !is_in_proc (self->folder_fd))
    length = readlinkat (fd, "", text, sizeof text);
  if (fd >= 0)
    close (fd);
  return length >= 0 ? g_strndup (text, length) : NULL;
}

gboolean
stk_safe_path_find (StkSafePath *self, const char *path)
{
  g_autoptr (GString) rest = g_string_new (path);
  gboolean has_passed_shared = FALSE;

  g_return_val_if_fail (self != NULL && path != NULL, FALSE);

  *self = (StkSafePath){ .folder_fd = AT_FDCWD };
  if (!enter (self, *path == '/' ? "/" : ".", 0))
    return FALSE;

  for (guint n_links = 0; n_links <= MAX_LINKS;)
    {
      g_autofree char *link = NULL;
      gsize length;

      g_string_erase (rest, 0, (gssize) strspn (rest->str, "/"));
      length = strcspn (rest->str, "/");
      g_free (self->name);
      self->name = length > 0 ? g_strndup (rest->str, length) : g_strdup (".");
      g_string_erase (rest, 0, (gssize) length);

      link = look_at_entry (self);
      has_passed_shared |= is_shared (self->folder_fd);
      self->may_be_planted = has_passed_shared && self->exists && self->entry.st_uid != 0
                             && self->entry.st_uid != geteuid () && !is_in_proc (self->folder_fd);
      if (link != NULL ? self->may_be_planted : rest->len == 0)
        return TRUE;

      if (link == NULL && !enter (self, self->name, is_in_proc (self->folder_fd) ? 0 : O_NOFOLLOW))
        return FALSE;
      if (link != NULL && *link == '/' && !enter (self, "/", 0))
        return FALSE;
      if (link != NULL)
        g_string_prepend (rest, link);
      n_links += link != NULL;
    }

  errno = ELOOP;
  return FALSE;
}
