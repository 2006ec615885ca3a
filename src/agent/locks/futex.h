/* GLib's and Rust's locks are no pthread objects: they reach the futex through syscall().
 *
 * The kernel is not told what a futex is for, so that is read from the call:
 * - A mutex always waits on the value 2, so its caller loads that as a constant. A condition waits
 *   on a counter, which passes 2 at most in passing.
 * - The readers of Rust's RwLock wait on its state, and its writers on the word after that.
 * Any other wait is idling. A lock's holder shows itself by waking a waiter.
 */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* For the wrapper of syscall(), whose result it gives. */
long stk_futex_observe (const void *caller, long a, long b, long c, long d, long e, long f);

#pragma GCC visibility pop
