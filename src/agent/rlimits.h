/* A program that limits its address space or its data must get as much as it would without the
 * agent. So the kernel's limits are kept higher by what the agent has mapped, and the program is
 * told its own. protocol/rlimits.h has the rule for a limit that can't be raised.
 *
 * All of this is safe in a signal handler. Results are those of stk_syscall().
 */
#pragma once

#include "agent/common.h"

#include <sys/resource.h>

#pragma GCC visibility push(hidden)

/* RLIMIT_AS and RLIMIT_DATA */
#define STK_N_LIMITS 2

/* By how much each of the kernel's limits exceeds the program's. */
typedef struct
{
  struct rlimit of[STK_N_LIMITS];
} StkLimitExcess;

/* Makes room for the agent's file and the region. @inherited is from the previous program. */
void stk_limits_start (const StkLimitExcess *inherited, size_t region_size);

/* For the agent's private memory. Returns whether there is room, but counts @size either way. */
bool stk_limits_add_private (long size);

/* Whether the agent has to stand between the program and the kernel for this limit. */
bool stk_limits_is_raised (int resource);
/* As prlimit() on this process, for such a limit. */
long stk_limits_exchange (int resource, const struct rlimit *wanted, struct rlimit *old);
/* What another recorded process should be given in place of @wanted, if the kernel lets it. */
struct rlimit stk_limits_raise_for_peer (int resource, struct rlimit wanted);

/* For a new program. Returns whether its agent will have room. */
bool stk_limits_hand_over (StkLimitExcess *excess);
/* Gives a program that runs without the agent its own limits. @pid may be 0. */
void stk_limits_restore (int pid);
/* After that, if this process goes on after all. */
void stk_limits_resume (void);

#pragma GCC visibility pop
