/* A sampler needs a signal, but every signal that a program can see, it may block, handle or wait
 * for.
 *
 * So the timers send one that glibc keeps for itself, and hides from programs: they can't handle
 * it, block it, wait for it or get it from sigfillset(). So masks and handlers need no disguise.
 * What remains is to share the signal with glibc, and to find room for its frame.
 */
#pragma once

#include "agent/agent.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

/* glibc sends it to make every thread change its user, and never blocks it for long. */
#define STK_SAMPLE_SIGNAL 33
/* glibc sends it to cancel a thread, and installs its own handler first. */
#define STK_RECLAIM_SIGNAL 32

#define STK_SIGNAL_BIT(number) (UINT64_C (1) << ((number) -1))
/* As the kernel stores a mask with every signal. */
#define STK_ALL_SIGNALS (~(STK_SIGNAL_BIT (SIGKILL) | STK_SIGNAL_BIT (SIGSTOP)))
#define STK_OUR_SIGNALS (STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL) | STK_SIGNAL_BIT (STK_RECLAIM_SIGNAL))

typedef void (*StkHandler) (int number, siginfo_t *info, void *context);

/* As the kernel takes it. */
typedef struct
{
  void *handler;
  uint64_t flags;
  void (*restorer) (void);
  uint64_t mask;
} StkKernelAction;

static inline bool
stk_is_function (const void *handler)
{
  return handler != (void *) SIG_DFL && handler != (void *) SIG_IGN;
}

static inline long
stk_exchange_action (int number, const StkKernelAction *action, StkKernelAction *old)
{
  return stk_syscall (SYS_rt_sigaction, number, action, old, sizeof action->mask);
}

/* Returns the mask as it was. */
static inline uint64_t
stk_change_mask (int how, uint64_t signals)
{
  uint64_t old = 0;

  stk_syscall (SYS_rt_sigprocmask, how, &signals, &old, sizeof signals);
  return old;
}

#pragma GCC visibility pop
