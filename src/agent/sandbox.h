/* Keeps the agent within the seccomp filters that the program installs.
 *
 * A filter may kill for a call that the program never makes, but the agent does. So each is copied
 * on its way to the kernel, and asked before every call of the agent's. It counts for all threads.
 */
#pragma once

#include "agent/common.h"

#include <sys/prctl.h>

#pragma GCC visibility push(hidden)

/* Whether the program's filters allow a call, one that is about to come included. */
bool stk_sandbox_will_allow (long number, long a, long b, long c, long d, long e);

/* Whether an agent may start in a new program, where it knows nothing of the inherited filters. */
bool stk_sandbox_spares_new_agent (void);

static inline bool
stk_sandbox_is_option (int option)
{
  return option == PR_SET_SECCOMP || option == PR_SET_TSC;
}

/* For the wrapper of syscall(), whose result it gives: SYS_seccomp, or SYS_prctl with such an
 * option. */
long stk_sandbox_install (long number, long a, long b, long c, long d, long e);

#pragma GCC visibility pop
