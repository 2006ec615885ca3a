#include "agent/sampler/actions.h"

#include "agent/heap/interrupt.h"
#include "agent/sampler/restart.h"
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
static _Atomic uint64_t sample_mask = STK_ALL_SIGNALS;
/* Those that may have a handler. glibc sets one for gprof by itself. */
static _Atomic uint64_t handled = STK_SIGNAL_BIT (SIGPROF);

void
stk_actions_resolve (void)
{
  STK_RESOLVE (real, sigaction);
  STK_RESOLVE (real, signal);
  STK_RESOLVE (real, sysv_signal);
  STK_RESOLVE (real, sigset);
}

/* Returns the handler if it is to run here and now. */
static __attribute__ ((noinline)) StkHandler
prepare (int number, ucontext_t *context)
{
  const Original *original = &originals[number];
  uint64_t flags = original->flags;
  uint64_t added =
      (original->mask & ~STK_OUR_SIGNALS) | (flags & SA_NODEFER ? 0 : STK_SIGNAL_BIT (number));
  StkDelivery delivery = { number, original->handler, flags & SA_ONSTACK,
                           context->uc_sigmask.__val[0] | added, context };
  bool is_on_ours = stk_signal_stack_holds (context);
  ucontext_t *sample = is_on_ours ? stk_signal_stack_find_sample (context) : NULL;

  if (sample != NULL)
    {
      /* The rest of the sample is left undisturbed. */
      stk_change_mask (SIG_SETMASK, STK_ALL_SIGNALS);
      context->uc_sigmask.__val[0] = STK_ALL_SIGNALS;
      delivery.mask = sample->uc_sigmask.__val[0] | added;
      if (!(flags & SA_RESTART))
        stk_restart_cancel (sample);
      stk_signal_stack_deliver (sample, &delivery);
      return NULL;
    }

  if (!delivery.wants_signal_stack)
    return delivery.handler;
  if (is_on_ours && !stk_signal_stack_was_in_use (context))
    {
      stk_signal_stack_deliver (context, &delivery);
      return NULL;
    }
  stk_change_mask (SIG_SETMASK, delivery.mask);
  return delivery.handler;
}

/* It ends in a jump, so that the handler finds nothing between itself and the signal's frame. Some
 * other handler may call it, having read it from the kernel.
 */
static void
stand_in (int number, siginfo_t *info, void *context)
{
  ucontext_t *entered =
      stk_arch_get_entry_context (context, __builtin_dwarf_cfa (), __builtin_return_address (0));
  StkHandler handler =
      entered != NULL ? prepare (number, entered) : (StkHandler) originals[number].handler;

  if (handler != NULL)
    handler (number, info, context);
}

/* Returns what the kernel is to be given. A child of vfork has its own actions, but its parent's
 * memory, so it gets no stand-ins.
 */
static StkKernelAction
substitute (int number, StkKernelAction action)
{
  Original *original = &originals[number];
  bool needs_move = stk_is_function (action.handler) && (action.flags & SA_ONSTACK);
  bool is_relayed = stk_is_function (action.handler) && is_relaying;
  StkKernelAction given = action;

  handled |= STK_SIGNAL_BIT (number);
  if (!has_started || action.handler == stand_in
      || !(needs_move || is_relayed || (action.mask & STK_OUR_SIGNALS)
           || original->kernel_mask != original->mask)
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
  return given;
}

/* signal() and its kin set a mask of their own, which matches no stored one that matters. */
static StkKernelAction
reveal (const Original *original, StkKernelAction found)
{
  if (stk_interrupt_is_handler (found.handler))
    return stk_interrupt_reveal (found);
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

  if (!is_programs (number) || stk_exchange_action (number, NULL, &expected) != 0
      || stk_interrupt_is_handler (expected.handler))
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

static void
revise_all (void)
{
  for (uint64_t rest = handled; rest != 0; rest &= rest - 1)
    revise (__builtin_ctzll (rest) + 1);
}

void
stk_actions_start (void)
{
  if (!atomic_exchange (&has_started, true))
    revise_all ();
}

void
stk_actions_start_relay (void)
{
  StkKernelAction sample = { 0 };

  if (atomic_exchange (&is_relaying, true))
    return;
  revise_all ();

  stk_exchange_action (STK_SAMPLE_SIGNAL, NULL, &sample);
  sample_mask = STK_OUR_SIGNALS;
  sample.mask = STK_OUR_SIGNALS;
  if (stk_agent_contains ((uintptr_t) sample.handler))
    stk_exchange_action (STK_SAMPLE_SIGNAL, &sample, NULL);
}

uint64_t
stk_actions_get_sample_mask (void)
{
  return sample_mask;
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
  if (result == 0 && wanted != NULL)
    stk_interrupt_see_action (number);
  return result;
}

static StkKernelAction
from_libc (const struct sigaction *action)
{
  return (StkKernelAction){ action->sa_handler, (unsigned) action->sa_flags, action->sa_restorer,
                            action->sa_mask.__val[0] };
}

static void
to_libc (struct sigaction *result, StkKernelAction action)
{
  result->sa_handler = action.handler;
  result->sa_flags = (int) action.flags;
  result->sa_restorer = action.restorer;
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
  if (act != NULL)
    stk_interrupt_see_action (sig);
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
  else if (stk_interrupt_is_handler (old))
    old = SIG_DFL;
  stk_interrupt_see_action (number);
  if (is_programs (number))
    handled |= STK_SIGNAL_BIT (number);
  if (is_relaying)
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
