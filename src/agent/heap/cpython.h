/* CPython's small objects never reach malloc; cpython.c says how they are seen. */
#pragma once

#pragma GCC visibility push(hidden)

/* Does nothing unless the runtime is CPython. It takes a lock of that, so not in a signal handler.
 */
void stk_heap_wrap_cpython (void);

#pragma GCC visibility pop
