/* The agent's half of the leak check (protocol/leaks.h). It also tells of the program's mappings
 * and threads, which can be lost as blocks can.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

/* Whether a block of malloc's is glibc's, and has a mapping of its own. */
bool stk_leaks_is_mapped (const void *block);

/* For _exit(), which runs no hook. */
void stk_leaks_before_quick_exit (void);

#pragma GCC visibility pop
