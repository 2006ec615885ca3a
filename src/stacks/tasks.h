/* The kernel reuses pids and tids, so an id alone names no task. This tracks the lifetimes of
 * processes and threads, for recordings and for files, and says which row of the profile an id
 * meant at a given time. It tells the resolver of forks and execs.
 *
 * Any fact may arrive twice, late or never. A look-up therefore always succeeds, by starting a
 * lifetime if need be, and a report of something known only makes its time more exact.
 *
 * A file differs from a recording in three ways. Its tids need be unique only within a process. A
 * task that it never says to have started was there from the beginning. And a thread gets its row
 * only with its first event, which keeps the idle threads of a whole system out of the profile.
 */
#pragma once

#include "stacks/resolver.h"

/* In a file, the pid of what belongs to no process. Its row is 0. */
#define STK_NO_PID (-1)

typedef struct _StkTasks StkTasks;
typedef struct _StkTrackedProcess StkTrackedProcess;
typedef struct _StkTrackedThread StkTrackedThread;
typedef struct _StkThreadAccount StkThreadAccount; /* the observer defines it */

/* Only the reuse of rows ever gives a task another one. */
typedef struct
{
  guint32 id;
  guint32 earlier_id;
  gint64 since_ns;
} StkTaskRow;

/* A task's own report that it is about to end. */
typedef struct
{
  gint64 time_ns;   /* 0 if there has been none */
  StkStackId stack; /* that caused the end, or 0 */
} StkExit;

struct _StkTrackedProcess
{
  gint64 pid;
  gint64 parent_pid; /* 0 unless that is tracked too */
  StkTaskRow row;
  gint64 start_ns;
  gint64 end_ns;
  gint64 exec_ns;      /* of its present program, or 0 */
  gboolean has_forked; /* its start was reported, not inferred */
  gboolean needs_command_line;
  gint64 run_ns;  /* the observer's: what its threads are known to have used */
  guint flags;    /* the observer's; a fork inherits them, and an exec clears them */
  StkExit exit;   /* the observer's */
  GQueue threads; /* that are alive */

  /*< private >*/
  guint n_references; /* from threads */
  gint64 last_thread_end_ns;
  StkTrackedProcess *earlier; /* with the same pid */
};

struct _StkTrackedThread
{
  gint64 tid;
  StkTaskRow row;
  StkTrackedProcess *process;
  gint64 start_ns;
  gint64 end_ns;
  StkStringId name;
  guint n_name_queries;      /* the observer's; a new name clears it */
  StkThreadAccount *account; /* NULL once the thread is closed */
  gpointer state;            /* of the source that follows it, from when that has first seen it */

  /*< private >*/
  StkStringId short_name; /* the kernel's, where the name has been completed; else 0 */
  StkProcessId scope;     /* in which the tid is unique; 0 for everywhere */
  guint ended_at_flush;
  GList link; /* among the living, the ended or the closed */
  GList process_link;
  StkTrackedThread *earlier; /* with the same tid */
  GList row_link; /* among those that have had its row and are not closed, the latest first */
};

/* How a recorder hears of changes. All members are needed. */
typedef struct
{
  /* The thread is new, or has moved to another row. */
  void (*open_row) (gpointer data, StkTrackedThread *thread);
  void (*exec) (gpointer data, StkTrackedThread *main_thread, gint64 time_ns);
  void (*flush) (gpointer data, StkTrackedThread *thread, gint64 now_ns);
  /* Nothing more will be heard of the thread. */
  void (*close) (gpointer data, StkTrackedThread *thread, gint64 end_ns);
} StkTaskObserver;

/* The arguments must outlive the table. @resolver may be NULL for a file without addresses. With
 * @reuse_rows, a new task continues the row of an ended one with the same name.
 */
StkTasks *stk_tasks_new_for_file (StkBuilder *builder, StkResolver *resolver);
StkTasks *stk_tasks_new_live (StkBuilder *builder,
                              StkResolver *resolver,
                              gboolean reuse_rows,
                              const StkTaskObserver *observer,
                              gpointer data);
void stk_tasks_free (StkTasks *self);
/* For a recording that has forgotten its events after @age_ns; see task-rows.h. */
void stk_tasks_recycle_rows (StkTasks *self, gint64 age_ns);

/* Whether one source sees every start and end, and at its true time. A live table starts without.
 */
void stk_tasks_set_exact (StkTasks *self);
gboolean stk_tasks_is_exact (StkTasks *self);

/* Rows, by the time of an event. Each costs a hash look-up or two. */

StkProcessId stk_tasks_get_process (StkTasks *self, gint64 pid, gint64 time_ns);
StkThreadId stk_tasks_get_thread (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns);
/* For an id that can't be trusted, such as a lock's owner: gives 0 unless the thread is known. */
StkThreadId stk_tasks_find_thread (StkTasks *self, gint64 tid, gint64 time_ns);
/* Whether all its threads are known to have ended, be it through a crash or a kill. */
gboolean stk_tasks_has_process_ended (StkTasks *self, StkProcessId process);

/* Lifetimes. Those that are found may have ended, and NULL means none. */

const GQueue *stk_tasks_get_threads (StkTasks *self);       /* that are alive */
GPtrArray *stk_tasks_list_processes (StkTasks *self);       /* likewise */
const GQueue *stk_tasks_get_ended_threads (StkTasks *self); /* that have yet to be closed */

StkTrackedProcess *stk_tasks_lookup_process (StkTasks *self, gint64 pid); /* the latest */
StkTrackedProcess *stk_tasks_lookup_process_at (StkTasks *self, gint64 pid, gint64 time_ns);
/* These two are for a live table. The second gives NULL once the thread is closed. */
StkTrackedThread *stk_tasks_lookup_thread (StkTasks *self, gint64 tid);
StkTrackedThread *stk_tasks_lookup_row (StkTasks *self, StkThreadId thread);
/* Where rows are reused, late news may be of an earlier thread. */
StkTrackedThread *stk_tasks_lookup_row_at (StkTasks *self, StkThreadId row, gint64 time_ns);

/* The living thread with these ids, which starts at @time_ns if there is none. */
StkTrackedThread *stk_tasks_ensure_thread (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns);
/* The thread that had these ids at @time_ns. */
StkTrackedThread *
stk_tasks_ensure_thread_at (StkTasks *self, gint64 pid, gint64 tid, gint64 time_ns);

/* Changes. */

/* The new thread takes the name of @parent (nullable), and a new process its mappings too. */
StkTrackedThread *stk_tasks_start_thread (
    StkTasks *self, StkTrackedThread *parent, gint64 pid, gint64 tid, gint64 time_ns);
/* Does nothing if @child has a parent already. */
void stk_tasks_inherit (StkTasks *self,
                        StkTrackedProcess *child,
                        StkTrackedProcess *parent,
                        gint64 time_ns);
void stk_tasks_set_parent (StkTasks *self, StkTrackedProcess *process, gint64 parent_pid);
void stk_tasks_rename_thread (StkTasks *self,
                              StkTrackedThread *thread,
                              gint64 time_ns,
                              const char *name);
/* Gives it a @name that lasts until it is renamed to something other than what it is called now. */
void stk_tasks_complete_thread_name (StkTasks *self, StkTrackedThread *thread, const char *name);
/* Ends all threads but the main one, which it returns. @name may be NULL. */
StkTrackedThread *stk_tasks_exec (StkTasks *self, gint64 pid, gint64 time_ns, const char *name);
/* A process ends with its last thread. Ending what has ended does nothing. */
void stk_tasks_end_thread (StkTasks *self, StkTrackedThread *thread, gint64 time_ns);
void stk_tasks_end_process (StkTasks *self, StkTrackedProcess *process, gint64 time_ns);
/* The only thread of a process has ended, and turns out to have done so by @time_ns. */
void stk_tasks_correct_end (StkTasks *self, StkTrackedThread *thread, gint64 time_ns);

/* A recorder calls this before each chunk. Threads are closed a chunk after their end, when late
 * reports are in, and forgotten a few seconds later. Only chunks before which all sources caught up
 * count.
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

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkTasks, stk_tasks_free)
