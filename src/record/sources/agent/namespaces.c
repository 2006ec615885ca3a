#include "record/sources/agent/namespaces.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static guint64
read_namespace (const char *task_folder)
{
  g_autofree char *path = g_build_filename (task_folder, "ns", "pid", NULL);
  struct stat status;

  return stat (path, &status) == 0 ? status.st_ino : 0;
}

static pid_t
read_innermost_id (const char *task_folder)
{
  g_autofree char *path = g_build_filename (task_folder, "status", NULL);
  g_autofree char *status = NULL;
  char *line;

  if (!g_file_get_contents (path, &status, NULL, NULL)
      || (line = strstr (status, "\nNSpid:\t")) == NULL)
    return 0;

  *strchrnul (line + 1, '\n') = '\0';
  return (pid_t) strtol (strrchr (line, '\t'), NULL, 10);
}

static pid_t
find_task (const char *folder, guint64 pid_namespace, pid_t inner_id)
{
  g_autoptr (GDir) tasks = g_dir_open (folder, 0, NULL);

  for (const char *name; tasks != NULL && (name = g_dir_read_name (tasks)) != NULL;)
    {
      g_autofree char *task = g_build_filename (folder, name, NULL);

      if (g_ascii_isdigit (name[0])
          && (pid_namespace == 0 || read_namespace (task) == pid_namespace)
          && read_innermost_id (task) == inner_id)
        return (pid_t) strtol (name, NULL, 10);
    }
  return 0;
}

gboolean
stk_namespace_is_own (guint64 pid_namespace)
{
  static guint64 own;

  if (own == 0)
    own = read_namespace ("/proc/self");
  return pid_namespace == 0 || own == 0 || pid_namespace == own;
}

pid_t
stk_namespace_find_process (guint64 pid_namespace, pid_t inner_pid)
{
  return find_task ("/proc", pid_namespace, inner_pid);
}

pid_t
stk_namespace_find_thread (pid_t pid, pid_t inner_tid)
{
  g_autofree char *folder = g_strdup_printf ("/proc/%d/task", pid);

  return find_task (folder, 0, inner_tid);
}
