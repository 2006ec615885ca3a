#include "record/sources/agent/namespaces.h"

#include "base/procfs.h"
#include "stacks/process-memory.h"

#define MAX_UNKNOWN_ANCESTORS 8

/* How well a process fits the owner of a ring. */
typedef enum
{
  FIT_NONE,
  FIT_TAKEN,    /* it has the inner pid, but held another image, which an exec may have replaced */
  FIT_POSSIBLE, /* nothing speaks against it */
  FIT_PROVEN,
} Fit;

static gboolean
is_descendant (StkTasks *tasks, pid_t pid)
{
  StkTaskStat stat;

  for (guint depth = 0; depth < MAX_UNKNOWN_ANCESTORS && pid > 0; depth++, pid = stat.parent)
    if (stk_tracked_process_is_alive (stk_tasks_lookup_process (tasks, pid)))
      return TRUE;
    else if (!stk_proc_read_stat (pid, 0, &stat))
      break;
  return FALSE;
}

static Fit
judge (StkSession *session, const StkRingOwner *owner, GHashTable *images_by_pid, pid_t pid)
{
  guint64 pid_namespace = stk_proc_read_pid_namespace (pid);
  gboolean is_named = owner->pid_namespace > STK_UNNAMED_NAMESPACE && pid_namespace != 0;
  guint64 image;

  if ((is_named && pid_namespace != owner->pid_namespace)
      || stk_proc_read_status (pid, 0, "NSpid") != owner->pid)
    return FIT_NONE;
  if (is_named)
    return FIT_PROVEN;

  if (pid == owner->pid || !is_descendant (stk_session_get_tasks (session), pid))
    return FIT_NONE;
  if (stk_process_memory_read (pid, owner->image_address, &image, sizeof image) == sizeof image)
    return image == owner->image ? FIT_PROVEN : FIT_NONE;
  return g_hash_table_contains (images_by_pid, GINT_TO_POINTER (pid)) ? FIT_TAKEN : FIT_POSSIBLE;
}

pid_t
stk_namespace_find_process (StkSession *session,
                            const StkRingOwner *owner,
                            GHashTable *images_by_pid)
{
  static guint64 own;
  static gboolean has_met_others;
  g_autoptr (GArray) pids = NULL;
  Fit best_fit = FIT_NONE;
  pid_t best = 0;

  if (own == 0)
    own = stk_proc_read_pid_namespace (0);
  if (own == 0 || owner->pid_namespace == own || (owner->pid_namespace == 0 && !has_met_others))
    return owner->pid;

  has_met_others = TRUE;
  pids = stk_proc_list_processes ();
  for (guint i = pids->len; i-- > 0 && best_fit != FIT_PROVEN;)
    {
      Fit fit = judge (session, owner, images_by_pid, g_array_index (pids, pid_t, i));

      /* Among equals the oldest, as rings are taken in the order of the forks. */
      if (fit != FIT_NONE && fit >= best_fit)
        {
          best_fit = fit;
          best = g_array_index (pids, pid_t, i);
        }
    }

  if (best_fit != FIT_PROVEN && owner->pid_namespace == 0
      && stk_proc_read_pid_namespace (owner->pid) == own
      && stk_tasks_lookup_process (stk_session_get_tasks (session), owner->pid) != NULL)
    return owner->pid;
  return best;
}

pid_t
stk_namespace_find_thread (pid_t pid, pid_t inner_tid)
{
  g_autoptr (GArray) tids = stk_proc_list_threads (pid);

  for (guint i = tids->len; i-- > 0;)
    if (stk_proc_read_status (pid, g_array_index (tids, pid_t, i), "NSpid") == inner_tid)
      return g_array_index (tids, pid_t, i);
  return 0;
}
