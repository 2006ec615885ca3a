/* The agent learns of a seccomp filter or a signal stack by wrapping libc. A program that makes the
 * system call by an instruction of its own goes unseen, and then a call of the agent's may kill it.
 * Nothing tells a process that it has a filter, short of such a call.
 *
 * So each loaded file's code is searched, once in a recording, for those calls' numbers, and from
 * each the instructions are followed to see whether they make the call themselves. The parts that
 * would be at risk step aside before that code runs.
 */
#pragma once

#include "agent/code-search.h"

#pragma GCC visibility push(hidden)

/* What the code that has been loaded so far may do. */
unsigned stk_bare_calls_get (void);

/* Whether @code is Go's, or with NULL whether any is. Go's calls of sigaltstack are not in the
 * above, as they are known to take over the stack that they find.
 */
bool stk_bare_calls_is_go (const void *code);

#pragma GCC visibility pop
