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
#define NS_PER_SECOND G_GINT64_CONSTANT (1000000000)
/* The status lists up to 65,536 groups. */
#define MAX_STATUS_SIZE ((gsize) 1 << 20)

/* The numbers in a task's stat, counted from the one after its state. */
enum
{
  STAT_PARENT = 0,
  STAT_FLAGS = 5,
  STAT_FAULTS = 6,
  STAT_CHILD_FAULTS = 7,
  STAT_USER_TICKS = 10,
  STAT_SYSTEM_TICKS = 11,
  STAT_CHILD_USER_TICKS = 12,
  STAT_CHILD_SYSTEM_TICKS = 13,
  STAT_BLOCKED_SIGNALS = 28,
  STAT_CAUGHT_SIGNALS = 30,
  STAT_CPU = 35,
  N_STAT_NUMBERS
};

static const char *
make_path (char path[PATH_SIZE], pid_t pid, pid_t tid, const char *name)
{
  if (pid == 0)
    g_snprintf (path, PATH_SIZE, "/proc/self/%s", name);
  else if (tid != 0)
    g_snprintf (path, PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, name);
  else
    g_snprintf (path, PATH_SIZE, "/proc/%d/%s", pid, name);
  return path;
}

#define PATH(pid, tid, name) make_path ((char[PATH_SIZE]){ "" }, (pid), (tid), (name))

/* Numbers that are missing read as 0. */
static void
parse_numbers (char *text, gint64 *numbers, guint n_numbers)
{
  for (guint i = 0; i < n_numbers; i++)
    numbers[i] = (gint64) g_ascii_strtoull (text, &text, 0);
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
  g_return_val_if_fail (name != NULL && size > 0, -1);

  return read_and_close (open (PATH (pid, tid, name), O_RDONLY | O_CLOEXEC), buffer, size);
}

static gssize
read_again (StkProcFile *self, const char *path, char *buffer, gsize size)
{
  if (self == NULL || !self->is_open)
    {
      int fd = open (path, O_RDONLY | O_CLOEXEC);

      if (fd < 0 || self == NULL || !stk_fd_is_affordable (fd))
        return read_and_close (fd, buffer, size);
      *self = (StkProcFile){ fd, TRUE };
    }
  return read_start (self->fd, buffer, size);
}

/* Making the path would cost as much as the read. */
static gssize
read_task_file (StkProcFile *self, pid_t pid, pid_t tid, const char *name, char *buffer, gsize size)
{
  return read_again (self, self != NULL && self->is_open ? NULL : PATH (pid, tid, name), buffer,
                     size);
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
  return stk_proc_read_stat_again (NULL, pid, tid, stat);
}

gboolean
stk_proc_read_stat_again (StkProcFile *file, pid_t pid, pid_t tid, StkTaskStat *stat)
{
  gint64 tick_ns = NS_PER_SECOND / sysconf (_SC_CLK_TCK);
  gint64 numbers[N_STAT_NUMBERS];
  char text[768];
  char *name;
  char *rest;

  if (read_task_file (file, pid, tid, "stat", text, sizeof text) < 0)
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
  parse_numbers (rest + 3, numbers, N_STAT_NUMBERS);
  stat->parent = numbers[STAT_PARENT];
  stat->is_exiting = (numbers[STAT_FLAGS] & PF_EXITING) != 0;
  stat->has_executed = (numbers[STAT_FLAGS] & PF_FORKNOEXEC) == 0;
  stat->n_faults = numbers[STAT_FAULTS];
  stat->cpu = numbers[STAT_CPU];
  stat->blocked_signals = numbers[STAT_BLOCKED_SIGNALS];
  stat->caught_signals = numbers[STAT_CAUGHT_SIGNALS];
  stat->n_child_faults = numbers[STAT_CHILD_FAULTS];
  stat->cpu_ns = (numbers[STAT_USER_TICKS] + numbers[STAT_SYSTEM_TICKS]) * tick_ns;
  stat->children_cpu_ns =
      (numbers[STAT_CHILD_USER_TICKS] + numbers[STAT_CHILD_SYSTEM_TICKS]) * tick_ns;
  return TRUE;
}

gboolean
stk_proc_read_name (pid_t pid, pid_t tid, char name[STK_TASK_NAME_SIZE])
{
  gssize length = stk_proc_read (pid, tid, "comm", name, STK_TASK_NAME_SIZE);

  name[MAX (length - 1, 0)] = '\0';
  return length > 0;
}

static gboolean
read_statm (StkProcFile *file, pid_t pid, pid_t tid, StkMemoryStat *stat)
{
  gint64 size = getpagesize (), pages[3];
  char text[128];
  gssize length = read_task_file (file, pid, tid, "statm", text, sizeof text);

  parse_numbers (text, pages, G_N_ELEMENTS (pages));
  *stat = (StkMemoryStat){ pages[0] * size, pages[1] * size, pages[2] * size };
  return length > 0;
}

gboolean
stk_proc_read_memory (StkProcFile *file, pid_t pid, StkMemoryStat *stat)
{
  return (read_statm (file, pid, 0, stat) && stat->mapped_bytes > 0)
         || read_statm (NULL, pid, stk_proc_find_living_thread (pid), stat);
}

gboolean
stk_proc_read_io (StkProcFile *file, pid_t pid, pid_t tid, StkIoStat *stat)
{
  gint64 *const fields[] = { &stat->read, &stat->written, &stat->n_reads, &stat->n_writes };
  char text[160];
  char *at = text;

  /* The first four lines: rchar, wchar, syscr and syscw. */
  read_task_file (file, pid, tid, "io", text, sizeof text);
  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    {
      if ((at = strchr (at, ':')) == NULL)
        return FALSE;
      parse_numbers (++at, fields[i], 1);
    }
  return TRUE;
}

/* "running", or the number, six arguments unless that is -1, and the two registers. */
gboolean
stk_proc_read_system_call (StkProcFile *file, pid_t pid, pid_t tid, StkSystemCall *call)
{
  gint64 numbers[1 + G_N_ELEMENTS (call->arguments) + 2];
  const gint64 *registers = numbers + 1;
  char text[256];

  if (read_task_file (file, pid, tid, "syscall", text, sizeof text) < 0)
    return FALSE;
  if (text[0] != '-' && !g_ascii_isdigit (text[0]))
    {
      errno = EAGAIN;
      return FALSE;
    }

  parse_numbers (text, numbers, G_N_ELEMENTS (numbers));
  *call = (StkSystemCall){ numbers[0] };
  for (guint i = 0; call->number >= 0 && i < G_N_ELEMENTS (call->arguments); i++)
    call->arguments[i] = *registers++;
  call->sp = registers[0];
  call->pc = registers[1];
  return TRUE;
}

gboolean
stk_proc_read_schedstat (StkProcFile *file, pid_t pid, pid_t tid, StkSchedStat *stat)
{
  gint64 numbers[3];
  char text[96];

  if (read_task_file (file, pid, tid, "schedstat", text, sizeof text) < 0)
    return FALSE;
  parse_numbers (text, numbers, G_N_ELEMENTS (numbers));
  *stat = (StkSchedStat){ numbers[0], numbers[1], numbers[2] };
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

GStrv
stk_proc_read_list (pid_t pid, const char *name, char separator)
{
  g_autoptr (GStrvBuilder) items = g_strv_builder_new ();
  g_autofree char *text = NULL;
  gsize size;

  if (!g_file_get_contents (PATH (pid, 0, name), &text, &size, NULL))
    return NULL;

  for (char *item = text; item < text + size; item += strlen (item) + 1)
    {
      *strchrnul (item, separator) = '\0';
      g_strv_builder_add (items, item);
    }
  return g_strv_builder_end (items);
}

static gboolean
has_memory (pid_t tid)
{
  char first_byte;

  return readlink (PATH (tid, 0, "exe"), &first_byte, 1) > 0;
}

pid_t
stk_proc_find_living_thread (pid_t pid)
{
  g_autoptr (GArray) tids = has_memory (pid) ? NULL : stk_proc_list_threads (pid);

  /* The first is the main thread. If two more show nothing, we may not look. */
  for (guint i = 1; tids != NULL && i < MIN (tids->len, 3); i++)
    if (has_memory (g_array_index (tids, pid_t, i)))
      return g_array_index (tids, pid_t, i);
  return pid;
}

gint64
stk_proc_read_owner (pid_t pid)
{
  struct stat status;

  return stat (PATH (pid, 0, "environ"), &status) == 0 ? (gint64) status.st_uid : -1;
}

guint64
stk_proc_read_pid_namespace (pid_t pid)
{
  struct stat status;

  return stat (PATH (pid, 0, "ns/pid"), &status) == 0 ? status.st_ino : 0;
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
  return list_ids (PATH (pid, 0, "task"));
}

guint
stk_proc_count_threads (pid_t pid)
{
  struct stat status;

  return stat (PATH (pid, 0, "task"), &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2
                                                                           : 0;
}

gboolean
stk_proc_is_foreign (void)
{
  char link[16] = "";

  if (readlink ("/proc/self", link, sizeof link - 1) < 0)
    return access ("/proc/1", F_OK) == 0;
  return strtol (link, NULL, 10) != getpid ();
}

gint64
stk_proc_read_latest_pid (StkProcFile *file)
{
  char text[128];
  const char *last_field;

  read_again (file, "/proc/loadavg", text, sizeof text);
  last_field = strrchr (text, ' ');
  return last_field != NULL ? strtoll (last_field, NULL, 10) : 0;
}

/* The file begins "monotonic SECONDS NANOSECONDS". */
gint64
stk_proc_read_clock_offset_ns (void)
{
  gint64 numbers[2];
  char text[128];

  stk_proc_read (0, 0, "timens_offsets", text, sizeof text);
  parse_numbers (text + strcspn (text, " "), numbers, G_N_ELEMENTS (numbers));
  return numbers[0] * NS_PER_SECOND + numbers[1];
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
