/* Reading /proc. Tasks come and go, so every failure here is ordinary, and leaves errno set. */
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
  guint64 n_child_faults; /* it grows whenever the process has waited for a child */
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

/* A thread's file that is read again and again. It stays open while descriptors are plentiful, and
 * then can't be confused by a reused tid. Zero bytes are a closed file.
 */
typedef struct
{
  int fd;
  gboolean is_open;
} StkProcFile;

/* These fill @buffer with the start of a file and a NUL, and return the length or -1. With a @tid
 * of 0 the file is the process's own.
 */
gssize stk_proc_read (pid_t pid, pid_t tid, const char *name, char *buffer, gsize size);
gssize stk_proc_file_read (
    StkProcFile *self, pid_t pid, pid_t tid, const char *name, char *buffer, gsize size);
void stk_proc_file_close (StkProcFile *self);

gboolean stk_proc_read_stat (pid_t pid, pid_t tid, StkTaskStat *stat);

/* @file may be NULL. */
gboolean stk_proc_read_schedstat (StkProcFile *file, pid_t pid, pid_t tid, StkSchedStat *stat);

/* The last number on the line of /proc/PID/status that starts with @key, or -1. */
gint64 stk_proc_read_status (pid_t pid, pid_t tid, const char *key);

/* Arrays of pid_t, which are empty after a failure. */
GArray *stk_proc_list_processes (void);
GArray *stk_proc_list_threads (pid_t pid);

/* Far cheaper than a list. Returns 0 after a failure. */
guint stk_proc_count_threads (pid_t pid);

/* Whether /proc is that of another pid namespace. */
gboolean stk_proc_is_foreign (void);

/* Reads a number from /proc/sys/kernel. */
gboolean stk_proc_read_setting (const char *name, gint64 *value);

/* Whether a descriptor with this number leaves enough others below the limit. */
gboolean stk_fd_is_affordable (int fd);

static inline gboolean
stk_task_stat_is_dead (const StkTaskStat *stat)
{
  return stat->state == 'Z' || stat->state == 'X';
}
