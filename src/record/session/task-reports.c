/* Look-ups and reports from sources that run ahead of the keeper, or behind it. */
#include "record/session/clock.h"
#include "record/session/task-table.h"

/* Without perf, a task reports its end from a destructor, and may do more afterwards. */
#define AFTERLIFE STK_SECOND

static StkTrackedThread *
find_thread_at (StkTasks *self, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self, tid);

  while (thread != NULL && time_ns < thread->start_ns && thread->earlier != NULL
         && time_ns <= thread->earlier->end_ns)
    thread = thread->earlier;

  if (thread == NULL || time_ns - (self->keeper.is_exact ? 0 : AFTERLIFE) > thread->end_ns)
    return NULL;
  return thread;
}

static StkTrackedProcess *
find_process_at (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *process = stk_tasks_lookup_process (self, pid);

  while (process != NULL && time_ns < process->start_ns && process->earlier != NULL
         && time_ns <= process->earlier->end_ns)
    process = process->earlier;

  if (process == NULL || time_ns - (self->keeper.is_exact ? 0 : AFTERLIFE) > process->end_ns)
    return NULL;
  return process;
}

/* A thread that is first heard of when its process is known to have ended. */
static StkTrackedThread *
add_past_thread (StkTasks *self, StkTrackedProcess *process, pid_t tid, gint64 time_ns)
{
  gint64 end_ns = process->end_ns;
  StkTrackedThread *thread;

  process->end_ns = STK_TIME_OPEN;
  thread = stk_tasks_add_thread (self, process->pid, tid, 0, time_ns);
  stk_tasks_end_thread (self, thread, end_ns);
  return thread;
}

static StkTrackedThread *
get_thread_at (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_thread_at (self, tid, time_ns);
  StkTrackedProcess *process;

  if (thread != NULL && thread->process->pid == pid)
    {
      stk_tasks_move_start_back (self, thread, time_ns);
      return thread;
    }

  process = find_process_at (self, pid, time_ns);
  if (process == NULL && tid != pid)
    stk_tasks_add_thread (self, pid, pid, 0, time_ns);
  else if (process != NULL && !stk_tracked_process_is_alive (process) && !self->reuses_rows
           && process == stk_tasks_lookup_process (self, pid))
    return add_past_thread (self, process, tid, time_ns);
  return stk_tasks_add_thread (self, pid, tid, 0, time_ns);
}

StkThreadId
stk_tasks_get_thread (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  return stk_task_row_get_id (&get_thread_at (self, pid, tid, time_ns)->row, time_ns);
}

StkProcessId
stk_tasks_get_process (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *process = find_process_at (self, pid, time_ns);

  if (process == NULL)
    process = stk_tasks_add_thread (self, pid, pid, 0, time_ns)->process;
  return stk_task_row_get_id (&process->row, time_ns);
}

StkThreadId
stk_tasks_find_thread (StkTasks *self, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = find_thread_at (self, tid, time_ns);

  return thread != NULL ? stk_task_row_get_id (&thread->row, time_ns) : 0;
}

gboolean
stk_tasks_has_process_ended (StkTasks *self, StkProcessId process)
{
  return stk_builder_peek (self->builder)->processes[process].end_ns != STK_TIME_OPEN;
}

/* Reports from inside the target. */

static gboolean
has_lived_at (StkTasks *self, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread = stk_tasks_lookup_thread (self, tid);

  return thread != NULL && time_ns <= thread->end_ns;
}

void
stk_tasks_report_fork (StkTasks *self, pid_t parent_pid, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *parent = find_process_at (self, parent_pid, time_ns);
  StkTrackedThread *thread;

  if (self->keeper.is_exact)
    return;

  if (has_lived_at (self, pid, time_ns))
    thread = get_thread_at (self, pid, pid, time_ns);
  else
    thread = stk_tasks_add_thread (self, pid, pid,
                                   parent ? stk_tasks_get_process_name (self, parent) : 0, time_ns);
  if (parent != NULL && parent != thread->process && !thread->process->has_forked)
    stk_tasks_inherit (self, thread->process, parent, time_ns);
}

void
stk_tasks_report_exec (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTrackedThread *thread;
  StkTaskStat stat;

  if (self->keeper.is_exact)
    return;

  thread = get_thread_at (self, pid, pid, time_ns);
  if (stk_tracked_thread_is_alive (thread) && self->keeper.report_exec != NULL)
    self->keeper.report_exec (self->keeper.data, thread, time_ns);
  if (stk_tracked_thread_is_alive (thread))
    stk_tasks_exec (self, pid, time_ns, stk_proc_read_stat (pid, 0, &stat) ? stat.name : NULL);
  else
    stk_resolver_exec (self->resolver, thread->process->row.id, time_ns);
}

void
stk_tasks_report_exit (StkTasks *self, pid_t pid, gint64 time_ns)
{
  StkTrackedProcess *process = find_process_at (self, pid, time_ns);

  while (!self->keeper.is_exact && stk_tracked_process_is_alive (process))
    stk_tasks_end_thread (self, g_queue_peek_head (&process->threads), time_ns);
}

void
stk_tasks_report_thread_start (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  if (!self->keeper.is_exact)
    get_thread_at (self, pid, tid, time_ns);
}

void
stk_tasks_report_thread_end (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns)
{
  StkTrackedThread *thread;

  if (self->keeper.is_exact)
    return;

  /* The last thread is left to /proc, as the process may have others that nobody has met yet. */
  thread = get_thread_at (self, pid, tid, time_ns);
  if (stk_tracked_thread_is_alive (thread) && thread->process->threads.length > 1)
    stk_tasks_end_thread (self, thread, time_ns);
}

void
stk_tasks_report_thread_name (
    StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns, const char *name)
{
  if (!self->keeper.is_exact)
    stk_tasks_rename_thread (self, get_thread_at (self, pid, tid, time_ns), time_ns, name);
}
