#include "agent/sampler/sharing.h"

#include "agent/heap/pause.h"
#include "agent/sampler/actions.h"
#include "agent/sampler/restart.h"
#include "agent/sampler/signal-stack.h"
#include "agent/sampler/timer.h"

#define SA_RESTORER 0x04000000
#define RECLAIM_INTERVAL_NS 20000000

/* What the two signals would do without us. */
static void *_Atomic displaced[2];
static _Atomic int reclaim_timer;
static StkSampleHandler take_sample;

static void *_Atomic *
get_displaced (int number)
{
  return &displaced[number == STK_SAMPLE_SIGNAL];
}

static void
forward (int number, siginfo_t *info, void *context)
{
  void *handler = *get_displaced (number);

  if (stk_is_function (handler))
    ((StkHandler) handler) (number, info, context);
  else if (handler == (void *) SIG_DFL)
    {
      stk_exchange_action (number, &(StkKernelAction){ 0 }, NULL);
      stk_syscall (SYS_tkill, stk_syscall (SYS_gettid), number);
    }
}

static bool
shares_with_libc (void)
{
  return stk_is_function (*get_displaced (STK_SAMPLE_SIGNAL));
}

static void
handle (int number, siginfo_t *info, void *context)
{
  if (stk_pause_take_signal (info, context))
    return;
  if (info->si_code != SI_TIMER)
    forward (number, info, context);
  /* The program has set a signal stack behind our back, which no further sample may touch. */
  else if (!stk_signal_stack_holds (context))
    stk_timer_set (info->si_timerid, 0, 0);
  /* A runtime may have replaced the thread pointer. */
  else if (info->si_value.sival_ptr == stk_arch_get_thread_pointer ())
    {
      if (stk_actions_get_sample_mask () == STK_ALL_SIGNALS)
        stk_restart_correct (context);
      if (number == STK_SAMPLE_SIGNAL)
        take_sample (context);
      else if (stk_sharing_claim (take_sample) && shares_with_libc ())
        stk_actions_start_relay ();
    }
}

static bool
install (int number, void *old_handler)
{
  const StkKernelAction action = {
    handle,
    SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER,
    stk_arch_return_from_signal,
    stk_actions_get_sample_mask (),
  };

  *get_displaced (number) = old_handler;
  return stk_exchange_action (number, &action, NULL) == 0;
}

static void *
get_handler (int number)
{
  StkKernelAction action = { 0 };

  stk_exchange_action (number, NULL, &action);
  return action.handler;
}

bool
stk_sharing_claim (StkSampleHandler sample_handler)
{
  void *handler = get_handler (STK_SAMPLE_SIGNAL);

  take_sample = sample_handler;
  if (handler != handle && !install (STK_SAMPLE_SIGNAL, handler))
    return false;
  if (shares_with_libc ())
    stk_timer_delete (atomic_exchange (&reclaim_timer, 0));
  return true;
}

void
stk_sharing_fork_child (void)
{
  reclaim_timer = 0;
}

void
stk_sharing_start_reclaiming (void)
{
  void *handler;

  if (shares_with_libc ())
    return;

  handler = get_handler (STK_RECLAIM_SIGNAL);
  if (handler != handle && (stk_is_function (handler) || !install (STK_RECLAIM_SIGNAL, handler)))
    return;

  reclaim_timer = stk_timer_create (CLOCK_THREAD_CPUTIME_ID, STK_RECLAIM_SIGNAL);
  stk_timer_set (reclaim_timer, RECLAIM_INTERVAL_NS, RECLAIM_INTERVAL_NS);
}
