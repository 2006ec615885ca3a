#include "record/sources/agent/namespaces.h"

#include "base/procfs.h"

gboolean
stk_namespace_is_own (guint64 pid_namespace)
{
  static guint64 own;

  if (own == 0)
    own = stk_proc_read_pid_namespace (0);
  return pid_namespace == 0 || own == 0 || pid_namespace == own;
}

/* Frees @ids. */
static pid_t
find_task (GArray *ids, guint64 pid_namespace, pid_t inner_id)
{
  pid_t found = 0;

  for (guint i = 0; i < ids->len && found == 0; i++)
    {
      pid_t id = g_array_index (ids, pid_t, i);

      if ((pid_namespace == 0 || stk_proc_read_pid_namespace (id) == pid_namespace)
          && stk_proc_read_status (id, 0, "NSpid") == inner_id)
        found = id;
    }
  g_array_unref (ids);
  return found;
}

pid_t
stk_namespace_find_process (guint64 pid_namespace, pid_t inner_pid)
{
  return find_task (stk_proc_list_processes (), pid_namespace, inner_pid);
}

pid_t
stk_namespace_find_thread (pid_t pid, pid_t inner_tid)
{
  return find_task (stk_proc_list_threads (pid), 0, inner_tid);
}
