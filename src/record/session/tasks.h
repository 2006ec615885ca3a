/* Without perf, the recorder finds tasks in /proc, late or not at all. The agent knows better, and
 * reports its own forks, execs and ends through these functions. With perf they add nothing, and
 * are ignored. Ids are those of the recorder's pid namespace.
 */
#pragma once

#include <sys/types.h>

#include "stacks/tasks.h"

void stk_tasks_report_fork (StkTasks *self, pid_t parent_pid, pid_t pid, gint64 time_ns);
void stk_tasks_report_exec (StkTasks *self, pid_t pid, gint64 time_ns);
void stk_tasks_report_exit (StkTasks *self, pid_t pid, gint64 time_ns);
void stk_tasks_report_thread_start (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);
void stk_tasks_report_thread_end (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);
void stk_tasks_report_thread_name (
    StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns, const char *name);
