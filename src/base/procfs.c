#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"

#define PATH_SIZE 96
#define SPARE_DESCRIPTORS 128
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define STAT_FIELDS_FROM_PARENT_TO_FLAGS 5
#define STAT_FIELDS_FROM_FLAGS_TO_CHILD_FAULTS 2
/* The status lists up to 65,536 groups. */
#define MAX_STATUS_SIZE ((gsize) 1 << 20)

static int
open_task_file (pid_t pid, pid_t tid, const char *name)
{
  char path[PATH_SIZE];

  if (tid != 0)
    g_snprintf (path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
  else
    g_snprintf (path, sizeof path, "/proc/%d/%s", pid, name);
  return open (path, O_RDONLY | O_CLOEXEC);
}

static gssize
read_start (int fd, char *buffer, gsize size)
{
  gssize length = fd >= 0 ? pread (fd, buffer, size - 1, 0) : -1;

  buffer[MAX (length, 0)] = '\0';
  return length;
}

static gssize
read_and_close (int fd, char *buffer, gsize size)
{
  gssize length = read_start (fd, buffer, size);
  int saved_errno = errno;

  if (fd >= 0)
    close (fd);
  errno = saved_errno;
  return length;
}

gboolean
stk_fd_is_affordable (int fd)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_NOFILE, &limit) == 0 && (rlim_t) fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

gssize
stk_proc_read (pid_t pid, pid_t tid, const char *name, char *buffer, gsize size)
{
  return read_and_close (open_task_file (pid, tid, name), buffer, size);
}

gssize
stk_proc_file_read (
    StkProcFile *self, pid_t pid, pid_t tid, const char *name, char *buffer, gsize size)
{
  if (!self->is_open)
    {
      int fd = open_task_file (pid, tid, name);

      if (fd < 0 || !stk_fd_is_affordable (fd))
        return read_and_close (fd, buffer, size);
      *self = (StkProcFile){ fd, TRUE };
    }
  return read_start (self->fd, buffer, size);
}

void
stk_proc_file_close (StkProcFile *self)
{
  if (self->is_open)
    close (self->fd);
  self->is_open = FALSE;
}

gboolean
stk_proc_read_stat (pid_t pid, pid_t tid, StkTaskStat *stat)
{
  char text[256];
  char *name;
  char *rest;
  guint64 flags = 0;

  if (stk_proc_read (pid, tid, "stat", text, sizeof text) < 0)
    return FALSE;

  /* "PID (NAME) STATE PARENT …", where the name may hold anything. */
  name = strchr (text, '(');
  rest = strrchr (text, ')');
  if (name == NULL || rest == NULL || strlen (rest) < sizeof ") S 0")
    {
      errno = ESRCH;
      return FALSE;
    }

  *rest = '\0';
  g_strlcpy (stat->name, name + 1, sizeof stat->name);
  stat->state = rest[2];
  stat->parent = (pid_t) strtol (rest + 3, &rest, 10);
  for (guint i = 0; i < STAT_FIELDS_FROM_PARENT_TO_FLAGS; i++)
    flags = strtoull (rest, &rest, 10);
  stat->is_exiting = (flags & PF_EXITING) != 0;
  stat->has_executed = (flags & PF_FORKNOEXEC) == 0;
  for (guint i = 0; i < STAT_FIELDS_FROM_FLAGS_TO_CHILD_FAULTS; i++)
    stat->n_child_faults = strtoull (rest, &rest, 10);
  return TRUE;
}

gboolean
stk_proc_read_schedstat (StkProcFile *file, pid_t pid, pid_t tid, StkSchedStat *stat)
{
  char text[96];
  char *rest = text;
  gssize length = file != NULL ? stk_proc_file_read (file, pid, tid, "schedstat", text, sizeof text)
                               : stk_proc_read (pid, tid, "schedstat", text, sizeof text);

  if (length < 0)
    return FALSE;
  stat->run_ns = strtoll (rest, &rest, 10);
  stat->queued_ns = strtoll (rest, &rest, 10);
  stat->n_runs = strtoll (rest, &rest, 10);
  return TRUE;
}

gint64
stk_proc_read_status (pid_t pid, pid_t tid, const char *key)
{
  g_autofree char *line_start = g_strconcat ("\n", key, ":", NULL);
  g_autofree char *long_text = NULL;
  char short_text[4096];
  char *text = short_text;
  char *line;

  if (stk_proc_read (pid, tid, "status", text, sizeof short_text) == sizeof short_text - 1)
    {
      text = long_text = g_malloc (MAX_STATUS_SIZE);
      stk_proc_read (pid, tid, "status", text, MAX_STATUS_SIZE);
    }
  if ((line = strstr (text, line_start)) == NULL)
    return -1;

  *strchrnul (++line, '\n') = '\0';
  line = strrchr (line, '\t');
  return line != NULL ? g_ascii_strtoll (line, NULL, 10) : -1;
}

static GArray *
list_ids (const char *path)
{
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (pid_t));
  DIR *folder = opendir (path);
  const struct dirent *entry;

  if (folder == NULL)
    return ids;

  while ((entry = readdir (folder)) != NULL)
    {
      pid_t id = (pid_t) strtol (entry->d_name, NULL, 10);

      if (id > 0)
        g_array_append_val (ids, id);
    }
  closedir (folder);
  return ids;
}

GArray *
stk_proc_list_processes (void)
{
  return list_ids ("/proc");
}

GArray *
stk_proc_list_threads (pid_t pid)
{
  char path[PATH_SIZE];

  g_snprintf (path, sizeof path, "/proc/%d/task", pid);
  return list_ids (path);
}

guint
stk_proc_count_threads (pid_t pid)
{
  char path[PATH_SIZE];
  struct stat status;

  g_snprintf (path, sizeof path, "/proc/%d/task", pid);
  return stat (path, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

gboolean
stk_proc_is_foreign (void)
{
  char link[16] = "";

  if (readlink ("/proc/self", link, sizeof link - 1) < 0)
    return access ("/proc/1", F_OK) == 0;
  return strtol (link, NULL, 10) != getpid ();
}

gboolean
stk_proc_read_setting (const char *name, gint64 *value)
{
  char path[PATH_SIZE];
  char text[32];

  g_snprintf (path, sizeof path, "/proc/sys/kernel/%s", name);
  if (read_and_close (open (path, O_RDONLY | O_CLOEXEC), text, sizeof text) <= 0)
    return FALSE;
  *value = g_ascii_strtoll (text, NULL, 10);
  return TRUE;
}
