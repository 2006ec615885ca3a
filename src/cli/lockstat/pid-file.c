#include "config.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/lockstat/pid-file.h"

#define PREFIX "locks-"
#define CAPTURE_SUFFIX ".stoker"
/* A pid file without a lock that is younger may be about to get one, or still be read. */
#define STALE_AFTER_S 3600

/* The bytes of a pid file that are locked. */
enum
{
  RECORDING,
  READING,
};

static gboolean
is_own_folder (const char *path, mode_t forbidden_mode)
{
  struct stat status;

  return lstat (path, &status) == 0 && S_ISDIR (status.st_mode) && status.st_uid == geteuid ()
         && (status.st_mode & forbidden_mode) == 0;
}

static char *
ensure_folder (GError **error)
{
  const char *runtime = g_getenv ("XDG_RUNTIME_DIR");
  g_autofree char *name = g_strdup_printf ("stoker-%u", (guint) geteuid ());
  g_autofree char *path = g_build_filename (
      runtime != NULL && is_own_folder (runtime, 0) ? runtime : g_get_tmp_dir (), name, NULL);

  if (mkdir (path, 0700) != 0 && errno != EEXIST)
    g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                 _ ("Cannot create “%s”: %s; set TMPDIR to a folder that you may write to"), path,
                 g_strerror (errno));
  else if (!is_own_folder (path, S_IRWXG | S_IRWXO))
    g_set_error (error, STK_ERROR, STK_ERROR_DENIED,
                 _ ("“%s” is not a private folder of yours; remove it, or set TMPDIR to another"),
                 path);
  else
    return g_steal_pointer (&path);
  return NULL;
}

static gboolean
set_lock (int fd, int byte, short type)
{
  struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };

  return TEMP_FAILURE_RETRY (fcntl (fd, F_SETLKW, &lock)) == 0;
}

/* 0 if nobody records, and -1 for a process that cannot be seen from here. */
static pid_t
get_recorder (int fd)
{
  struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = RECORDING, .l_len = 1 };

  if (fcntl (fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
    return 0;
  return lock.l_pid > 0 ? lock.l_pid : -1;
}

static StkPidFile *
wrap (const char *path, int fd)
{
  StkPidFile self = { g_strconcat (path, CAPTURE_SUFFIX, NULL), g_strdup (path), fd };

  return g_memdup2 (&self, sizeof self);
}

/* The newest pid file of a running recording. Stale ones are removed on the way. */
static StkPidFile *
find_running (const char *folder, guint *n_running)
{
  g_autoptr (GDir) entries = g_dir_open (folder, 0, NULL);
  StkPidFile *newest = NULL;
  gint64 newest_ns = 0;

  *n_running = 0;
  for (const char *name; entries != NULL && (name = g_dir_read_name (entries)) != NULL;)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      g_autoptr (StkPidFile) pid_file = NULL;
      struct stat status;
      gint64 created_ns;

      if (!g_str_has_prefix (name, PREFIX) || strchr (name, '.') != NULL)
        continue;
      pid_file = wrap (path, open (path, O_RDWR | O_CLOEXEC | O_NOFOLLOW));
      if (fstat (pid_file->fd, &status) != 0)
        continue;

      created_ns = status.st_mtim.tv_sec * G_GINT64_CONSTANT (1000000000) + status.st_mtim.tv_nsec;
      if (get_recorder (pid_file->fd) == 0)
        pid_file->is_own = time (NULL) - status.st_mtime > STALE_AFTER_S;
      else if (get_recorder (pid_file->fd) > 0 && (++*n_running == 1 || created_ns > newest_ns))
        {
          g_clear_pointer (&newest, stk_pid_file_free);
          newest = g_steal_pointer (&pid_file);
          newest_ns = created_ns;
        }
    }
  return newest;
}

StkPidFile *
stk_pid_file_new (GError **error)
{
  g_autofree char *folder = ensure_folder (error);
  g_autofree char *path = NULL;
  g_autoptr (StkPidFile) other = NULL;
  g_autoptr (StkPidFile) self = NULL;
  guint n_running;
  int fd;

  if (folder == NULL)
    return NULL;

  other = find_running (folder, &n_running);
  path = g_build_filename (folder, PREFIX "XXXXXX", NULL);
  fd = g_mkstemp_full (path, O_RDWR | O_CLOEXEC, 0600);
  self = wrap (path, fd);
  self->is_own = fd >= 0;
  if (fd >= 0 && set_lock (fd, RECORDING, F_WRLCK))
    return g_steal_pointer (&self);

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot create “%s”: %s"), path,
               g_strerror (errno));
  return NULL;
}

void
stk_pid_file_end_recording (StkPidFile *self)
{
  /* Whoever stops a recording is reading by then, so it can no longer be removed unread. */
  set_lock (self->fd, RECORDING, F_UNLCK);
}

StkPidFile *
stk_pid_file_stop_other (GError **error)
{
  g_autofree char *folder = ensure_folder (error);
  g_autoptr (StkPidFile) self = NULL;
  guint n_running;
  pid_t recorder;

  if (folder == NULL)
    return NULL;

  self = find_running (folder, &n_running);
  recorder = self != NULL && set_lock (self->fd, READING, F_RDLCK) ? get_recorder (self->fd) : 0;
  if (recorder <= 0 || kill (recorder, SIGTERM) != 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_NO_DATA,
                   _ ("You have no “stoker locks” running that -d could stop"));
      return NULL;
    }

  if (n_running > 1)
    stk_cli_note (_ ("Stopping the newest of your recordings, process %d; -d again stops the next"),
                  recorder);
  set_lock (self->fd, RECORDING, F_RDLCK);
  return g_steal_pointer (&self);
}

void
stk_pid_file_free (StkPidFile *self)
{
  if (self->is_own)
    {
      stk_pid_file_end_recording (self);
      set_lock (self->fd, READING, F_WRLCK);
      unlink (self->capture_path);
      unlink (self->path);
    }
  if (self->fd >= 0)
    close (self->fd);
  g_free (self->capture_path);
  g_free (self->path);
  g_free (self);
}
