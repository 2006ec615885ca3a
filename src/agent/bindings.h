/* Preloading alone gets some bindings wrong. A wrapper with nothing to wrap would capture the calls
 * of a library that brings its own definition later, such as a C++ plug-in of a C program. And code
 * that asks libc for a function, by dlsym() or RTLD_DEEPBIND, goes past the wrapper, so that its
 * frees or its seccomp filter would go unseen. Both are put right in the symbol tables that the
 * loader reads.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* Has the loader pass over the agent's own symbols that @is_missing picks. */
void stk_bindings_withdraw (bool (*is_missing) (const char *name));

#pragma GCC visibility pop
