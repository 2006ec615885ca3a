#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "base/procfs.h"
#include "perf/open.h"
#include "record/session/permissions.h"
#include "record/session/seccomp.h"

#define YAMA_DESCENDANTS_ONLY 1
#define YAMA_NOBODY 3

static gint64
read_setting (const char *name)
{
  gint64 value = 0;

  stk_proc_read_setting (name, &value);
  return value;
}

static void
call_perf (void)
{
  stk_perf_open (&(struct perf_event_attr){ 0 }, 0, -1);
}

static int
try_perf (StkPerfScope scope, pid_t pid)
{
  struct perf_event_attr attr = stk_perf_attr_new (PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

  if (!stk_seccomp_spares (call_perf))
    return EPERM;

  attr.exclude_kernel = scope != STK_PERF_KERNEL_STACKS;
  return stk_perf_try (&attr, scope == STK_PERF_ALL_PROCESSES ? -1 : pid);
}

StkObstacle
stk_permissions_explain_perf (StkPerfScope scope, int code)
{
  gint64 paranoid = geteuid () != 0 ? read_setting ("perf_event_paranoid") : 0;

  if (code == 0)
    return (StkObstacle){ 0 };
  if (code == EMFILE || code == ENFILE)
    return (StkObstacle){ _ ("the limit on open files is too low for perf"),
                          _ ("Raise “ulimit -n”.") };
  if (code != EACCES && code != EPERM)
    return (StkObstacle){ _ ("this kernel or sandbox does not offer perf_event_open"),
                          _ ("Record outside the sandbox, on a kernel with CONFIG_PERF_EVENTS.") };

  if (scope == STK_PERF_ALL_PROCESSES && paranoid > 0)
    return (StkObstacle){ _ ("kernel.perf_event_paranoid keeps this user from watching all CPUs"),
                          _ ("Use sudo, or run “sudo sysctl kernel.perf_event_paranoid=0”."),
                          TRUE };
  if (scope == STK_PERF_KERNEL_STACKS && paranoid > 1)
    return (StkObstacle){ _ ("kernel.perf_event_paranoid keeps this user from sampling the kernel"),
                          _ ("Use sudo, or run “sudo sysctl kernel.perf_event_paranoid=1”."),
                          TRUE };
  if (paranoid > 2)
    return (StkObstacle){ _ ("kernel.perf_event_paranoid denies perf_event_open to this user"),
                          _ ("Use sudo, or run “sudo sysctl kernel.perf_event_paranoid=2”."),
                          TRUE };
  return (StkObstacle){ _ ("a container, seccomp filter or security module denies perf_event_open"),
                        _ ("Allow it there (in Docker: --cap-add PERFMON), and keep "
                           "kernel.perf_event_paranoid at 2 or below.") };
}

StkObstacle
stk_permissions_check_perf (StkPerfScope scope)
{
  return stk_permissions_explain_perf (scope, try_perf (scope, 0));
}

StkObstacle
stk_permissions_check_attaching (void)
{
  gint64 scope = read_setting ("yama/ptrace_scope");

  if (scope >= YAMA_NOBODY)
    return (StkObstacle){ _ ("kernel.yama.ptrace_scope is 3, which lets nobody read a process"),
                          _ ("Lower it in the system's settings, and restart the machine.") };
  if (scope >= YAMA_DESCENDANTS_ONLY && geteuid () != 0)
    return (StkObstacle){ _ ("kernel.yama.ptrace_scope keeps this user from reading a process that "
                             "Stoker did not launch"),
                          _ ("Use sudo, or run “sudo sysctl kernel.yama.ptrace_scope=0”."), TRUE };
  return (StkObstacle){ 0 };
}

StkObstacle
stk_permissions_check_schedstat (void)
{
  StkSchedStat stat;

  if (stk_proc_read_schedstat (NULL, getpid (), getpid (), &stat) && stat.n_runs > 0)
    return (StkObstacle){ 0 };
  return (StkObstacle){ _ ("there is neither perf_event_open nor /proc/PID/schedstat"),
                        _ ("Record outside the sandbox, or on a kernel with CONFIG_SCHED_INFO.") };
}

StkObstacle
stk_permissions_explain_tracing (void)
{
  StkObstacle yama = stk_permissions_check_attaching ();

  if (yama.reason != NULL)
    return yama;
  return (StkObstacle){ _ ("the process belongs to another user, or is privileged or not dumpable"),
                        geteuid () != 0 ? _ ("Record with sudo.")
                                        : _ ("Give the recorder CAP_SYS_PTRACE."),
                        geteuid () != 0 };
}

void
stk_obstacle_set_error (const StkObstacle *self, const char *what, GError **error)
{
  g_set_error (error, STK_ERROR, STK_ERROR_DENIED, "%s: %s. %s", what, self->reason, self->remedy);
}

/* The main thread may have ended before the others. */
static pid_t
find_living_thread (pid_t pid)
{
  g_autoptr (GArray) tids = stk_proc_list_threads (pid);
  StkTaskStat stat;

  for (guint i = 0; i < tids->len; i++)
    if (stk_proc_read_stat (pid, g_array_index (tids, pid_t, i), &stat)
        && !stk_task_stat_is_dead (&stat))
      return g_array_index (tids, pid_t, i);
  return 0;
}

static gboolean
is_denied (pid_t pid, pid_t tid, const char *file)
{
  char text[8];

  return stk_proc_read (pid, tid, file, text, sizeof text) < 0
         && (errno == EACCES || errno == EPERM);
}

gboolean
stk_permissions_check_process (pid_t *pid, GError **error)
{
  g_autofree char *what = g_strdup_printf (_ ("Cannot attach to process %d"), *pid);
  pid_t process = *pid > 0 ? (pid_t) stk_proc_read_status (*pid, 0, "Tgid") : 0;
  pid_t tid = process > 0 ? find_living_thread (process) : 0;
  StkObstacle obstacle;

  if (tid == 0 || process == getpid ())
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED,
                   _ ("%s: no such process is running; find its id with “pgrep NAME”"), what);
      return FALSE;
    }

  /* Either kind of stack makes a recording worth having. */
  *pid = process;
  if (try_perf (STK_PERF_OWN_PROCESSES, tid) == 0 || !is_denied (process, tid, "syscall"))
    return TRUE;

  /* Yama guards the system call, but not the maps. */
  obstacle = stk_permissions_explain_tracing ();
  if (is_denied (process, tid, "maps") && geteuid () != 0)
    obstacle = (StkObstacle){ _ ("it belongs to another user, or is privileged"),
                              _ ("Record with sudo, or as that user.") };
  stk_obstacle_set_error (&obstacle, what, error);
  return FALSE;
}
