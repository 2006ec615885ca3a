#include "agent/sampler/restart.h"

#include "agent/memory.h"

#include <errno.h>
#include <linux/futex.h>

/* Some calls, such as fork, are restarted whatever the handler says. */
static bool
heeds_sa_restart (const StkArchCall *call)
{
  static const int numbers[] = {
    SYS_read,    SYS_readv,    SYS_pread64,  SYS_preadv,       SYS_preadv2,         SYS_write,
    SYS_writev,  SYS_pwrite64, SYS_pwritev,  SYS_pwritev2,     SYS_ioctl,           SYS_openat,
    SYS_wait4,   SYS_waitid,   SYS_accept,   SYS_accept4,      SYS_connect,         SYS_recvfrom,
    SYS_recvmsg, SYS_recvmmsg, SYS_sendto,   SYS_sendmsg,      SYS_sendmmsg,        SYS_flock,
    SYS_fcntl,   SYS_splice,   SYS_sendfile, SYS_mq_timedsend, SYS_mq_timedreceive,
  };
  int operation = (int) call->arguments[1] & FUTEX_CMD_MASK;

  for (size_t i = 0; i < STK_N_ELEMENTS (numbers); i++)
    if (stk_arch_get_generic_call (call->number) == numbers[i])
      return true;
  return call->number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

static bool
does_next_handler_interrupt (uint64_t mask)
{
  uint64_t pending = 0;

  stk_syscall (SYS_rt_sigpending, &pending, sizeof pending);
  for (pending &= ~mask & ~STK_OUR_SIGNALS; pending != 0; pending &= pending - 1)
    {
      StkKernelAction action = { 0 };

      stk_exchange_action (__builtin_ctzll (pending) + 1, NULL, &action);
      if (stk_is_function (action.handler))
        return !(action.flags & SA_RESTART);
    }
  return false;
}

void
stk_restart_cancel (ucontext_t *context)
{
  StkArchCall call = stk_arch_get_call (context, stk_agent_is_readable);

  if (call.is_restarting && heeds_sa_restart (&call))
    stk_arch_end_call (context, -EINTR);
}

void
stk_restart_correct (ucontext_t *context)
{
  if (stk_arch_get_call (context, stk_agent_is_readable).is_restarting
      && does_next_handler_interrupt (context->uc_sigmask.__val[0]))
    stk_restart_cancel (context);
}
