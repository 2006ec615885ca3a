/* The agent runs inside malloc and in signal handlers, so its memory comes straight from the
 * kernel. */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* Zeroed pages, or NULL. Those from stk_agent_map_unforked() are zero again in a new process, on
 * Linux 4.14 and later; a fork_child hook calls stk_agent_wipe() for the sake of older ones.
 */
void *stk_agent_map (size_t size);
void *stk_agent_map_unforked (size_t size);
void stk_agent_wipe (void *pages, size_t size);
void stk_agent_unmap (void *pages, size_t size);

/* Whether the page of @address may be read. It costs a system call. */
bool stk_agent_is_readable (uintptr_t address);

/* The agent's memory from @address up: the lowest range that ends above it, or an empty one. */
typedef struct
{
  uintptr_t start;
  uintptr_t end;
} StkAgentRange;

StkAgentRange stk_agent_find_range (uintptr_t address);
/* Where the recorder finds the ranges that were mapped. One without an end is unused. */
StkAgentRange stk_agent_get_range_table (void);

/* The program has had all its future mappings locked. The agent's are to stay out of that. */
void stk_agent_avoid_locking (void);

#pragma GCC visibility pop
