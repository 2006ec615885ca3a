/* The calls by which a program limits or locks its memory would count the agent's as its own. Their
 * wrappers leave that out.
 */
#pragma once

#include "agent/common.h"

#include <sys/resource.h>

#pragma GCC visibility push(hidden)

/* For the wrapper of syscall(), whose result these give. */
long stk_resources_prlimit (int pid, int resource, const struct rlimit *wanted, struct rlimit *old);
long stk_resources_mlockall (int flags);

#pragma GCC visibility pop
