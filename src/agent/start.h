/* The loader and other libraries' constructors call the agent's wrappers before its own constructor
 * has run. So whichever comes first starts it.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* For a wrapper that finds its real function unknown. A second or nested call does nothing. */
void stk_agent_start (void);

#pragma GCC visibility pop
