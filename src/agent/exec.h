/* A new program starts without the agent, and some can't take it. So exec and its kin are wrapped,
 * to look at the program and to put the agent's variables back in its environment.
 *
 * The wrappers may run after vfork, in the parent's memory, and on a crash handler's tiny stack.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

/* For the wrapper of syscall(), whose result it gives: SYS_execve or SYS_execveat. */
long stk_exec_by_number (long number, long a, long b, long c, long d, long e);

/* With the program's own environment. Returns the agent's file for it, or reports a refusal and
 * returns NULL. */
const char *stk_exec_choose_agent (const char *path);

/* The entry for LD_PRELOAD: @agent, and then @users, which may be NULL. */
size_t stk_exec_measure_preload (const char *agent, const char *users);
char *stk_exec_write_preload (char *entry, const char *agent, const char *users);

#pragma GCC visibility pop
