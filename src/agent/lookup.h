/* A wrapper has to call the function that it hides, which may be libc's or another preloaded
 * library's, in one of several versions. These find it among the objects that the program started
 * with. They take no lock and allocate nothing, so a wrapper may ask at its first use.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* The definition that the program would have had without the agent, or NULL. @version may be NULL
 * for the default one, which also serves where an object lacks @version.
 */
void *stk_agent_find_next (const char *name, const char *version);
/* The definition that the program gets, which may be the agent's. */
void *stk_agent_find_first (const char *name);
/* Whether the program itself, or a library that was preloaded before the agent, has one. */
bool stk_agent_is_preceded (const char *name);

#define STK_RESOLVE(table, name) ((table).name = stk_agent_find_next (#name, NULL))

#pragma GCC visibility pop
