/* The table of tasks as its keeper sees it: the source that follows threads from start to end,
 * which is perf or, failing that, /proc.
 */
#pragma once

#include "base/procfs.h"
#include "record/session/tasks.h"
#include "record/time/ledger.h"
#include "stacks/resolver.h"

typedef struct _StkTrackedProcess StkTrackedProcess;
typedef struct _StkTrackedThread StkTrackedThread;

/* Only --reuse-threads ever gives a task another row. */
typedef struct
{
  guint32 id;
  guint32 earlier_id;
  gint64 since_ns;
} StkTaskRow;

struct _StkTrackedProcess
{
  pid_t pid;
  StkTaskRow row;
  gint64 start_ns;
  gint64 end_ns;
  gboolean has_forked; /* its start was reported, not inferred */
  gboolean needs_command_line;
  GQueue threads; /* that are alive */

  guint n_unretired_threads;
  StkTrackedProcess *earlier; /* with the same pid */
};

struct _StkTrackedThread
{
  pid_t tid;
  StkTaskRow row;
  StkTrackedProcess *process;
  gint64 start_ns;
  gint64 end_ns;
  StkStringId name;
  gboolean is_in_exec; /* it may not have reached its new program yet */
  StkLedger ledger;
  gpointer watch; /* the keeper's own; NULL until it has seen the thread */

  GList link; /* among the living or the ended */
  GList process_link;
  guint ended_at_flush;
  StkTrackedThread *earlier; /* with the same tid */
};

typedef struct
{
  /* It sees every start and end itself, so others' reports are ignored. */
  gboolean is_exact;
  /* Accounts for the rest of the thread's time, up to @end_ns, and frees its watch. */
  void (*close_thread) (gpointer data, StkTrackedThread *thread, gint64 end_ns);
  /* These may be NULL. */
  void (*report_cpu_clock) (gpointer data, StkTrackedThread *thread, gint64 time_ns, gint64 cpu_ns);
  void (*report_exec) (gpointer data, StkTrackedThread *main_thread, gint64 time_ns);
  gpointer data;
} StkTaskKeeper;

/* All three must outlive the table. */
StkTasks *stk_tasks_new (const StkLedgerRules *rules, StkResolver *resolver, gboolean reuse_rows);
void stk_tasks_free (StkTasks *self);

void stk_tasks_set_keeper (StkTasks *self, const StkTaskKeeper *keeper);
const StkTaskKeeper *stk_tasks_get_keeper (StkTasks *self);

/* Lists of what is alive. */
const GQueue *stk_tasks_get_threads (StkTasks *self);
GPtrArray *stk_tasks_list_processes (StkTasks *self);

/* The latest lifetime, which may have ended, or NULL. */
StkTrackedThread *stk_tasks_lookup_thread (StkTasks *self, pid_t tid);
StkTrackedProcess *stk_tasks_lookup_process (StkTasks *self, pid_t pid);
/* NULL once the thread has been closed. */
StkTrackedThread *stk_tasks_lookup_row (StkTasks *self, StkThreadId thread);

/* Returns the living thread with these ids, which starts at @time_ns if there is none. */
StkTrackedThread *stk_tasks_ensure_thread (StkTasks *self, pid_t pid, pid_t tid, gint64 time_ns);
/* The same for a thread that @parent (nullable) has made. A new process inherits its mappings. */
StkTrackedThread *stk_tasks_start_thread (
    StkTasks *self, StkTrackedThread *parent, pid_t pid, pid_t tid, gint64 time_ns);
/* The process ends with its last thread. */
void stk_tasks_end_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns);
void stk_tasks_rename_thread (StkTasks *self,
                              StkTrackedThread *thread,
                              gint64 time_ns,
                              const char *name);
/* Ends all threads but the main one, which it returns. @name may be NULL. */
StkTrackedThread *stk_tasks_exec (StkTasks *self, pid_t pid, gint64 time_ns, const char *name);

void stk_tasks_set_parent (StkTasks *self, StkTrackedProcess *process, pid_t parent_pid);

/* Call it before each chunk. Threads are closed a chunk after their end, when late reports are in,
 * and forgotten a few seconds later. Only chunks before which all sources caught up count.
 */
void stk_tasks_flush (StkTasks *self, gint64 now_ns, gboolean is_caught_up);
void stk_tasks_close_all (StkTasks *self, gint64 now_ns);

static inline gboolean
stk_tracked_thread_is_alive (const StkTrackedThread *thread)
{
  return thread != NULL && thread->end_ns == STK_TIME_OPEN;
}

static inline gboolean
stk_tracked_process_is_alive (const StkTrackedProcess *process)
{
  return process != NULL && process->end_ns == STK_TIME_OPEN;
}
