/* Stacks with no room for a signal's frame. */
#include "wary.h"

#include <alloca.h>
#include <ucontext.h>

#define PAINT 0xa5
#define MARGIN 16384

static char memory[MARGIN + 65536];
static size_t stack_size;
static volatile int n_handled;

#ifdef __x86_64__
#define SMALL_STACK_SIZE 5120
#define LEAST_STACK_SIZE 2048
#else
#define SMALL_STACK_SIZE 6144
#define LEAST_STACK_SIZE 5120
#endif

static stack_t
paint_stack (size_t size)
{
  memset (memory, PAINT, sizeof memory);
  stack_size = size;
  return (stack_t){ memory + MARGIN, 0, size };
}

static void
check_paint (void)
{
  for (size_t i = 0; i < MARGIN; i++)
    CHECK (memory[i] == (char) PAINT);
}

static void
run_coroutine (void)
{
  burn (2 * STEP_NS);
  __asm__ volatile("");
}

static void
use_coroutine (void)
{
  ucontext_t coroutine;
  ucontext_t here;

  getcontext (&coroutine);
  coroutine.uc_stack = paint_stack (1024);
  coroutine.uc_link = &here;
  makecontext (&coroutine, run_coroutine, 0);
  swapcontext (&here, &coroutine);
  check_paint ();
}

static NOINLINE void
burn_near (const char *bottom)
{
  volatile char *filler = alloca ((char *) __builtin_frame_address (0) - bottom - 768);

  filler[0] = 0;
  burn (2 * STEP_NS);
  filler[0] = 1;
}

static void *
fill_thread_stack (void *unused)
{
  pthread_attr_t attributes;
  void *bottom;
  size_t size;

  pthread_getattr_np (pthread_self (), &attributes);
  pthread_attr_getstack (&attributes, &bottom, &size);
  burn_near (bottom);
  return NULL;
}

void
use_tiny_stacks (void)
{
  pthread_attr_t attributes;

  burn (2 * STEP_NS);
  use_coroutine ();
  pthread_attr_init (&attributes);
  CHECK (pthread_attr_setstacksize (&attributes, PTHREAD_STACK_MIN) == 0);
  run_thread (fill_thread_stack, &attributes);
  run_thread (fill_thread_stack, &attributes);
}

static void
check_signal_stack (const void *start, size_t size, int flags)
{
  stack_t now;

  CHECK (sigaltstack (NULL, &now) == 0);
  CHECK (now.ss_sp == start && now.ss_size == size && now.ss_flags == flags);
}

static void
on_signal_without_stack (int number)
{
  check_signal_stack (NULL, 0, SS_DISABLE);
  burn (2 * STEP_NS);
}

static void
on_signal_with_stack (int number)
{
  CHECK ((size_t) ((char *) __builtin_frame_address (0) - (memory + MARGIN)) < stack_size);
  check_signal_stack (memory + MARGIN, stack_size, SS_ONSTACK);
  burn (2 * STEP_NS);
  n_handled++;
}

static void
set_signal_stack (size_t size)
{
  stack_t stack = paint_stack (size);

  CHECK (sigaltstack (&stack, NULL) == 0);
  check_signal_stack (stack.ss_sp, size, 0);
}

void
use_signal_stacks (void)
{
  stack_t old;

  check_signal_stack (NULL, 0, SS_DISABLE);
  handle (SIGUSR1, on_signal_without_stack, SA_ONSTACK);
  raise (SIGUSR1);

  set_signal_stack (65536);
  handle (SIGUSR1, on_signal_with_stack, SA_ONSTACK);
  raise (SIGUSR1);
  burn (2 * STEP_NS);

  CHECK (sigaltstack (&(stack_t){ memory, 0, 1 }, NULL) == -1 && errno == ENOMEM);
  CHECK (sigaltstack (&(stack_t){ .ss_flags = SS_DISABLE }, &old) == 0 && old.ss_size == 65536);
  check_signal_stack (NULL, 0, SS_DISABLE);
  use_coroutine ();
}

void
use_small_signal_stacks (void)
{
  struct sigaction back;

  /* It holds one frame, but with AVX-512 not two. */
  handle (SIGUSR1, on_signal_with_stack, SA_ONSTACK);
  set_signal_stack (SMALL_STACK_SIZE);
  handle (SIGUSR2, on_signal_with_stack, SA_ONSTACK);
  for (int number = SIGUSR1; number <= SIGUSR2; number += SIGUSR2 - SIGUSR1)
    {
      raise (number);
      idle_burn (STEP_NS);
      CHECK (sigaction (number, NULL, &back) == 0);
      for (int masked = 1; masked < NSIG; masked++)
        CHECK (!sigismember (&back.sa_mask, masked));
    }
  burn (4 * STEP_NS);
  check_paint ();
  CHECK (n_handled == 2);

  /* The kernel's minimum, which on x86-64 is less than one frame. */
  set_signal_stack (LEAST_STACK_SIZE);
  burn (4 * STEP_NS);
  check_paint ();
}
