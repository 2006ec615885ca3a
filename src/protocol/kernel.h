/* System calls that bypass libc: they leave errno alone, are no cancellation points, and can't be
 * interposed. A failure is returned as the negative error number.
 */
#pragma once

#include "arch/arch.h"

#include <errno.h>

#ifdef STK_INSIDE_AGENT
#pragma GCC visibility push(hidden)
extern _Atomic bool stk_is_sandboxed;
bool stk_sandbox_allows (long number, long a, long b, long c, long d, long e, long f);
#pragma GCC visibility pop
#endif

/* In the agent, a call that the program's seccomp filter forbids is never made. */
static inline long
stk_syscall_if_allowed (long number, long a, long b, long c, long d, long e, long f)
{
#ifdef STK_INSIDE_AGENT
  if (__builtin_expect (stk_is_sandboxed, false) && !stk_sandbox_allows (number, a, b, c, d, e, f))
    return -EPERM;
#endif
  return stk_syscall6 (number, a, b, c, d, e, f);
}

#define STK_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
  stk_syscall_if_allowed (number, (long) (a), (long) (b), (long) (c), (long) (d), (long) (e),      \
                          (long) (f))

/* stk_syscall (SYS_close, fd): takes up to six integers or pointers. */
#define stk_syscall(...) STK_SYSCALL_PADDED (__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
