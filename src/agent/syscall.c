/* Programs make through syscall() what libc has no function for, or had none once. Its wrapper
 * hands each call that the agent has to see to the part that wraps the function.
 */
#include "agent/exec.h"
#include "agent/locks/futex.h"
#include "agent/locks/real.h"
#include "agent/resources.h"
#include "agent/rlimits.h"
#include "agent/sampler/actions.h"
#include "agent/sampler/signal-stack.h"
#include "agent/sandbox.h"

STK_EXPORT long
wrap_syscall (long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

/* Programs probe with pointers that lead nowhere, and expect EFAULT. */
static bool
are_usable (long first, long second)
{
  return (first == 0 || stk_agent_is_readable (first))
         && (second == 0 || stk_agent_is_readable (second));
}

/* It ends in a jump, so calls that return twice, or on another stack, find no frame of ours. */
long
wrap_syscall (long number, long a, long b, long c, long d, long e, long f)
{
  if (number == SYS_futex && stk_agent_records (STK_FEATURE_LOCKS))
    return stk_futex_observe (__builtin_return_address (0), a, b, c, d, e, f);
  if (number == SYS_execve || number == SYS_execveat)
    return stk_exec_by_number (number, a, b, c, d, e);
  if (number == SYS_seccomp || (number == SYS_prctl && stk_sandbox_is_option ((int) a)))
    return stk_sandbox_install (number, a, b, c, d, e);
  if (number == SYS_mlockall)
    return stk_resources_mlockall ((int) a);
  if (number == SYS_prlimit64 && stk_limits_is_raised ((int) b) && are_usable (c, d))
    return stk_resources_prlimit ((int) a, (int) b, (void *) c, (void *) d);
  if (number == SYS_setrlimit && stk_limits_is_raised ((int) a) && are_usable (b, 0))
    return stk_resources_prlimit (0, (int) a, (void *) b, NULL);
  if (number == SYS_getrlimit && stk_limits_is_raised ((int) a) && are_usable (b, 0))
    return stk_resources_prlimit (0, (int) a, NULL, (void *) b);
  if (number == SYS_sigaltstack && are_usable (a, b))
    return stk_set_errno (stk_signal_stack_exchange ((void *) a, (void *) b));
  if (number == SYS_rt_sigaction && d == sizeof (uint64_t) && are_usable (b, c))
    return stk_set_errno (stk_actions_exchange ((int) a, (void *) b, (void *) c));
  return STK_REAL (syscall) (number, a, b, c, d, e, f);
}
