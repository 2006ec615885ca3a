#include "record/launch/daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/procfs.h"
#include "record/session/clock.h"

#define AT_ONCE (250 * STK_MILLISECOND)
/* These are CPU times. */
#define TIME_TO_DETACH (20 * STK_MILLISECOND)
#define LITTLE_WORK (50 * STK_MILLISECOND)
#define REAL_WORK (100 * STK_MILLISECOND)
#define MAX_DESCRIPTORS 64
#define LOOKS_FOR_A_REPORT 3

static gboolean
is_starting (const StkTaskStat *stat)
{
  return (stat->state == 'R' || stat->state == 'D') && stat->cpu_ns < TIME_TO_DETACH;
}

static gboolean
has_socket (pid_t pid)
{
  for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTORS; fd++)
    {
      g_autofree char *path = g_strdup_printf ("/proc/%d/fd/%d", pid, fd);
      struct stat status;

      if (stat (path, &status) == 0 && S_ISSOCK (status.st_mode))
        return TRUE;
    }
  return FALSE;
}

/* A shell forks for each "&". */
static gboolean
is_shell (pid_t pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/exe", pid);
  g_autofree char *program = g_file_read_link (path, NULL);

  return program == NULL || g_str_has_suffix (program, "sh")
         || g_str_has_suffix (program, "busybox");
}

static StkDaemonVerdict
judge (const StkEndedCommand *command,
       const char *name,
       const StkTrackedProcess *process,
       const StkTaskStat *stat,
       const StkProfile *profile)
{
  const StkProcess *parent = &profile->processes[profile->processes[process->row.id].parent];
  pid_t pid = (pid_t) process->pid;
  gboolean is_detached = getsid (pid) != getsid (0) && getsid (pid) != getsid (command->pid);
  gboolean was_last_act = command->end_ns - process->start_ns < AT_ONCE;
  gboolean may_be_launcher = command->cpu_ns < REAL_WORK;
  gboolean is_namesake, is_fork;

  /* Until the birth, the command can have used no more CPU time than had passed. */
  if (command->cpu_ns > process->start_ns + LITTLE_WORK)
    return STK_DAEMON_NONE;

  is_namesake = g_str_equal (stat->name, name);
  is_fork = !stat->has_executed
            && (is_namesake || parent->pid == command->pid
                || g_str_equal (profile->strings[parent->name], name));

  if (is_detached && may_be_launcher && (has_socket (pid) || stat->cpu_ns >= REAL_WORK))
    return STK_DAEMON_FOUND;
  if (is_starting (stat))
    return STK_DAEMON_UNSURE;
  if (is_fork ? is_detached || (was_last_act && !is_shell (pid))
              : is_namesake && is_detached && was_last_act && !is_shell (pid))
    return STK_DAEMON_FOUND;
  return is_detached && may_be_launcher && stat->state == 'R' ? STK_DAEMON_UNSURE : STK_DAEMON_NONE;
}

/* Orphans go to init or to another of our ancestors. */
static gboolean
is_ancestor (pid_t pid)
{
  StkTaskStat stat = { .parent = getppid () };

  while (stat.parent > 1 && stat.parent != pid && stk_proc_read_stat (stat.parent, 0, &stat))
    continue;
  return stat.parent == pid;
}

/* Without perf an orphan is known only once it has run, and its report has been read. */
static gboolean
may_have_unknown_orphan (const StkEndedCommand *command, StkTasks *tasks)
{
  g_autoptr (GArray) pids = stk_proc_list_processes ();

  for (guint i = 0; i < pids->len; i++)
    {
      pid_t pid = g_array_index (pids, pid_t, i);
      StkTaskStat stat;

      if (pid > command->pid && stk_tasks_lookup_process (tasks, pid) == NULL
          && stk_proc_read_stat (pid, 0, &stat)
          && (command->n_looks < LOOKS_FOR_A_REPORT || is_starting (&stat))
          && is_ancestor (stat.parent))
        return TRUE;
    }
  return FALSE;
}

StkDaemonVerdict
stk_daemon_find (const StkEndedCommand *command,
                 StkTasks *tasks,
                 const StkProfile *profile,
                 gboolean takes_any,
                 pid_t *daemon)
{
  g_autoptr (GPtrArray) processes = NULL;
  StkDaemonVerdict verdict = STK_DAEMON_NONE;
  char name[STK_TASK_NAME_SIZE] = "";

  g_return_val_if_fail (command != NULL && tasks != NULL && profile != NULL && daemon != NULL,
                        STK_DAEMON_NONE);

  stk_proc_read_name (command->pid, 0, name);
  processes = stk_tasks_list_processes (tasks);
  for (guint i = 0; i < processes->len && verdict != STK_DAEMON_FOUND; i++)
    {
      const StkTrackedProcess *process = processes->pdata[i];
      StkDaemonVerdict own = STK_DAEMON_NONE;
      StkTaskStat stat;

      /* One that has just ended may have forked first, which the next look will show. */
      if (stk_proc_read_stat ((pid_t) process->pid, 0, &stat) && !stk_task_stat_is_dead (&stat))
        own = takes_any ? STK_DAEMON_FOUND : judge (command, name, process, &stat, profile);
      else if (process->pid != command->pid && command->n_looks < LOOKS_FOR_A_REPORT)
        own = STK_DAEMON_UNSURE;
      verdict = MAX (verdict, own);
      *daemon = (pid_t) process->pid;
    }

  if (verdict == STK_DAEMON_NONE && !stk_tasks_is_exact (tasks)
      && may_have_unknown_orphan (command, tasks))
    return STK_DAEMON_UNSURE;
  return verdict;
}
