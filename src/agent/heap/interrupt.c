#include "agent/heap/interrupt.h"

#define SA_RESTORER 0x04000000

static _Atomic bool is_started;
static _Atomic bool was_reset; /* by the main thread */
static _Atomic int dying_pid;
static StkKernelAction programs;
static void (*on_death) (const ucontext_t *context);

static void
handle (int number, siginfo_t *info, void *context)
{
  const int pid = (int) stk_syscall (SYS_getpid);
  /* A thread that signals its own process counts on getting no further, and may be another. */
  const bool is_urgent = info->si_code == SI_USER && info->si_pid == pid
                         && (stk_syscall (SYS_gettid) != pid || !was_reset);

  /* A child of vfork is not the agent's process. */
  if (pid == stk_agent.pid && !is_urgent)
    {
      /* Wrappers such as npm pass the terminal's signal on, so it may come twice. */
      while (atomic_exchange (&dying_pid, pid) == pid)
        stk_syscall (SYS_nanosleep, &(struct timespec){ .tv_sec = 1 }, NULL);
      on_death (context);
    }

  stk_exchange_action (number, &(StkKernelAction){ 0 }, NULL);
  stk_syscall (SYS_tkill, stk_syscall (SYS_gettid), number);
  stk_change_mask (SIG_UNBLOCK, STK_SIGNAL_BIT (number));
}

bool
stk_interrupt_is_handler (const void *handler)
{
  return handler == (void *) handle;
}

/* To the first process of a namespace, the default action means to ignore the signal. */
static void
catch_if_default (void)
{
  const StkKernelAction ours = { handle, SA_SIGINFO | SA_RESTART | SA_RESTORER,
                                 stk_arch_return_from_signal, STK_ALL_SIGNALS & ~STK_OUR_SIGNALS };
  StkKernelAction found = { 0 };

  if (stk_agent.pid == 1 || stk_exchange_action (SIGINT, NULL, &found) != 0
      || found.handler != (void *) SIG_DFL)
    return;

  programs = found;
  /* Another thread may have set one meanwhile, and wins. */
  if (stk_exchange_action (SIGINT, &ours, &found) == 0 && found.handler != (void *) SIG_DFL)
    stk_exchange_action (SIGINT, &found, NULL);
}

void
stk_interrupt_start (void (*before_death) (const ucontext_t *context))
{
  on_death = before_death;
  is_started = true;
  catch_if_default ();
}

void
stk_interrupt_stop (void)
{
  StkKernelAction found = { 0 };

  if (atomic_exchange (&is_started, false) && stk_exchange_action (SIGINT, NULL, &found) == 0
      && stk_interrupt_is_handler (found.handler))
    stk_exchange_action (SIGINT, &programs, NULL);
}

/* A handler that has cleaned up, as Python's, restores the default and signals its process. The
 * kernel gives that signal to the main thread, so any other would get further than it expects. */
void
stk_interrupt_see_action (int number)
{
  if (number != SIGINT || !is_started || stk_syscall (SYS_gettid) != stk_agent.pid)
    return;

  was_reset = true;
  catch_if_default ();
}

StkKernelAction
stk_interrupt_reveal (StkKernelAction found)
{
  return stk_interrupt_is_handler (found.handler) ? programs : found;
}
