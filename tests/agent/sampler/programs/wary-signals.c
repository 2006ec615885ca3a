/* Masks, handlers and waits. */
#include "wary.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

static volatile sig_atomic_t n_handled;
static volatile sig_atomic_t n_astray;
static sigjmp_buf jump;
static pthread_t worker;

static sigset_t
get_full_set (void)
{
  sigset_t set;

  sigfillset (&set);
  return set;
}

static void
burn_with_all_blocked (void)
{
  sigset_t full = get_full_set ();
  sigset_t now;

  burn (STEP_NS);
  CHECK (pthread_sigmask (SIG_BLOCK, NULL, &now) == 0);
  for (int number = 1; number < NSIG; number++)
    if (number != SIGKILL && number != SIGSTOP)
      CHECK (sigismember (&now, number) == sigismember (&full, number));
}

static void *
run_blocked (void *unused)
{
  burn_with_all_blocked ();
  return NULL;
}

static void
on_signal_burn (int number)
{
  burn (STEP_NS);
  n_handled++;
}

static void
on_signal_jump (int number)
{
  siglongjmp (jump, 1);
}

static void
block_in_handlers (void)
{
  struct sigaction action = { .sa_handler = on_signal_burn };
  struct sigaction back;

  /* This sets even the bits that sigfillset() leaves out. */
  memset (&action.sa_mask, 0xff, sizeof action.sa_mask);
  CHECK (sigaction (SIGUSR1, &action, NULL) == 0);
  CHECK (sigaction (SIGUSR1, NULL, &back) == 0);
  for (int number = 20; number < NSIG; number++)
    CHECK (sigismember (&back.sa_mask, number));
  raise (SIGUSR1);

  signal (SIGUSR1, SIG_DFL);
  CHECK (sigaction (SIGUSR1, NULL, &back) == 0);
  for (int number = 20; number < NSIG; number++)
    CHECK (!sigismember (&back.sa_mask, number));
}

static void
block_in_waits (void)
{
  sigset_t all_but_one = get_full_set ();

  sigdelset (&all_but_one, SIGUSR1);
  handle (SIGUSR1, on_signal_burn, 0);
  n_handled = 0;
  raise (SIGUSR1);
  CHECK (sigsuspend (&all_but_one) == -1 && n_handled == 1);
  raise (SIGUSR1);
  CHECK (ppoll (NULL, 0, NULL, &all_but_one) == -1 && n_handled == 2);
  raise (SIGUSR1);
  CHECK (pselect (0, NULL, NULL, NULL, NULL, &all_but_one) == -1 && n_handled == 3);
}

static void
block_by_jumps (void)
{
  static volatile int has_jumped;
  sigset_t none;
  ucontext_t context;

  sigemptyset (&none);
  handle (SIGUSR2, on_signal_jump, 0);
  if (sigsetjmp (jump, 1) == 0)
    {
      sigprocmask (SIG_SETMASK, &none, NULL);
      raise (SIGUSR2);
    }
  burn_with_all_blocked ();

  sigprocmask (SIG_SETMASK, &none, NULL);
  getcontext (&context);
  if (has_jumped++ == 0)
    {
      context.uc_sigmask = get_full_set ();
      setcontext (&context);
    }
  burn_with_all_blocked ();
}

void
block_everything (void)
{
  sigset_t full = get_full_set ();
  pthread_attr_t attributes;

  pthread_attr_init (&attributes);
  pthread_attr_setsigmask_np (&attributes, &full);
  run_thread (run_blocked, &attributes);
  block_in_handlers ();

  memset (&full, 0xff, sizeof full);
  CHECK (sigprocmask (SIG_SETMASK, &full, NULL) == 0);
  burn_with_all_blocked ();
  run_thread (run_blocked, NULL);
  block_in_waits ();
  block_by_jumps ();
}

static void
on_signal_count (int number)
{
  n_handled++;
}

void
handle_everything (void)
{
  static void (*const handlers[]) (int) = { on_signal_count, SIG_IGN, SIG_DFL };
  sigset_t usable = get_full_set ();

  sigdelset (&usable, SIGKILL);
  sigdelset (&usable, SIGSTOP);
  for (size_t i = 0; i < N_ELEMENTS (handlers); i++)
    {
      for (int number = 1; number < NSIG; number++)
        {
          void (*old) (int) = (number % 2 ? signal : sysv_signal) (number, handlers[i]);
          struct sigaction now;

          if (!sigismember (&usable, number))
            CHECK (old == SIG_ERR);
          else if (i == 0)
            CHECK (old == SIG_DFL || old == SIG_IGN);
          else
            CHECK (old == handlers[i - 1]);
          CHECK (old == SIG_ERR
                 || (sigaction (number, NULL, &now) == 0 && now.sa_handler == handlers[i]));
        }
      burn (2 * STEP_NS);
      CHECK (n_handled == 0);
    }

  for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
    {
      handle (number, on_signal_count, 0);
      raise (number);
    }
  CHECK (n_handled == SIGRTMAX - SIGRTMIN + 1);
  burn (2 * STEP_NS);
}

void
wait_for_everything (void)
{
  struct signalfd_siginfo info;
  sigset_t all;
  sigset_t pending;
  int number;
  int fd;

  memset (&all, 0xff, sizeof all);
  sigprocmask (SIG_SETMASK, &all, NULL);
  fd = signalfd (-1, &all, SFD_NONBLOCK);

  for (int i = 0; i < 8; i++)
    {
      burn (STEP_NS);
      sigemptyset (&pending);
      CHECK (sigpending (&pending) == 0 && sigisemptyset (&pending));
      CHECK (read (fd, &info, sizeof info) == -1 && errno == EAGAIN);
      CHECK (sigtimedwait (&all, NULL, &(struct timespec){ 0, MS }) == -1 && errno == EAGAIN);
      raise (SIGRTMAX - i);
      CHECK (sigwait (&all, &number) == 0 && number == SIGRTMAX - i);
    }
}

static void
on_profile_signal (int number, siginfo_t *info, void *context)
{
#ifdef __x86_64__
  uintptr_t pc = ((ucontext_t *) context)->uc_mcontext.gregs[REG_RIP];
#else
  uintptr_t pc = ((ucontext_t *) context)->uc_mcontext.pc;
#endif

  n_handled++;
  n_astray += pc - (uintptr_t) burn > 512 || !pthread_equal (pthread_self (), worker);
}

static void
burn_under_own_profiler (void)
{
  const struct timeval interval = { 0, 10000 };

  n_handled = n_astray = 0;
  worker = pthread_self ();
  setitimer (ITIMER_PROF, &(struct itimerval){ interval, interval }, NULL);
  burn (200 * MS);
  setitimer (ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
  /* Some land in the reading of the clock. */
  CHECK (n_handled >= 5 && n_astray <= n_handled / 3);
}

static void *
sleep_undisturbed (void *fd)
{
  struct epoll_event event = { EPOLLIN };
  int epoll_fd = epoll_create1 (0);

  epoll_ctl (epoll_fd, EPOLL_CTL_ADD, *(int *) fd, &event);
  CHECK (epoll_wait (epoll_fd, &event, 1, -1) == 1);
  return NULL;
}

void
profile_itself (void)
{
  struct sigaction action = { .sa_sigaction = on_profile_signal, .sa_flags = SA_SIGINFO };
  struct sigaction old;
  pthread_t sleeper;
  int fds[2];

  sigaction (SIGPROF, &action, NULL);
  burn_under_own_profiler ();

  CHECK (pipe (fds) == 0 && pthread_create (&sleeper, NULL, sleep_undisturbed, fds) == 0);
  burn_under_own_profiler ();
  CHECK (sigaction (SIGPROF, &action, &old) == 0 && old.sa_sigaction == on_profile_signal);
  burn_under_own_profiler ();
  CHECK (signal (SIGPROF, SIG_DFL) == action.sa_handler);
  close (fds[1]);
  pthread_join (sleeper, NULL);
}

/* Only the bare system call can block the sampler's signal. */
void
hold_back (void)
{
  uint64_t mask = UINT64_MAX;

  syscall (SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
  idle_burn (100 * MS);
  syscall (SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
  burn (8 * STEP_NS);
}

static void
do_nothing (int number)
{
}

static void
wait_until_asleep (pid_t pid)
{
  char path[32];
  char state = 0;

  snprintf (path, sizeof path, "/proc/%d/stat", pid);
  while (state != 'S')
    {
      FILE *file = fopen (path, "r");
      char text[64] = "";

      CHECK (file != NULL && fgets (text, sizeof text, file) != NULL);
      state = strrchr (text, ')')[2];
      fclose (file);
      usleep (1000);
    }
}

/* The sampler's signal and the program's end a read together. That happens by chance when a tick
 * falls in the call; here the reader is stopped, and sent what the timer would send.
 */
static void
interrupt_read (int flags)
{
  siginfo_t tick = { .si_signo = 33, .si_code = SI_TIMER };
  int ends[2];
  int status;
  char byte;
  pid_t pid;

  handle (SIGALRM, do_nothing, flags);
  CHECK (pipe (ends) == 0);
  if ((pid = fork ()) == 0)
    {
      ssize_t result = read (ends[0], &byte, 1);

      CHECK (flags == SA_RESTART ? result == 1 : result == -1 && errno == EINTR);
      _exit (0);
    }

  wait_until_asleep (pid);
  CHECK (kill (pid, SIGSTOP) == 0 && waitpid (pid, NULL, WUNTRACED) == pid);
  tick.si_value.sival_ptr = __builtin_thread_pointer ();
  CHECK (syscall (SYS_rt_tgsigqueueinfo, pid, pid, tick.si_signo, &tick) == 0);
  CHECK (kill (pid, SIGALRM) == 0 && write (ends[1], "", 1) == 1 && kill (pid, SIGCONT) == 0);
  CHECK (waitpid (pid, &status, 0) == pid && status == 0);
}

void
interrupt_calls (void)
{
  interrupt_read (0);
  interrupt_read (SA_RESTART);
  burn (STEP_NS);
}
