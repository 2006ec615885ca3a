/* Keeps the program's own profiling signals on their thread.
 *
 * Its CPU timers expire on the same ticks as ours, and our signal is delivered first. If our
 * handler blocked theirs, the kernel would wake some other thread for it, out of a system call. So
 * in a program with threads our handler begins with these signals open, and their handlers are
 * reached through a relay. One that finds itself on top of our handler sends its signal again, to
 * this thread alone, where it waits until the sample has been taken.
 */
#include "agent/sampler/private.h"

typedef sighandler_t (*SignalFunction) (int number, sighandler_t handler);

static struct
{
  SignalFunction signal;
  SignalFunction sysv_signal;
  SignalFunction sigset;
} real;

static _Atomic bool is_relaying;
static void *_Atomic handlers[2];

void
stk_relay_resolve (void)
{
  STK_RESOLVE (real, signal);
  STK_RESOLVE (real, sysv_signal);
  STK_RESOLVE (real, sigset);
}

static __attribute__ ((noinline)) void
postpone (int number, siginfo_t *info, ucontext_t *context)
{
  long tid = stk_syscall (SYS_gettid);

  stk_change_mask (SIG_BLOCK, STK_SIGNAL_BIT (number));
  context->uc_sigmask.__val[0] |= STK_SIGNAL_BIT (number);
  /* Without SA_SIGINFO, @info holds rubbish, which the kernel may refuse. */
  if (stk_syscall (SYS_rt_tgsigqueueinfo, stk_agent.pid, tid, number, info) != 0)
    stk_syscall (SYS_tgkill, stk_agent.pid, tid, number);
}

/* It ends in a jump, so that the handler finds nothing between itself and the signal's frame. */
static void
relay (int number, siginfo_t *info, void *context)
{
  if (stk_signals_is_entering (context))
    postpone (number, info, context);
  else
    ((StkHandler) handlers[number == SIGPROF]) (number, info, context);
}

static bool
is_relayed (int number)
{
  return is_relaying && (number == SIGPROF || number == SIGVTALRM);
}

void
stk_relay_insert (int number)
{
  StkKernelAction action = { 0 };
  StkKernelAction wanted;

  /* A child of vfork has its own actions, but its parent's memory. */
  if (!is_relayed (number) || stk_agent.pid != stk_syscall (SYS_getpid))
    return;

  stk_exchange_action (number, NULL, &action);
  if (!stk_is_function (action.handler) || action.handler == relay || (action.flags & SA_RESETHAND))
    return;

  handlers[number == SIGPROF] = action.handler;
  wanted = action;
  wanted.handler = relay;
  stk_actions_replace (number, action, wanted);
}

void *
stk_relay_hide (int number, void *handler)
{
  return handler == relay ? handlers[number == SIGPROF] : handler;
}

void
stk_relay_start (void)
{
  if (atomic_exchange (&is_relaying, true))
    return;
  stk_relay_insert (SIGPROF);
  stk_relay_insert (SIGVTALRM);
  stk_signals_update_mask ();
}

uint64_t
stk_relay_get_signals (void)
{
  return is_relaying ? STK_SIGNAL_BIT (SIGPROF) | STK_SIGNAL_BIT (SIGVTALRM) : 0;
}

static sighandler_t
set_handler (const SignalFunction *function, int number, sighandler_t handler)
{
  sighandler_t old;

  stk_agent_start ();
  old = stk_relay_hide (number, (*function) (number, handler));
  stk_relay_insert (number);
  return old;
}

#define DEFINE_SIGNAL_FUNCTION(name, real_name)                                                    \
  STK_EXPORT sighandler_t stk_##name (int number, sighandler_t handler) __asm__(#name);            \
  sighandler_t stk_##name (int number, sighandler_t handler)                                       \
  {                                                                                                \
    return set_handler (&real.real_name, number, handler);                                         \
  }

DEFINE_SIGNAL_FUNCTION (signal, signal)
DEFINE_SIGNAL_FUNCTION (bsd_signal, signal)
DEFINE_SIGNAL_FUNCTION (ssignal, signal)
DEFINE_SIGNAL_FUNCTION (sysv_signal, sysv_signal)
DEFINE_SIGNAL_FUNCTION (__sysv_signal, sysv_signal)
DEFINE_SIGNAL_FUNCTION (sigset, sigset)
