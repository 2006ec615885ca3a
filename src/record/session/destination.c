#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixoutputstream.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sudo.h"
#include "capture/reader.h"
#include "record/session/destination.h"
#include "record/session/safe-path.h"

#define PRIVATE_MODE 0600
#define MAX_NAME_LENGTH 64

struct _StkDestination
{
  char *path;
  StkSafePath place;
  char *created_name; /* the place's own, or a temporary one that replaces it at the commit */
  int fd;
  GOutputStream *stream;
};

static void
create (StkDestination *self, const char *name)
{
  self->fd =
      openat (self->place.folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
  if (self->fd >= 0)
    self->created_name = g_strdup (name);
}

static void
create_with_new_name (StkDestination *self, const char *target_name)
{
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *date = g_date_time_format (now, "%Y%m%d-%H%M%S");
  g_autofree char *name = g_strndup (target_name + strspn (target_name, ".-"), MAX_NAME_LENGTH);
  guint attempt = 1;

  g_strcanon (name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-", '_');
  self->place.folder_fd = AT_FDCWD;
  self->path = g_strdup_printf ("%s-%s.stoker", name, date);
  for (create (self, self->path); self->fd < 0 && errno == EEXIST; create (self, self->path))
    {
      g_free (self->path);
      self->path = g_strdup_printf ("%s-%s-%u.stoker", name, date, ++attempt);
    }
  self->place.name = g_strdup (self->path);
}

static void
create_replacement (StkDestination *self)
{
  char name[32];

  do
    {
      g_snprintf (name, sizeof name, ".stoker-%08x", g_random_int ());
      create (self, name);
    }
  while (self->fd < 0 && errno == EEXIST);
}

/* Another user's file is never written into, though it may be replaced. */
static gboolean
is_forbidden (const StkSafePath *place)
{
  struct stat folder;

  if (!place->may_be_planted)
    return FALSE;
  return !S_ISREG (place->entry.st_mode) || fstat (place->folder_fd, &folder) != 0
         || (geteuid () != 0 && (folder.st_mode & (S_ISVTX | S_IWOTH)) != 0);
}

/* Whether writing there would destroy something other than an earlier capture. */
static gboolean
holds_other_data (const StkSafePath *place)
{
  struct stat status;
  guint8 head[64];
  gssize size = -1;
  int fd;

  if (fstatat (place->folder_fd, place->name, &status, 0) != 0)
    return FALSE;
  if (!S_ISREG (status.st_mode) || status.st_size == 0)
    return S_ISBLK (status.st_mode);

  if ((fd = openat (place->folder_fd, place->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) >= 0)
    {
      size = read (fd, head, sizeof head);
      close (fd);
    }
  return size < 0 || !stk_capture_recognise (head, size);
}

static gboolean
open_named (StkDestination *self, GError **error)
{
  const StkSafePath *place = &self->place;

  if (!stk_safe_path_find (&self->place, self->path))
    return TRUE;
  if (!place->exists)
    {
      create (self, place->name);
      return TRUE;
    }

  if (is_forbidden (place))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_DENIED,
                   _ ("Cannot write “%s”: it belongs to another user; choose another file with -o"),
                   self->path);
      return FALSE;
    }

  if (holds_other_data (place))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("Will not replace “%s”, which is not a capture; remove it, or choose another "
                      "file with -o"),
                   self->path);
      return FALSE;
    }

  if (S_ISREG (place->entry.st_mode))
    {
      if (faccessat (place->folder_fd, place->name, W_OK, AT_EACCESS) != 0)
        return TRUE;
      create_replacement (self);
      if (self->fd >= 0 || errno != EACCES || place->may_be_planted)
        return TRUE;
    }

  self->fd =
      openat (place->folder_fd, place->name,
              O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISLNK (place->entry.st_mode) ? 0 : O_NOFOLLOW));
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

  g_return_val_if_fail (path != NULL || target_name != NULL, NULL);

  self->fd = self->place.folder_fd = -1;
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
      || (self->created_name != NULL && uid != geteuid () && fchown (self->fd, uid, gid) != 0))
    {
      set_write_error (self, error);
      return NULL;
    }
  if (self->created_name != NULL && uid == geteuid ())
    stk_sudo_give_to_caller (self->fd);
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

  g_return_val_if_fail (self->fd >= 0, FALSE);

  if (self->created_name != NULL)
    done = renameat (self->place.folder_fd, self->created_name, self->place.folder_fd,
                     self->place.name)
           == 0;
  else if (self->path != NULL && fstat (self->fd, &status) == 0 && S_ISREG (status.st_mode))
    {
      fchmod (self->fd, PRIVATE_MODE);
      done = ftruncate (self->fd, 0) == 0;
    }

  if (done)
    g_clear_pointer (&self->created_name, g_free);
  else
    set_write_error (self, error);
  return done;
}

gboolean
stk_destination_write_whole (StkDestination *self, GBytes *capture, GError **error)
{
  gboolean is_new = stk_destination_is_new (self);

  return (is_new || stk_destination_commit (self, error))
         && g_output_stream_write_all (self->stream, g_bytes_get_data (capture, NULL),
                                       g_bytes_get_size (capture), NULL, NULL, error)
         && (!is_new || stk_destination_commit (self, error));
}

void
stk_destination_free (StkDestination *self)
{
  if (self->created_name != NULL)
    unlinkat (self->place.folder_fd, self->created_name, 0);
  stk_safe_path_clear (&self->place);
  g_clear_object (&self->stream);
  if (self->fd >= 0)
    close (self->fd);
  g_free (self->created_name);
  g_free (self->path);
  g_free (self);
}

gboolean
stk_destination_is_new (StkDestination *self)
{
  return self->created_name != NULL;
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
