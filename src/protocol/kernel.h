/* System calls that bypass libc: they leave errno alone, are no cancellation points, and can't be
 * interposed. A failure is returned as the negative error number.
 */
#pragma once

#include <sys/syscall.h>

static inline long
stk_syscall6 (long number, long a, long b, long c, long d, long e, long f)
{
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  long result;

  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "0"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return result;
}

#define STK_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
  stk_syscall6 (number, (long) (a), (long) (b), (long) (c), (long) (d), (long) (e), (long) (f))

/* stk_syscall (SYS_close, fd): takes up to six integers or pointers. */
#define stk_syscall(...) STK_SYSCALL_PADDED (__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
