/* A system call that is made again after a pause would wait for its whole timeout anew. This says
 * which calls have such a timeout, and where. The others have a deadline, or the kernel keeps what
 * is left in their argument, as for select.
 */
#pragma once

#include "arch/arch.h"

#include <linux/futex.h>
#include <time.h>

typedef enum
{
  STK_TIMEOUT_NONE,
  STK_TIMEOUT_MILLISECONDS,
  STK_TIMEOUT_TIMESPEC,
  STK_TIMEOUT_REMAINDER, /* a timespec; the kernel writes what is left to the next argument */
} StkTimeoutKind;

typedef struct
{
  StkTimeoutKind kind;
  unsigned argument;
} StkTimeout;

static inline StkTimeout
stk_timeout_find (long number, const uint64_t arguments[6])
{
  enum
  {
    EPOLL_PWAIT2 = 441, /* The same everywhere, and younger than some headers. */
  };
  StkTimeout found = { STK_TIMEOUT_TIMESPEC, 3 };

  switch (number)
    {
#ifdef SYS_poll
    case SYS_poll:
      found = (StkTimeout){ STK_TIMEOUT_MILLISECONDS, 2 };
      break;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
      found.kind = STK_TIMEOUT_MILLISECONDS;
      break;
    case SYS_nanosleep:
      found = (StkTimeout){ arguments[1] != 0 ? STK_TIMEOUT_REMAINDER : STK_TIMEOUT_TIMESPEC, 0 };
      break;
    case SYS_clock_nanosleep:
      found = (StkTimeout){ arguments[3] != 0 ? STK_TIMEOUT_REMAINDER : STK_TIMEOUT_TIMESPEC, 2 };
      if (arguments[1] & TIMER_ABSTIME || (int) arguments[0] < 0
          || (int) arguments[0] == CLOCK_PROCESS_CPUTIME_ID)
        found.kind = STK_TIMEOUT_NONE;
      break;
    case SYS_futex:
      if (((int) arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT)
        found.kind = STK_TIMEOUT_NONE;
      break;
    case SYS_rt_sigtimedwait:
      found.argument = 2;
      break;
    case SYS_io_getevents:
      found.argument = 4;
      break;
    case SYS_semtimedop:
    case EPOLL_PWAIT2:
      break;
    default:
      found.kind = STK_TIMEOUT_NONE;
    }

  if (found.kind == STK_TIMEOUT_MILLISECONDS ? (int) arguments[found.argument] <= 0
                                             : arguments[found.argument] == 0)
    found.kind = STK_TIMEOUT_NONE;
  return found;
}
