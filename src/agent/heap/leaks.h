/* The agent's half of the leak check (protocol/leaks.h). It also tells of the program's mappings
 * and threads, which can be lost as blocks can.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

/* For _exit(), which runs no hook. */
void stk_leaks_before_quick_exit (void);

#pragma GCC visibility pop
