/* A wrapper has to call the function that it hides, which may be libc's or another preloaded
 * library's, in one of several versions. These find it, and leave no trace in dlerror().
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* For resolve hooks: the definition that the program would have had without the agent, or NULL.
 * @version may be NULL for the default one.
 */
void *stk_agent_find_next (const char *name, const char *version);
/* The same for any handle of dlsym(). */
void *stk_agent_look_up (void *handle, const char *name, const char *version);

/* For a function that glibc has in two versions. Gives @wanted, unless another library wraps it. */
void *stk_agent_find_version (const char *name, const char *wanted, const char *other);

#define STK_RESOLVE(table, name) ((table).name = stk_agent_find_next (#name, NULL))

#pragma GCC visibility pop
