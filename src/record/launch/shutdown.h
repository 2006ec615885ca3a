/* Asking a command to end is not enough to stop it: a shell ends, and its pipeline burns on. But a
 * server wants to wind up its workers itself. So SIGTERM goes down the tree: a process gets it when
 * its parent has ended, or has not ended it within two seconds. Nothing gets it twice or is killed.
 *
 * As with Ctrl-C, daemons that the command has started are spared, unless they are all that is left
 * of it.
 */
#pragma once

#include "stacks/tasks.h"

typedef struct _StkShutdown StkShutdown;

/* @pid is the command. If it is 0, the processes in @tasks are what has become of it. */
StkShutdown *stk_shutdown_new (pid_t pid, StkTasks *tasks, gint64 now_ns);
void stk_shutdown_free (StkShutdown *self);

/* Call it at once, and then often. Returns a process that has yet to end, or 0. */
pid_t stk_shutdown_advance (StkShutdown *self, gint64 now_ns);
