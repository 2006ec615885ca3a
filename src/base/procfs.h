/* /proc is text in a dozen layouts, about tasks that may end at any moment. This is the one place
 * that parses it. Every failure here is ordinary, and leaves errno set.
 *
 * A pid of 0 means this process, and a tid of 0 the process as a whole.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Room for any task's name, a kernel worker's included. */
#define STK_TASK_NAME_SIZE 64

typedef struct
{
  char name[STK_TASK_NAME_SIZE];
  char state; /* as in ps */
  pid_t parent;
  gboolean is_exiting;
  gboolean has_executed;
  gint64 cpu_ns;          /* in steps of a hundredth of a second */
  gint64 children_cpu_ns; /* likewise, of the children that it has waited for */
  gint64 n_faults;        /* page faults that needed no disk */
  guint64 n_child_faults; /* it grows whenever the process has waited for a child */
  guint cpu;              /* on which it runs, waits to, or last ran */
  /* Of the first 31 signals; bit 0 is signal 1. */
  guint32 blocked_signals;
  guint32 caught_signals;
} StkTaskStat;

/* A thread's schedstat. The time that it has run is its CPU clock, but while it runs, that figure
 * trails by up to a scheduler tick.
 */
typedef struct
{
  gint64 run_ns;
  gint64 queued_ns; /* waiting for a CPU, counted when it gets one */
  gint64 n_runs;
} StkSchedStat;

typedef struct
{
  gint64 mapped_bytes;
  gint64 resident_bytes;
  gint64 shared_bytes; /* of those, what files back */
} StkMemoryStat;

/* Bytes that system calls have moved, through any kind of descriptor. */
typedef struct
{
  gint64 read;
  gint64 written;
  gint64 n_reads; /* the calls */
  gint64 n_writes;
} StkIoStat;

/* Where a sleeping thread is. */
typedef struct
{
  gint64 number; /* -1 outside a system call, as in a page fault */
  guint64 arguments[6];
  guint64 sp;
  guint64 pc;
} StkSystemCall;

/* A thread's file that is read again and again. It stays open while descriptors are plentiful, and
 * then can't be confused by a reused tid. Zero bytes are a closed file.
 */
typedef struct
{
  int fd;
  gboolean is_open;
} StkProcFile;

/* Fills @buffer with the start of a file and a NUL, and returns the length or -1.
 */
gssize stk_proc_read (pid_t pid, pid_t tid, const char *name, char *buffer, gsize size);
void stk_proc_file_close (StkProcFile *self);

gboolean stk_proc_read_stat (pid_t pid, pid_t tid, StkTaskStat *stat);

gboolean stk_proc_read_name (pid_t pid, pid_t tid, char name[STK_TASK_NAME_SIZE]);

/* In these, @file may be NULL. */
gboolean stk_proc_read_stat_again (StkProcFile *file, pid_t pid, pid_t tid, StkTaskStat *stat);
/* Also once the main thread has ended. */
gboolean stk_proc_read_memory (StkProcFile *file, pid_t pid, StkMemoryStat *stat);
gboolean stk_proc_read_io (StkProcFile *file, pid_t pid, pid_t tid, StkIoStat *stat);
/* Fails with EAGAIN unless the thread sleeps. */
gboolean stk_proc_read_system_call (StkProcFile *file, pid_t pid, pid_t tid, StkSystemCall *call);
gboolean stk_proc_read_schedstat (StkProcFile *file, pid_t pid, pid_t tid, StkSchedStat *stat);

/* The last number on the line of /proc/PID/status that starts with @key, or -1. */
gint64 stk_proc_read_status (pid_t pid, pid_t tid, const char *key);

/* Splits a file at each @separator: "environ" and "cmdline" at NULs, "maps" into lines. Returns
 * NULL after a failure.
 */
GStrv stk_proc_read_list (pid_t pid, const char *name, char separator);

/* Once the main thread has ended, a process's memory and files show only through the others.
 * Returns such a thread's tid, or else @pid.
 */
pid_t stk_proc_find_living_thread (pid_t pid);

/* The owner of a process's files, who is root if it is privileged; or -1. */
gint64 stk_proc_read_owner (pid_t pid);
/* The inode that names its pid namespace, or 0. */
guint64 stk_proc_read_pid_namespace (pid_t pid);

/* Arrays of pid_t, which are empty after a failure. */
GArray *stk_proc_list_processes (void);
GArray *stk_proc_list_threads (pid_t pid);

/* Far cheaper than a list. Returns 0 after a failure. */
guint stk_proc_count_threads (pid_t pid);

/* Whether /proc is that of another pid namespace. */
gboolean stk_proc_is_foreign (void);

/* The pid that the system gave out last, or 0. */
gint64 stk_proc_read_latest_pid (StkProcFile *file);
/* How far a time namespace has moved this process's CLOCK_MONOTONIC. */
gint64 stk_proc_read_clock_offset_ns (void);

/* Reads a number from /proc/sys/kernel. */
gboolean stk_proc_read_setting (const char *name, gint64 *value);

/* Whether a descriptor with this number leaves enough others below the limit. */
gboolean stk_fd_is_affordable (int fd);

static inline gboolean
stk_task_stat_is_dead (const StkTaskStat *stat)
{
  return stat->state == 'Z' || stat->state == 'X';
}
