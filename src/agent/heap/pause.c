#include "agent/heap/pause.h"

#include "agent/heap/resume.h"
#include "agent/sampler/signals.h"

#define SA_RESTORER 0x04000000
#define SHORTEST_SLEEP_NS 500000
/* Hundreds of held threads that woke so often would leave the recorder no CPU. */
#define MAX_DOUBLINGS 5

static void *_Atomic displaced;

bool
stk_pause_wait (StkPauseWait *wait)
{
  const struct timespec pause_time = { .tv_nsec = SHORTEST_SLEEP_NS << wait->n_doublings };
  const StkRegion *region = stk_agent.region;
  uint64_t n_rounds = region->n_rounds;

  if (wait->since_ns == 0 || wait->n_rounds != n_rounds)
    *wait = (StkPauseWait){ n_rounds, stk_agent_now_ns (), wait->n_doublings };
  if ((stk_agent_now_ns () - wait->since_ns) / 1000000 >= region->patience_ms
      || region->overdue_round > n_rounds || !stk_agent_is_recorder_alive (region))
    return false;
  stk_syscall (SYS_nanosleep, &pause_time, NULL);
  return true;
}

static _Atomic uint64_t *
get_exec_slot (void)
{
  return &stk_agent.region->heap.leaks.executing_images[*stk_agent.image % STK_N_EXECUTING_IMAGES];
}

void
stk_pause_begin_exec (void)
{
  StkPauseWait wait = { 0 };

  if (!stk_agent_records (STK_FEATURE_HEAP))
    return;
  *get_exec_slot () = *stk_agent.image;
  while (stk_agent.region->heap.leaks.pausing_image == *stk_agent.image && stk_pause_wait (&wait))
    continue;
}

void
stk_pause_end_exec (void)
{
  if (stk_agent_records (STK_FEATURE_HEAP))
    atomic_compare_exchange_strong (get_exec_slot (), &(uint64_t){ *stk_agent.image }, 0);
}

static bool
is_signal_pending (const ucontext_t *context)
{
  uint64_t pending = 0;

  stk_syscall (SYS_rt_sigpending, &pending, sizeof pending);
  for (pending &= ~context->uc_sigmask.__val[0] & ~STK_OUR_SIGNALS; pending != 0;
       pending &= pending - 1)
    {
      StkKernelAction action = { 0 };

      stk_exchange_action (__builtin_ctzll (pending) + 1, NULL, &action);
      if (stk_is_function (action.handler))
        return true;
    }
  return false;
}

/* The vector registers lie just behind the kernel's part of the context. */
StkThreadRoots
stk_pause_get_roots (const ucontext_t *context)
{
  return (StkThreadRoots){ stk_arch_get_context_sp (context),
                           (uintptr_t) pthread_self (),
                           { (uintptr_t) context, (uintptr_t) (context + 1) } };
}

bool
stk_pause_take_signal (const siginfo_t *info, ucontext_t *context)
{
  const unsigned value = info->si_value.sival_int;
  const unsigned turn = value / STK_MAX_PAUSED_THREADS;
  uint32_t state = STK_PAUSE_WANTED;
  StkPauseWait wait = { 0 };
  StkPausedThread *place;
  StkResumption resumption;

  if (info->si_code != SI_QUEUE || stk_agent.region == NULL)
    return false;

  /* Returning puts the mask back. */
  stk_change_mask (SIG_SETMASK, STK_ALL_SIGNALS);
  place = &stk_agent.region->heap.leaks.threads[value % STK_MAX_PAUSED_THREADS];
  resumption = stk_resumption_prepare (context, &place->sleep);

  if (place->turn == turn && place->state == STK_PAUSE_WANTED)
    {
      place->roots = stk_pause_get_roots (context);
      place->is_starting = stk_agent_thread.tid == 0;
    }
  if (place->turn == turn && atomic_compare_exchange_strong (&place->state, &state, STK_PAUSE_HELD))
    while (place->turn == turn && place->state == STK_PAUSE_HELD)
      {
        if (!stk_pause_wait (&wait))
          place->state = STK_PAUSE_NONE;
        wait.n_doublings += wait.n_doublings < MAX_DOUBLINGS;
      }

  /* A signal of the program's own that came meanwhile would have ended the call too. */
  if (resumption.call.number >= 0 && !is_signal_pending (context))
    stk_resumption_apply (&resumption, context);
  return true;
}

static void
handle (int number, siginfo_t *info, void *context)
{
  void *handler = displaced;

  if (!stk_pause_take_signal (info, context) && stk_is_function (handler))
    ((StkHandler) handler) (number, info, context);
}

void
stk_pause_claim_signal (void)
{
  const StkKernelAction action = { handle, SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER,
                                   stk_arch_return_from_signal, STK_OUR_SIGNALS };
  StkKernelAction found = { 0 };

  stk_exchange_action (STK_PAUSE_SIGNAL, NULL, &found);
  if (stk_agent_contains ((uintptr_t) found.handler))
    return;
  displaced = found.handler;
  stk_exchange_action (STK_PAUSE_SIGNAL, &action, NULL);
}
