/* Samples CPU stacks where perf is denied, by a timer on each thread's own CPU clock.
 *
 * The timer sends a signal that glibc keeps for itself, and hides from programs: they can't handle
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
#define STK_WATCH_SIGNAL 32

#define STK_SIGNAL_BIT(number) (UINT64_C (1) << ((number) -1))
#define STK_OUR_SIGNALS (STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL) | STK_SIGNAL_BIT (STK_WATCH_SIGNAL))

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

/* sampler.c */
extern bool stk_sampler_is_on;

/* Runs on the work stack, with all signals blocked. */
void stk_sampler_take_sample (const ucontext_t *context);

/* timer.c: timers on a clock of the calling thread, that signal this thread. None has the id 0. */
int stk_timer_create (clockid_t clock, int signal);
/* A @first_ns of 0 stops it. */
void stk_timer_set (int timer, uint64_t first_ns, uint64_t interval_ns);
void stk_timer_delete (int timer);
/* Deletes those of all threads, and refuses new ones. */
void stk_timers_stop_all (void);
void stk_timers_fork_child (void);

/* signals.c */
bool stk_signals_claim (void);
void stk_signals_start_watch (void);
void stk_signals_fork_child (void);
void stk_signals_update_mask (void);
/* Whether @context is that of our handler, before it has blocked everything. */
bool stk_signals_is_entering (const ucontext_t *context);

/* restart.c: for the context of our handler. */
void stk_restart_correct (ucontext_t *context);

/* signal-stack.c */
extern STK_THREAD_LOCAL char *stk_work_stack_top;

void stk_signal_stack_resolve (void);
bool stk_signal_stack_open (void);
void stk_signal_stack_close (void);

/* actions.c */
void stk_actions_resolve (void);
/* From now on, samples wait while a handler runs on a signal stack. */
void stk_actions_spare_signal_stacks (void);
bool stk_actions_has_small_stack (void);
/* Does nothing, in the end, if another thread has replaced @expected meanwhile. */
void stk_actions_replace (int number, StkKernelAction expected, StkKernelAction wanted);

/* relay.c */
void stk_relay_resolve (void);
void stk_relay_start (void);
uint64_t stk_relay_get_signals (void);
/* After the program has set an action: first for the handler that it gets back, then for the new.
 */
void *stk_relay_hide (int number, void *handler);
void stk_relay_insert (int number);

#pragma GCC visibility pop
