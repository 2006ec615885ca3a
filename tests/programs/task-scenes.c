/* Processes and threads that start, end and change their identity. */
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

#define SHORT (50 * MILLISECOND)

KEPT void
before_exec (void)
{
  WORK (SHORT);
}

KEPT void *
after_exec (void *unused)
{
  pthread_setname_np (pthread_self (), "first-name");
  WORK (SHORT);
  pthread_setname_np (pthread_self (), "last-name");
  WORK (SHORT);
  return NULL;
}

KEPT void
in_second_life (void)
{
  WORK (SHORT);
}

static void
run_thread (void *(*function) (void *) )
{
  pthread_t thread;

  pthread_create (&thread, NULL, function, NULL);
  pthread_join (thread, NULL);
}

static void
play_executed (void)
{
  run_thread (after_exec);
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID));
}

static void *
execute (void *unused)
{
  execl ("/proc/self/exe", "executed", "executed", NULL);
  abort ();
}

static void
play_exec_from_thread (void)
{
  before_exec ();
  run_thread (execute);
}

static void *
work_and_execute (void *unused)
{
  WORK (2 * SHORT);
  execl ("/proc/self/exe", "worker", "worker", NULL);
  abort ();
}

static void
play_exec_from_busy_thread (void)
{
  run_thread (work_and_execute);
}

/* The recorder stands still until the new program wakes it. */
static void
play_exec_unseen (void)
{
  nap (SHORT / 2);
  kill (getppid (), SIGSTOP);
  run_thread (work_and_execute);
}

static void
play_worker (void)
{
  kill (getppid (), SIGCONT);
  before_exec ();
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID));
}

/* Choosing a pid needs privilege; without it, the second child is left out. */
static void
play_identity (void)
{
  pid_t pid = fork ();
  struct clone_args same_pid = { .exit_signal = SIGCHLD,
                                 .set_tid = (uintptr_t) &pid,
                                 .set_tid_size = 1 };
  long second;

  if (pid == 0)
    {
      before_exec ();
      execute (NULL);
    }
  waitpid (pid, NULL, 0);

  if ((second = syscall (SYS_clone3, &same_pid, sizeof same_pid)) == 0)
    {
      prctl (PR_SET_NAME, "second-life");
      in_second_life ();
      _exit (0);
    }
  wait (NULL);
  tell ("child", pid);
  tell ("reused", second == pid);
}

KEPT void *
outlive_main (void *unused)
{
  nap (SHORT);
  TIMED (cpu_ns, "outlive_main", WORK (3 * SHORT));
  nap (SHORT);
  return NULL;
}

static void
play_main_leaves (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, outlive_main, NULL);
  pthread_exit (NULL);
}

KEPT void *
pooled (void *unused)
{
  pthread_setname_np (pthread_self (), "pooled");
  WORK (SHORT / 5);
  return NULL;
}

static void
play_thread_series (void)
{
  for (int i = 0; i < 10; i++)
    run_thread (pooled);
}

static void
play_memory (void)
{
  static char block[48 << 20];
  int fd = open ("/dev/null", O_WRONLY);

  nap (2 * SHORT);
  memset (block, 1, sizeof block);
  tell ("written", write (fd, block, sizeof block));
  nap (4 * SHORT);
}

static void
tell_total (void)
{
  struct rusage children;

  getrusage (RUSAGE_CHILDREN, &children);
  tell ("total", read_clock (CLOCK_PROCESS_CPUTIME_ID)
                     + (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000 * MILLISECOND
                     + (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000);
}

static char *const leaver[] = { (char *) "leaver", (char *) "leave", NULL };

KEPT void
play_leave (void)
{
  exit (0);
}

KEPT void
by_fork (void)
{
  if (fork () == 0)
    execv ("/proc/self/exe", leaver);
}

KEPT void
by_spawn (void)
{
  pid_t pid;

  posix_spawn (&pid, "/proc/self/exe", NULL, NULL, leaver, environ);
}

KEPT void
by_exec (void)
{
  WORK (SHORT / 5);
  execv ("/proc/self/exe", leaver);
}

/* Without perf, their own code has no stack until a tick has fallen in one of them. A busy machine
 * may start each just after a tick, so the one that outlasts a tick comes first.
 */
static void
play_short_processes (void)
{
  if (fork () == 0)
    by_exec ();
  wait (NULL);
  for (int i = 0; i < 600; i++)
    {
      by_fork ();
      wait (NULL);
      by_spawn ();
      wait (NULL);
    }
  tell_total ();
}

/* Mapping one file's pages again and again is quick, and leaves the kernel much to undo. */
KEPT void
leave_much (void)
{
  const size_t size = 16 << 20;
  int fd = memfd_create ("pages", 0);

  if (ftruncate (fd, size) != 0)
    abort ();
  while (cpu_ns () < 8 * SHORT)
    mmap (NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
  tell ("alive", cpu_ns ());
  exit (0);
}

static void
play_large_process (void)
{
  if (fork () == 0)
    leave_much ();
  wait (NULL);
  tell_total ();
}

static void *
do_nothing (void *unused)
{
  return NULL;
}

static void
play_thread_churn (void)
{
  for (int i = 0; i < 3000; i++)
    run_thread (do_nothing);
  tell_total ();
}

static void
count_signal (int number)
{
  if (write (STDOUT_FILENO, "signal\n", strlen ("signal\n")) < 0)
    abort ();
}

/* Survives SIGINT, and exits with 7 at the end of a line of input. */
static void
play_interactive (void)
{
  signal (SIGINT, count_signal);
  tell ("ready", 1);
  while (getchar () > '\n')
    continue;
  exit (7);
}

SCENES ({ "identity", play_identity },
        { "executed", play_executed },
        { "exec-from-thread", play_exec_from_thread },
        { "exec-from-busy-thread", play_exec_from_busy_thread },
        { "exec-unseen", play_exec_unseen },
        { "worker", play_worker },
        { "main-leaves", play_main_leaves },
        { "thread-series", play_thread_series },
        { "thread-churn", play_thread_churn },
        { "short-processes", play_short_processes },
        { "large-process", play_large_process },
        { "leave", play_leave },
        { "memory", play_memory },
        { "interactive", play_interactive })
