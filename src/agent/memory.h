/* The agent runs inside malloc and in signal handlers, so its memory comes straight from the
 * kernel. */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

#define STK_SCRATCH_SIZE ((size_t) 16384)
#define STK_MAX_FRAMES ((uint32_t) (STK_SCRATCH_SIZE / sizeof (uint64_t)))

/* Zeroed pages, or NULL. Those from stk_agent_map_unforked() are zero again in a new process, on
 * Linux 4.14 and later; a fork_child hook calls stk_agent_wipe() for the sake of older ones.
 */
void *stk_agent_map (size_t size);
void *stk_agent_map_unforked (size_t size);
void stk_agent_wipe (void *pages, size_t size);
void stk_agent_unmap (void *pages, size_t size);

/* Whether the page of @address may be read. It costs a system call. */
bool stk_agent_is_readable (uintptr_t address);

/* Blocks of STK_SCRATCH_SIZE, not zeroed. */
void *stk_scratch_take (void);
void stk_scratch_give (void *scratch);

#pragma GCC visibility pop
