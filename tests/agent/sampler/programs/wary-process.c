/* glibc's own signals, timers, children and system calls. */
#include "wary.h"

#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SELF "/proc/self/exe"

static sem_t ready;
static sem_t done;

static void
on_cancel (void *flag)
{
  *(int *) flag = 1;
}

static void *
wait_to_be_cancelled (void *flag)
{
  pthread_cleanup_push (on_cancel, flag);
  burn (2 * STEP_NS);
  sem_post (&ready);
  for (;;)
    pause ();
  pthread_cleanup_pop (0);
  return NULL;
}

void
change_user_and_cancel (void)
{
  pthread_t thread;
  int has_cleaned_up = 0;
  void *result;

  CHECK (pthread_create (&thread, NULL, wait_to_be_cancelled, &has_cleaned_up) == 0);
  /* Each call returns only once the other thread's handler has run. */
  for (int i = 0; i < 50; i++)
    CHECK (setgid (getgid ()) == 0);
  sem_wait (&ready);
  burn (2 * STEP_NS);
  CHECK (pthread_cancel (thread) == 0 && pthread_join (thread, &result) == 0);
  CHECK (result == PTHREAD_CANCELED && has_cleaned_up);
  burn (4 * STEP_NS);
}

static void
on_timer (union sigval value)
{
  sem_post (&ready);
}

static volatile sig_atomic_t n_ticks;

static void
on_tick (int number)
{
  n_ticks++;
}

void
use_timers (void)
{
  const struct itimerspec often = { { 0, MS }, { 0, MS } };
  struct sigevent in_thread = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer };
  struct sigevent by_signal = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF };
  timer_t timer = NULL;

  CHECK (timer_delete (timer) == -1 && errno == EINVAL);

  /* This one expires on the same ticks as the sampler's. */
  by_signal._sigev_un._tid = gettid ();
  handle (SIGPROF, on_tick, 0);
  CHECK (timer_create (CLOCK_THREAD_CPUTIME_ID, &by_signal, &timer) == 0);
  CHECK (timer_settime (timer, 0, &often, NULL) == 0);
  burn (4 * STEP_NS);
  CHECK (timer_delete (timer) == 0 && n_ticks > 0);

  /* For this one, glibc makes a thread by itself. */
  CHECK (timer_create (CLOCK_MONOTONIC, &in_thread, &timer) == 0);
  idle_burn (2 * STEP_NS);
  burn (4 * STEP_NS);
  CHECK (timer_settime (timer, 0, &(struct itimerspec){ .it_value = { 0, MS } }, NULL) == 0);
  sem_wait (&ready);
}

static void *
stay (void *unused)
{
  sem_post (&ready);
  sem_wait (&done);
  return NULL;
}

static rlim_t
count_queued_signals (void)
{
  FILE *status = fopen ("/proc/self/status", "r");
  char line[256] = "";

  while (fgets (line, sizeof line, status) != NULL && strncmp (line, "SigQ:", 5) != 0)
    continue;
  fclose (status);
  return strtoul (line + 5, NULL, 10);
}

/* The limit counts all of the user's processes, so there is slack for the others. */
void
use_up_timers (void)
{
  rlim_t limit = 4 * count_queued_signals () + 200;
  pthread_attr_t attributes;
  pthread_t thread;
  timer_t timer;

  CHECK (setrlimit (RLIMIT_SIGPENDING, &(struct rlimit){ limit, limit }) == 0);
  pthread_attr_init (&attributes);
  pthread_attr_setstacksize (&attributes, 65536);
  for (rlim_t i = 0; i < limit; i++)
    {
      CHECK (pthread_create (&thread, &attributes, stay, NULL) == 0);
      sem_wait (&ready);
    }
  CHECK (timer_create (CLOCK_MONOTONIC, NULL, &timer) == 0);
  idle_burn (STEP_NS);
  burn (8 * STEP_NS);
}

void
check_inheritance (void)
{
  sigset_t set;
  stack_t stack;

  idle_burn (MS);
  sigemptyset (&set);
  CHECK (sigpending (&set) == 0);
  for (int number = 1; number < NSIG; number++)
    CHECK (!sigismember (&set, number));
  CHECK (sigprocmask (SIG_BLOCK, NULL, &set) == 0);
  for (int number = 1; number < NSIG; number++)
    CHECK (sigismember (&set, number) == (number == SIGUSR1));
  CHECK (sigaltstack (NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
}

static void
expect_success (pid_t child)
{
  int status;

  CHECK (waitpid (child, &status, 0) == child && status == 0);
}

static void
exec_in_child (char *const *arguments, int bypass_libc)
{
  pid_t child = fork ();

  if (child == 0)
    {
      /* A tick that falls in the call leaves a signal that would kill the new program. */
      idle_burn (MS / 4);
      if (bypass_libc)
        syscall (SYS_execve, SELF, arguments, environ);
      execv (SELF, arguments);
      _exit (1);
    }
  expect_success (child);
}

void
start_children (void)
{
  char *const arguments[] = { (char *) "wary", (char *) "inheritance", NULL };
  sigset_t set;
  pid_t child;

  sigemptyset (&set);
  sigaddset (&set, SIGUSR1);
  sigprocmask (SIG_SETMASK, &set, NULL);
  for (int i = 0; i < 40; i++)
    exec_in_child (arguments, i % 2);

  CHECK (posix_spawn (&child, SELF, NULL, NULL, arguments, environ) == 0);
  expect_success (child);
  /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
  if ((child = vfork ()) == 0)
    {
      execv (SELF, arguments);
      _exit (1);
    }
  expect_success (child);

  CHECK (execv ("/nonexistent", arguments) == -1 && errno == ENOENT);
  burn (4 * STEP_NS);
  if ((child = fork ()) == 0)
    {
      burn (4 * STEP_NS);
      _exit (0);
    }
  expect_success (child);
}

void
wait_briefly (void)
{
  int fd = epoll_create1 (0);
  struct epoll_event event;

  prctl (PR_SET_TIMERSLACK, 1);
  for (int i = 0; i < 100000; i++)
    {
      for (int j = 0; j < 2000; j++)
        __asm__ volatile("");
      /* Where that is missing, a millisecond is the shortest wait. */
      if (syscall (SYS_epoll_pwait2, fd, &event, 1, &(struct timespec){ 0, 3000 }, NULL, 8) != 0)
        CHECK (errno == ENOSYS && epoll_wait (fd, &event, 1, i % 100 == 0) == 0);
    }
  burn (8 * STEP_NS);
}
