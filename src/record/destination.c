#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixoutputstream.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/error.h"
#include "record/destination.h"

#define PRIVATE_MODE 0600
#define MAX_NAME_LENGTH 64

struct _StkDestination
{
  char *path;
  char *created_path; /* the path itself, or a temporary file that replaces it at the commit */
  int fd;
  GOutputStream *stream;
};

static void
create (StkDestination *self)
{
  self->fd = open (self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
  if (self->fd >= 0)
    self->created_path = g_strdup (self->path);
}

static void
create_with_new_name (StkDestination *self, const char *target_name)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *date = g_date_time_format (now, "%Y%m%d-%H%M%S");
  g_autofree char *name = g_strndup (target_name + strspn (target_name, ".-"), MAX_NAME_LENGTH);
  guint attempt = 1;

  g_strcanon (name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-", '_');
  self->path = g_strdup_printf ("%s-%s.stoker", name, date);
  for (create (self); self->fd < 0 && errno == EEXIST; create (self))
    {
      g_free (self->path);
      self->path = g_strdup_printf ("%s-%s-%u.stoker", name, date, ++attempt);
    }
}

static void
create_replacement (StkDestination *self)
{
  g_autofree char *folder = g_path_get_dirname (self->path);
  g_autofree char *temporary = g_build_filename (folder, ".stoker-XXXXXX", NULL);

  self->fd = g_mkstemp_full (temporary, O_WRONLY | O_CLOEXEC, PRIVATE_MODE);
  if (self->fd >= 0)
    self->created_path = g_steal_pointer (&temporary);
}

/* Whether someone else may have put this entry in the way, in a folder such as /tmp. */
static gboolean
may_be_planted (const char *path, const struct stat *entry)
{
  g_autofree char *folder = g_path_get_dirname (path);
  struct stat status;

  return entry->st_uid != geteuid () && entry->st_uid != 0
         && (stat (folder, &status) != 0 || (status.st_mode & S_IWOTH) != 0);
}

static gboolean
open_named (StkDestination *self, GError **error)
{
  struct stat entry;

  if (lstat (self->path, &entry) != 0)
    {
      create (self);
      return TRUE;
    }

  if (may_be_planted (self->path, &entry) && (!S_ISREG (entry.st_mode) || geteuid () != 0))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_DENIED,
                   _ ("Cannot write “%s”: it belongs to another user; choose another file with -o"),
                   self->path);
      return FALSE;
    }

  if (S_ISREG (entry.st_mode))
    {
      if (faccessat (AT_FDCWD, self->path, W_OK, AT_EACCESS) != 0)
        return TRUE;
      create_replacement (self);
      if (self->fd >= 0 || errno != EACCES)
        return TRUE;
    }

  self->fd = open (self->path,
                   O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISLNK (entry.st_mode) ? 0 : O_NOFOLLOW));
  return TRUE;
}

static void
set_write_error (StkDestination *self, GError **error)
{
  int code = errno;

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
               _ ("Cannot write “%s”: %s; choose another file with -o"),
               self->path != NULL ? self->path : "-", g_strerror (code));
}

StkDestination *
stk_destination_open (
    const char *path, const char *target_name, uid_t uid, gid_t gid, GError **error)
{
  g_autoptr (StkDestination) self = g_new0 (StkDestination, 1);

  self->fd = -1;
  if (path == NULL)
    create_with_new_name (self, target_name);
  else if (g_str_equal (path, "-"))
    self->fd = fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  else
    {
      self->path = g_strdup (path);
      if (!open_named (self, error))
        return NULL;
    }

  if (self->fd < 0
      || (self->created_path != NULL && uid != geteuid () && fchown (self->fd, uid, gid) != 0))
    {
      set_write_error (self, error);
      return NULL;
    }
  if (isatty (self->fd))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("A capture is not for a terminal; redirect it, or name a file with -o"));
      return NULL;
    }

  self->stream = g_unix_output_stream_new (self->fd, FALSE);
  return g_steal_pointer (&self);
}

gboolean
stk_destination_commit (StkDestination *self, GError **error)
{
  gboolean done = TRUE;
  struct stat status;

  if (self->created_path != NULL)
    done = rename (self->created_path, self->path) == 0;
  else if (self->path != NULL && fstat (self->fd, &status) == 0 && S_ISREG (status.st_mode))
    {
      fchmod (self->fd, PRIVATE_MODE);
      done = ftruncate (self->fd, 0) == 0;
    }

  if (done)
    g_clear_pointer (&self->created_path, g_free);
  else
    set_write_error (self, error);
  return done;
}

void
stk_destination_free (StkDestination *self)
{
  if (self->created_path != NULL)
    unlink (self->created_path);
  g_clear_object (&self->stream);
  if (self->fd >= 0)
    close (self->fd);
  g_free (self->created_path);
  g_free (self->path);
  g_free (self);
}

GOutputStream *
stk_destination_get_stream (StkDestination *self)
{
  return self->stream;
}

const char *
stk_destination_get_path (StkDestination *self)
{
  return self->path;
}

gboolean
stk_destination_is_standard_output (StkDestination *self)
{
  struct stat own;
  struct stat standard;

  if (self->path == NULL)
    return TRUE;
  return fstat (self->fd, &own) == 0 && fstat (STDOUT_FILENO, &standard) == 0
         && !S_ISCHR (own.st_mode) && own.st_dev == standard.st_dev
         && own.st_ino == standard.st_ino;
}
