#include "agent/sampler/actions.h"

#include "agent/bare-calls.h"
#include "agent/sampler/signal-stack.h"

typedef sighandler_t (*SignalFunction) (int number, sighandler_t handler);

/* What the program gave, where the kernel has got something else. */
typedef struct
{
  void *_Atomic handler;
  _Atomic uint64_t flags;
  _Atomic uint64_t mask;
  _Atomic uint64_t kernel_mask;
} Original;

static struct
{
  __typeof__ (sigaction) *sigaction;
  SignalFunction signal;
  SignalFunction sysv_signal;
  SignalFunction sigset;
} real;

static Original originals[NSIG];
static _Atomic bool has_started;
static _Atomic bool is_relaying;
static _Atomic uint64_t relayed;
/* Those that were set before the start. */
static _Atomic uint64_t early_signals;

void
stk_actions_resolve (void)
{
  STK_RESOLVE (real, sigaction);
  STK_RESOLVE (real, signal);
  STK_RESOLVE (real, sysv_signal);
  STK_RESOLVE (real, sigset);
}

static void
postpone (int number, siginfo_t *info, ucontext_t *context)
{
  long tid = stk_syscall (SYS_gettid);

  stk_change_mask (SIG_BLOCK, STK_SIGNAL_BIT (number));
  context->uc_sigmask.__val[0] |= STK_SIGNAL_BIT (number);
  /* Without SA_SIGINFO, @info holds rubbish, which the kernel may refuse. */
  if (stk_syscall (SYS_rt_tgsigqueueinfo, stk_agent.pid, tid, number, info) != 0)
    stk_syscall (SYS_tgkill, stk_agent.pid, tid, number);
}

/* Returns the handler if it is to run here and now. */
static __attribute__ ((noinline)) StkHandler
prepare (int number, siginfo_t *info, ucontext_t *context)
{
  const Original *original = &originals[number];
  StkHandler handler = original->handler;
  uint64_t mask = context->uc_sigmask.__val[0];

  if ((mask & STK_SIGNAL_BIT (STK_SAMPLE_SIGNAL)) && (relayed & STK_SIGNAL_BIT (number))
      && stk_signal_stack_was_in_use (context))
    {
      postpone (number, info, context);
      return NULL;
    }
  if (!(original->flags & SA_ONSTACK))
    return handler;

  mask |= (original->mask & ~STK_OUR_SIGNALS)
          | (original->flags & SA_NODEFER ? 0 : STK_SIGNAL_BIT (number));
  if (!stk_signal_stack_holds (context))
    {
      stk_change_mask (SIG_SETMASK, mask);
      return handler;
    }

  /* Go asks the kernel for each thread's signal stack, and makes the one that it finds its own. */
  if (stk_signal_stack_was_in_use (context)
      || stk_bare_calls_is_go (stk_signal_stack_is_set (context) ? handler : NULL))
    stk_signal_stack_stay (context, number, handler, mask);
  else
    stk_signal_stack_move (context, number, handler, mask);
  return NULL;
}

/* It ends in a jump, so that the handler finds nothing between itself and the signal's frame. Some
 * other handler may call it, having read it from the kernel.
 */
static void
stand_in (int number, siginfo_t *info, void *context)
{
  StkHandler handler = stk_arch_is_signal_entry (context, __builtin_dwarf_cfa ())
                           ? prepare (number, info, context)
                           : (StkHandler) originals[number].handler;

  if (handler != NULL)
    handler (number, info, context);
}

static bool
needs_relay (int number, const StkKernelAction *action)
{
  return is_relaying && (number == SIGPROF || number == SIGVTALRM)
         && stk_is_function (action->handler) && !(action->flags & SA_RESETHAND);
}

static void
set_relayed (int number, bool is_relayed)
{
  StkKernelAction sampler = { 0 };

  if (((relayed & STK_SIGNAL_BIT (number)) != 0) == is_relayed)
    return;

  relayed ^= STK_SIGNAL_BIT (number);
  stk_exchange_action (STK_SAMPLE_SIGNAL, NULL, &sampler);
  sampler.mask = ~relayed;
  if (stk_agent_contains ((uintptr_t) sampler.handler))
    stk_exchange_action (STK_SAMPLE_SIGNAL, &sampler, NULL);
}

/* Returns what the kernel is to be given. A child of vfork has its own actions, but its parent's
 * memory, so it gets no stand-ins.
 */
static StkKernelAction
substitute (int number, StkKernelAction action)
{
  Original *original = &originals[number];
  bool needs_move = stk_is_function (action.handler) && (action.flags & SA_ONSTACK);
  bool is_relayed = needs_relay (number, &action);
  StkKernelAction given = action;

  if (!has_started)
    early_signals |= STK_SIGNAL_BIT (number);
  if (!has_started || action.handler == stand_in
      || !(needs_move || is_relayed || (action.mask & STK_OUR_SIGNALS)
           || original->kernel_mask != original->mask || (relayed & STK_SIGNAL_BIT (number)))
      || stk_agent_is_vfork_child ())
    return action;

  /* Until a frame has been moved, no other signal may come. */
  given.mask = needs_move ? STK_ALL_SIGNALS : action.mask & STK_ALL_SIGNALS & ~STK_OUR_SIGNALS;
  if (needs_move || is_relayed)
    {
      given.handler = stand_in;
      original->handler = action.handler;
      original->flags = action.flags;
    }
  original->mask = action.mask & STK_ALL_SIGNALS;
  original->kernel_mask = given.mask;
  set_relayed (number, is_relayed);
  return given;
}

/* signal() and its kin set a mask of their own, which matches no stored one that matters. */
static StkKernelAction
reveal (const Original *original, StkKernelAction found)
{
  if (found.handler == stand_in)
    found.handler = original->handler;
  if (found.mask == original->kernel_mask)
    found.mask = original->mask;
  return found;
}

static bool
is_programs (int number)
{
  return number > 0 && number < NSIG
         && (STK_SIGNAL_BIT (number) & STK_ALL_SIGNALS & ~STK_OUR_SIGNALS);
}

/* For an action that the kernel has already. Another thread may replace it meanwhile, and wins. */
static void
revise (int number)
{
  StkKernelAction expected = { 0 };
  StkKernelAction found = { 0 };
  StkKernelAction wanted;

  if (!is_programs (number) || stk_exchange_action (number, NULL, &expected) != 0)
    return;

  wanted = substitute (number, reveal (&originals[number], expected));
  while ((wanted.handler != expected.handler || wanted.mask != expected.mask)
         && stk_exchange_action (number, &wanted, &found) == 0
         && (found.handler != expected.handler || found.flags != expected.flags
             || found.mask != expected.mask))
    {
      expected = wanted;
      wanted = found;
    }
}

void
stk_actions_start (void)
{
  if (!atomic_exchange (&has_started, true))
    for (uint64_t rest = early_signals; rest != 0; rest &= rest - 1)
      revise (__builtin_ctzll (rest) + 1);
}

void
stk_actions_start_relay (void)
{
  if (atomic_exchange (&is_relaying, true))
    return;
  revise (SIGPROF);
  revise (SIGVTALRM);
}

uint64_t
stk_actions_get_relayed (void)
{
  return relayed;
}

long
stk_actions_exchange (int number, const StkKernelAction *wanted, StkKernelAction *old)
{
  const Original before = originals[is_programs (number) ? number : 0];
  StkKernelAction given;
  long result;

  if (wanted != NULL && is_programs (number))
    {
      given = substitute (number, *wanted);
      wanted = &given;
    }
  result =
      stk_syscall6 (SYS_rt_sigaction, number, (long) wanted, (long) old, sizeof old->mask, 0, 0);
  if (result == 0 && old != NULL)
    *old = reveal (&before, *old);
  return result;
}

static StkKernelAction
from_libc (const struct sigaction *action)
{
  return (StkKernelAction){ action->sa_handler, (unsigned) action->sa_flags, NULL,
                            action->sa_mask.__val[0] };
}

static void
to_libc (struct sigaction *result, StkKernelAction action)
{
  result->sa_handler = action.handler;
  result->sa_mask.__val[0] = action.mask;
}

STK_EXPORT int
sigaction (int sig, const struct sigaction *act, struct sigaction *oact)
{
  struct sigaction given;
  Original before;

  stk_agent_start ();
  if (!is_programs (sig))
    return real.sigaction (sig, act, oact);

  before = originals[sig];
  if (act != NULL)
    {
      given = *act;
      to_libc (&given, substitute (sig, from_libc (act)));
    }
  if (real.sigaction (sig, act != NULL ? &given : NULL, oact) != 0)
    return -1;
  if (oact != NULL)
    to_libc (oact, reveal (&before, from_libc (oact)));
  return 0;
}

STK_EXPORT extern __typeof__ (sigaction) __sigaction
    __attribute__ ((alias ("sigaction"), nothrow, leaf));

static sighandler_t
set_handler (const SignalFunction *function, int number, sighandler_t handler)
{
  sighandler_t old;

  stk_agent_start ();
  old = (*function) (number, handler);
  if ((void *) old == stand_in)
    old = originals[number].handler;
  if (is_relaying && (number == SIGPROF || number == SIGVTALRM))
    revise (number);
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
