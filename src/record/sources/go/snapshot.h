/* A static Go program takes no agent, and without perf the kernel shows nobody the registers of a
 * running thread. This gets them, and the stack of the same moment, with no code in the program.
 *
 * Go preempts goroutines with SIGURG, so every thread bears that signal at any time, and ignores
 * one that the runtime did not ask for. The kernel leaves the registers on the signal stack, where
 * they can be read afterwards. By then the thread's stack has moved on, so that is copied first,
 * while the thread stands still: a worker wakes on its CPU, and so preempts it like any other task.
 *
 * A goroutine in a system call or in C gets no signal. It has noted where it is.
 */
#pragma once

#include "base/procfs.h"
#include "record/sources/go/layout.h"
#include "unwind/unwinder.h"

typedef struct _StkGoWorkers StkGoWorkers;

typedef enum
{
  STK_GO_SNAPSHOT_MISSED,
  STK_GO_SNAPSHOT_IN_CALL,   /* the goroutine's call and stack are valid */
  STK_GO_SNAPSHOT_SIGNALLED, /* the thread has yet to run: see stk_go_snapshot_collect() */
  STK_GO_SNAPSHOT_COMPLETE,
  STK_GO_SNAPSHOT_UNWELCOME, /* the program listens for the signal */
} StkGoSnapshotState;

typedef struct
{
  /* The request. */
  pid_t pid;
  pid_t tid;
  pid_t inner_tid;
  guint64 thread;         /* its `m` */
  guint64 wanted_signals; /* the address of that mask */
  StkGoLayout layout;
  gboolean was_ready; /* to run, when it was asked for */
  gpointer user_data;

  /* The answer. */
  StkGoSnapshotState state;
  gint64 kernel_time_ns;
  StkSchedStat totals;
  StkUnwindRegisters registers;
  gboolean is_at_fault;   /* it was in the kernel, for a page fault */
  StkGoroutine goroutine; /* zero if it runs none */
  StkGoPlace clock_call;  /* where it has left its stack for the vdso */
  StkUnwindStack stack;   /* the goroutine's */
  StkUnwindStack system_stack;

  /*< private >*/
  StkProcFile schedstat;
  StkMemoryRange signal_stack;
  guint64 serial;
  GByteArray *bytes;
} StkGoSnapshot;

StkGoSnapshot *stk_go_snapshot_new (void);
void stk_go_snapshot_free (StkGoSnapshot *self);
/* Looks again for the registers of one that is signalled. */
void stk_go_snapshot_collect (StkGoSnapshot *self);
/* Replaces a few bytes in the copy of the goroutine's stack by what is there now. */
void stk_go_snapshot_refresh (StkGoSnapshot *self, StkMemoryRange range);

StkGoWorkers *stk_go_workers_new (void);
/* Also frees the snapshots that it still has. */
void stk_go_workers_free (StkGoWorkers *self);
/* Takes @snapshot, for a thread that last ran on @cpu. */
void stk_go_workers_push (StkGoWorkers *self, StkGoSnapshot *snapshot, guint cpu);
/* Gives back one that is answered, or NULL. Never waits. */
StkGoSnapshot *stk_go_workers_pop (StkGoWorkers *self);
