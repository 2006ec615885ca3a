#include "record/session/tasks.h"

#include "base/procfs.h"

void
stk_tasks_report_fork (StkTasks *self, pid_t parent_pid, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *parent = stk_tasks_lookup_process_at (self, parent_pid, time_ns);
  StkTrackedThread *thread = stk_tasks_lookup_thread (self, pid);

  if (stk_tasks_is_exact (self))
    return;

  if (thread != NULL && time_ns <= thread->end_ns)
    thread = stk_tasks_ensure_thread_at (self, pid, pid, time_ns);
  else
    thread = stk_tasks_start_thread (self, stk_tasks_lookup_thread (self, parent_pid), pid, pid,
                                     time_ns);
  if (parent != NULL)
    stk_tasks_inherit (self, thread->process, parent, time_ns);
}

void
stk_tasks_report_exec (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTaskStat stat;

  if (!stk_tasks_is_exact (self))
    stk_tasks_exec (self, pid, time_ns, stk_proc_read_stat (pid, 0, &stat) ? stat.name : NULL);
}

void
stk_tasks_report_exit (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process_at (self, pid, time_ns);

  if (!stk_tasks_is_exact (self) && process != NULL)
    stk_tasks_end_process (self, process, time_ns);
}

void
stk_tasks_report_thread_start (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  if (!stk_tasks_is_exact (self))
    stk_tasks_ensure_thread_at (self, pid, tid, time_ns);
}

void
stk_tasks_report_thread_end (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread;

  if (stk_tasks_is_exact (self))
    return;

  /* The last thread is left to /proc, as the process may have others that nobody has met yet. */
  thread = stk_tasks_ensure_thread_at (self, pid, tid, time_ns);
  if (thread->process->threads.length > 1)
    stk_tasks_end_thread (self, thread, time_ns);
}

void
stk_tasks_report_thread_name (
    StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns, const char *name)
{
  if (!stk_tasks_is_exact (self))
    stk_tasks_rename_thread (self, stk_tasks_ensure_thread_at (self, pid, tid, time_ns), time_ns,
                             name);
}
