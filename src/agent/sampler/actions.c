/* Decides whether samples may interrupt the program's handlers.
 *
 * They may, whatever the handler's mask, unless it could be running on a small signal stack of the
 * program's, where a second frame might not fit. The program reads back the mask that it gave.
 */
#include "agent/sampler/private.h"

static struct
{
  __typeof__ (sigaction) *sigaction;
} real;

static _Atomic bool has_small_stack;

/* For each signal, the bits of its mask that we have turned round. */
static _Atomic uint64_t flipped[NSIG];

void
stk_actions_resolve (void)
{
  STK_RESOLVE (real, sigaction);
}

static uint64_t
choose_mask (uint64_t mask, uint64_t flags)
{
  return (flags & SA_ONSTACK) && has_small_stack ? mask | STK_OUR_SIGNALS : mask & ~STK_OUR_SIGNALS;
}

static bool
are_equal (const StkKernelAction *a, const StkKernelAction *b)
{
  return a->handler == b->handler && a->flags == b->flags && a->mask == b->mask;
}

void
stk_actions_replace (int number, StkKernelAction expected, StkKernelAction wanted)
{
  StkKernelAction found = { 0 };

  while (stk_exchange_action (number, &wanted, &found) == 0 && !are_equal (&found, &expected))
    {
      expected = wanted;
      wanted = found;
    }
}

static void
revise (int number)
{
  StkKernelAction expected = { 0 };
  StkKernelAction wanted;

  stk_exchange_action (number, NULL, &expected);
  if (!stk_is_function (expected.handler) || !(expected.flags & SA_ONSTACK)
      || (expected.mask & STK_OUR_SIGNALS) == STK_OUR_SIGNALS)
    return;

  wanted = expected;
  wanted.mask |= STK_OUR_SIGNALS;
  flipped[number] ^= wanted.mask ^ expected.mask;
  stk_actions_replace (number, expected, wanted);
}

void
stk_actions_spare_signal_stacks (void)
{
  if (atomic_exchange (&has_small_stack, true))
    return;
  for (int number = 1; number < NSIG; number++)
    revise (number);
  stk_signals_update_mask ();
}

bool
stk_actions_has_small_stack (void)
{
  return has_small_stack;
}

STK_EXPORT int
sigaction (int sig, const struct sigaction *act, struct sigaction *oact)
{
  struct sigaction chosen;
  uint64_t flips = 0;

  stk_agent_start ();
  if (!stk_sampler_is_on || sig <= 0 || sig >= NSIG)
    return real.sigaction (sig, act, oact);

  if (act != NULL)
    {
      chosen = *act;
      chosen.sa_mask.__val[0] = choose_mask (act->sa_mask.__val[0], act->sa_flags);
      flips = chosen.sa_mask.__val[0] ^ act->sa_mask.__val[0];
    }
  if (real.sigaction (sig, act != NULL ? &chosen : NULL, oact) != 0)
    return -1;

  if (oact != NULL)
    oact->sa_handler = stk_relay_hide (sig, oact->sa_handler);
  if (act != NULL)
    stk_relay_insert (sig);

  /* signal() and its kin don't come here, and their masks have one bit at most. */
  if (oact != NULL && (oact->sa_mask.__val[0] & ~STK_SIGNAL_BIT (sig)) != 0)
    oact->sa_mask.__val[0] ^= flipped[sig];
  /* A child of vfork has its own actions, but its parent's memory. */
  if (act != NULL && flipped[sig] != flips && stk_agent.pid == stk_syscall (SYS_getpid))
    flipped[sig] = flips;
  return 0;
}

STK_EXPORT extern __typeof__ (sigaction) __sigaction
    __attribute__ ((alias ("sigaction"), nothrow, leaf));
