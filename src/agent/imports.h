/* A wrapper is seen by the whole program. Where only one library is to get another function or
 * variable, its own entry for that in the global offset table is changed instead.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* Makes the loaded object with this ELF @header find @name at @address. It must be relocated. */
bool stk_imports_rebind (const void *header, const char *name, const void *address);

#pragma GCC visibility pop
