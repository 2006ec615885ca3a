/* Waits in every way, and times its own waits. An interrupted wait aborts it. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

#define WAIT_MS 700
#define WAIT (WAIT_MS * MILLISECOND)
#define N_IDLE_THREADS 700

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int silent_pipe[2];

static void
require (int condition)
{
  if (!condition)
    abort ();
}

KEPT void
in_sleep (void)
{
  nap (WAIT);
}

KEPT void
in_poll (void)
{
  require (poll (&(struct pollfd){ silent_pipe[0], POLLIN }, 1, WAIT_MS) == 0);
}

KEPT void
in_epoll (void)
{
  require (epoll_wait (epoll_create1 (0), &(struct epoll_event){ 0 }, 1, WAIT_MS) == 0);
}

KEPT void
in_lock (void)
{
  require (pthread_mutex_lock (&mutex) == 0);
}

KEPT void
in_condition (void)
{
  pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  int64_t end_ns = wall_ns () + WAIT;

  pthread_mutex_lock (&own);
  pthread_cond_clockwait (
      &never, &own, CLOCK_MONOTONIC,
      &(struct timespec){ end_ns / (1000 * MILLISECOND), end_ns % (1000 * MILLISECOND) });
}

static pid_t
start_child (int output_fd)
{
  pid_t child = fork ();

  if (child != 0)
    return child;
  nap (WAIT);
  _exit (output_fd >= 0 && write (output_fd, "", 1) != 1);
}

KEPT void
in_pipe (int fd)
{
  char byte;

  require (read (fd, &byte, 1) == 1);
}

KEPT void
in_child (pid_t child)
{
  require (waitpid (child, NULL, 0) == child);
}

static void *
wait_one_way (void *data)
{
  int ends[2];
  pid_t child;

  switch ((intptr_t) data)
    {
    case 0:
      TIMED (wall_ns, "in_poll", in_poll ());
      break;
    case 1:
      TIMED (wall_ns, "in_epoll", in_epoll ());
      break;
    case 2:
      TIMED (wall_ns, "in_lock", in_lock ());
      break;
    case 3:
      TIMED (wall_ns, "in_condition", in_condition ());
      break;
    case 4:
      require (pipe (ends) == 0);
      start_child (ends[1]);
      TIMED (wall_ns, "in_pipe", in_pipe (ends[0]));
      break;
    default:
      child = start_child (-1);
      TIMED (wall_ns, "in_child", in_child (child));
    }
  return NULL;
}

static void
play_reasons (void)
{
  pthread_t threads[6];

  require (pipe (silent_pipe) == 0);
  pthread_mutex_lock (&mutex);
  nap (50 * MILLISECOND);
  for (intptr_t i = 0; i < 6; i++)
    pthread_create (&threads[i], NULL, wait_one_way, (void *) i);

  TIMED (wall_ns, "in_sleep", in_sleep ());
  pthread_mutex_unlock (&mutex);
  for (int i = 0; i < 6; i++)
    pthread_join (threads[i], NULL);
}

KEPT void
brief_naps (void)
{
  for (int i = 0; i < 4000; i++)
    nap (MILLISECOND / 10);
}

KEPT void
longer_naps (void)
{
  for (int i = 0; i < 400; i++)
    nap (2 * MILLISECOND);
}

/* It stands still while the thread runs. */
static int64_t
waiting_ns (void)
{
  return wall_ns () - cpu_ns ();
}

static void
play_short_sleeps (void)
{
  TIMED (waiting_ns, "brief_naps", brief_naps ());
  TIMED (waiting_ns, "longer_naps", longer_naps ());
  tell ("cpu", cpu_ns ());
}

static void
play_many_polls (void)
{
  int epoll_fd = epoll_create1 (0);
  struct epoll_event event;

  for (int i = 0; i < 100000; i++)
    {
      SPIN (500);
      require (epoll_wait (epoll_fd, &event, 1, i % 1000 == 0) == 0);
    }
}

KEPT void *
block (void *name)
{
  pthread_setname_np (pthread_self (), name);
  for (;;)
    pause ();
  return NULL;
}

KEPT void
compute (void)
{
  WORK (300 * MILLISECOND);
}

/* It starts on SIGUSR1, so that a recorder can attach first. */
static void
play_work_then_sleep (void)
{
  static char name[] = "blocked";
  pthread_t thread;
  sigset_t go;

  sigemptyset (&go);
  sigaddset (&go, SIGUSR1);
  sigprocmask (SIG_BLOCK, &go, NULL);
  pthread_create (&thread, NULL, block, name);
  nap (10 * MILLISECOND);
  tell ("ready", 1);

  require (sigwaitinfo (&go, NULL) == SIGUSR1);
  TIMED (cpu_ns, "compute", compute ());
  TIMED (wall_ns, "in_sleep", in_sleep ());
}

static void
play_idle_threads (void)
{
  static char name[] = "idle";
  pthread_attr_t small;
  pthread_t thread;

  pthread_attr_init (&small);
  pthread_attr_setstacksize (&small, 65536);
  for (int i = 0; i < N_IDLE_THREADS; i++)
    require (pthread_create (&thread, &small, block, name) == 0);

  tell ("threads", N_IDLE_THREADS + 1);
  for (;;)
    nap (10 * MILLISECOND);
}

KEPT void *
serve (void *unused)
{
  WORK (MILLISECOND / 2);
  return NULL;
}

/* A master and two workers, all waiting for SIGUSR1. Each worker then has a thread for each
 * request. */
static void
play_service (void)
{
  int is_master = 1;
  pthread_t thread;
  sigset_t go;

  sigemptyset (&go);
  sigaddset (&go, SIGUSR1);
  sigprocmask (SIG_BLOCK, &go, NULL);
  for (int i = 0; i < 2 && is_master; i++)
    is_master = fork () != 0;
  if (is_master)
    tell ("ready", 1);

  require (sigwaitinfo (&go, NULL) == SIGUSR1);
  for (int i = 0; i < 400 && !is_master; i++)
    require (pthread_create (&thread, NULL, serve, NULL) == 0 && pthread_join (thread, NULL) == 0);
  while (wait (NULL) > 0)
    continue;
  if (is_master)
    {
      struct rusage used;

      getrusage (RUSAGE_CHILDREN, &used);
      tell ("workers", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 * MILLISECOND
                           + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1000);
    }
}

static void
stop_child (void)
{
  pid_t child = fork ();

  if (child == 0)
    _exit (raise (SIGSTOP));
  waitpid (child, NULL, WUNTRACED);
  in_sleep ();
  kill (child, SIGCONT);
  waitpid (child, NULL, 0);
}

static void
play_stopped (void)
{
  TIMED (wall_ns, "stopped", stop_child ());
}

SCENES ({ "reasons", play_reasons },
        { "short-sleeps", play_short_sleeps },
        { "many-polls", play_many_polls },
        { "work-then-sleep", play_work_then_sleep },
        { "idle-threads", play_idle_threads },
        { "service", play_service },
        { "stopped", play_stopped })
