/* The lifetimes of processes and threads: which row a pid or tid meant at a given time.
 *
 * Sources report what they see, each with its own delay, so any fact may arrive twice, late or
 * never. A look-up therefore always succeeds, by starting a lifetime if need be, and a report of
 * something known only makes its time more exact. Ids are those of the recorder's pid namespace.
 */
#pragma once

#include <sys/types.h>

#include "profile/builder.h"

typedef struct _StkTasks StkTasks;

/* These cost a hash look-up; a source with many events should keep the result for each thread. */
StkProcessId stk_tasks_get_process (StkTasks *self, pid_t pid, gint64 time_ns);
StkThreadId stk_tasks_get_thread (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);

/* For an id that can't be trusted, such as a lock's owner: gives 0 unless the thread is known. */
StkThreadId stk_tasks_find_thread (StkTasks *self, pid_t tid, gint64 time_ns);

/* Whether all its threads are known to have ended, be it through a crash or a kill. */
gboolean stk_tasks_has_process_ended (StkTasks *self, StkProcessId process);

/* What a source inside the target knows. With perf these add nothing, and are ignored. */
void stk_tasks_report_fork (StkTasks *self, pid_t parent_pid, pid_t pid, gint64 time_ns);
void stk_tasks_report_exec (StkTasks *self, pid_t pid, gint64 time_ns);
void stk_tasks_report_exit (StkTasks *self, pid_t pid, gint64 time_ns);
void stk_tasks_report_thread_start (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);
void stk_tasks_report_thread_end (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);
void stk_tasks_report_thread_name (
    StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns, const char *name);
