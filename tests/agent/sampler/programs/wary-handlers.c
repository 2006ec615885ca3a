/* Handlers that care where they run, and signal stacks that must stay untouched. */
#include "wary.h"

#include <fenv.h>
#include <setjmp.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define SS_AUTODISARM ((int) (1U << 31))
#define STACK_SIZE 65536

/* What a fortified program calls. */
void __longjmp_chk (sigjmp_buf place, int value) __attribute__ ((noreturn));

static char memory[STACK_SIZE];
static char *volatile handler_sp;
static volatile int n_handled;
static sigjmp_buf escape;

static void
set_stack (void *start, int flags)
{
  CHECK (sigaltstack (&(stack_t){ start, flags, STACK_SIZE }, NULL) == 0);
}

static void
handle_with_context (int number, void (*handler) (int, siginfo_t *, void *), int flags)
{
  struct sigaction action = { .sa_sigaction = handler,
                              .sa_flags = SA_SIGINFO | SA_ONSTACK | flags };

  sigaddset (&action.sa_mask, SIGWINCH);
  CHECK (sigaction (number, &action, NULL) == 0);
  CHECK (sigaction (number, NULL, &action) == 0 && action.sa_sigaction == handler);
  CHECK (action.sa_mask.__val[0] == 1UL << (SIGWINCH - 1));
}

static void *
share_stack (void *unused)
{
  CHECK (syscall (SYS_sigaltstack, &(stack_t){ memory, 0, STACK_SIZE }, NULL) == 0);
  burn (2 * STEP_NS);
  return NULL;
}

/* As if it had been freed and given out again. */
void
reuse_signal_stack (void)
{
  set_stack (memory, 0);
  burn (2 * STEP_NS);
  run_thread (share_stack, NULL);
  for (size_t i = 0; i < sizeof memory; i++)
    CHECK (((volatile char *) memory)[i] == 0);
}

static void
use_much_stack (int number, siginfo_t *info, void *context)
{
  volatile char buffer[1 << 20];
  sigset_t mask;

  for (int i = sizeof buffer - 1; i > 0; i -= 512)
    buffer[i] = 1;
  handler_sp = (char *) buffer + sizeof buffer;
  CHECK (info->si_signo == number && info->si_pid == getpid ());
#ifdef __x86_64__
  CHECK (fegetround () == FE_TONEAREST);
#endif
  sigprocmask (SIG_BLOCK, NULL, &mask);
  CHECK (mask.__val[0] == (1UL << (SIGWINCH - 1) | 1UL << (number - 1)));
  burn (STEP_NS);
}

static void
nest (int number, siginfo_t *info, void *context)
{
  char *sp = __builtin_frame_address (0);

  CHECK (sp > memory && sp < memory + STACK_SIZE && (n_handled == 0 || sp < handler_sp));
  CHECK (((ucontext_t *) context)->uc_stack.ss_sp == memory);
  CHECK (sigaltstack (&(stack_t){ .ss_flags = SS_DISABLE }, NULL) == -1 && errno == EPERM);
  handler_sp = sp;
  if (++n_handled < 3)
    raise (number);
}

static void
check_disarmed (int number, siginfo_t *info, void *context)
{
  stack_t now;

  CHECK ((size_t) ((char *) __builtin_frame_address (0) - memory) < STACK_SIZE);
  CHECK (sigaltstack (NULL, &now) == 0 && now.ss_flags == SS_DISABLE);
}

static void
clobber (int number, siginfo_t *info, void *context)
{
  volatile double value = n_handled++;

  value = value / 3 + 1;
}

/* The signals meet samples, and come in the middle of arithmetic. */
static void
compute_under_signals (void)
{
  struct itimerval often = { { 0, 200 }, { 0, 200 } };
  double sum = 0;
  long count = 0;

  n_handled = 0;
  handle_with_context (SIGALRM, clobber, 0);
  setitimer (ITIMER_REAL, &often, NULL);
  for (; n_handled < 300; count++)
    sum += 0.5;
  setitimer (ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
  CHECK (sum * 2 == (double) count);
}

void
place_handlers (void)
{
  char *sp = __builtin_frame_address (0);

  fesetround (FE_UPWARD);
  handle_with_context (SIGUSR1, use_much_stack, 0);
  raise (SIGUSR1);
  CHECK (handler_sp < sp && handler_sp > sp - STACK_SIZE && fegetround () == FE_UPWARD);
  compute_under_signals ();

  n_handled = 0;
  set_stack (memory, 0);
  handle_with_context (SIGUSR1, nest, SA_NODEFER);
  raise (SIGUSR1);
  CHECK (n_handled == 3);
  compute_under_signals ();

  set_stack (memory, SS_AUTODISARM);
  handle_with_context (SIGUSR1, check_disarmed, 0);
  raise (SIGUSR1);
  raise (SIGUSR1);
  burn (STEP_NS);
}

static pthread_t main_thread;
static _Atomic int n_received;
static _Atomic int n_returned;

static void
receive (int number, siginfo_t *info, void *context)
{
  char *sp = __builtin_frame_address (0);
  char *top = number == SIGUSR1 ? memory + STACK_SIZE : handler_sp;

  CHECK (info->si_value.sival_int == n_received);
  CHECK (sp < top && sp > top - STACK_SIZE);
  n_received++;
}

static void *
send_signals (void *unused)
{
  for (int number = 0; n_returned >= 0; number++)
    {
      pthread_sigqueue (main_thread, number % 2 == 0 ? SIGUSR1 : SIGUSR2, (union sigval){ number });
      while (n_returned == number)
        usleep (1);
    }
  return NULL;
}

/* Some of the signals arrive during a sample. */
void
take_signals_from_thread (void)
{
  struct sigaction action = { .sa_sigaction = receive, .sa_flags = SA_SIGINFO };
  pthread_t sender;
  double sum = 0;
  long count = 0;

  main_thread = pthread_self ();
  handler_sp = __builtin_frame_address (0);
  set_stack (memory, 0);
  handle_with_context (SIGUSR1, receive, 0);
  CHECK (sigaction (SIGUSR2, &action, NULL) == 0);
  CHECK (pthread_create (&sender, NULL, send_signals, NULL) == 0);

  for (; n_received < 2000; count++)
    {
      sum += 0.5;
      n_returned = n_received;
    }
  n_returned = -1;
  CHECK (pthread_join (sender, NULL) == 0 && sum * 2 == (double) count);
  burn (2 * STEP_NS);
}

static void
jump_out (int number, siginfo_t *info, void *context)
{
  __longjmp_chk (escape, 1);
}

static NOINLINE int
overflow (int depth)
{
  volatile char filler[65536];

  filler[0] = 1;
  return depth < 0 ? 0 : overflow (depth + 1) + filler[0];
}

static NOINLINE void
survive_overflow (void)
{
  if (sigsetjmp (escape, true) == 0)
    overflow (0);
}

/* Without a signal stack it is fatal. This one lies above the place that the jump goes to. */
void
overflow_stack (void)
{
  char stack[STACK_SIZE];
  int status;

  handle_with_context (SIGSEGV, jump_out, 0);
  if (fork () == 0)
    {
      setrlimit (RLIMIT_CORE, &(struct rlimit){ 0 });
      survive_overflow ();
      _exit (0);
    }
  CHECK (wait (&status) > 0 && WIFSIGNALED (status) && WTERMSIG (status) == SIGSEGV);

  set_stack (stack, 0);
  survive_overflow ();
  survive_overflow ();
  burn (2 * STEP_NS);
}
