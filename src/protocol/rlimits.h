/* The agent's memory counts against the program's limits on address space and on data. Where it may
 * raise a limit by its own size, it does. Otherwise it has to be a small part of that limit, or
 * stay out. The recorder and the agent both decide by these rules.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

/* What the agent takes in a new program, besides the region. */
#define STK_AGENT_BASE_SIZE ((size_t) 6 << 20)

/* @soft is the limit as the program knows it, and @hard the kernel's. */
static inline rlim_t
stk_limit_get_room (rlim_t soft, rlim_t hard)
{
  const rlim_t share = 32;

  return hard == RLIM_INFINITY ? RLIM_INFINITY : hard - soft + soft / share;
}
