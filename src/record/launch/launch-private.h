/* Events must be attached to a command before its first instruction, and a failure to start must
 * leave it unrun. So it is forked and held, and executes only once it is released.
 */
#pragma once

#include "record/launch/launch.h"
#include "record/launch/signals.h"
#include "record/session/options.h"

/* Fails if the command, its folder or its user can't be found. */
StkLaunch *stk_launch_new (const StkRecordOptions *options, GError **error);
/* A command that was never released ends without having run. One that runs is left running. */
void stk_launch_free (StkLaunch *self);

/* Makes @fd, which stays the caller's, the command's standard @stream (0 to 2). */
void stk_launch_redirect (StkLaunch *self, int stream, int fd);

/* Returns the pid, or -1. */
pid_t stk_launch_fork (StkLaunch *self, const StkSignals *signals, GError **error);
/* Returns once the command has been executed, or has failed to. */
gboolean stk_launch_release (StkLaunch *self, GError **error);

pid_t stk_launch_get_pid (StkLaunch *self);
/* Whether it has ended, with @status as a shell gives it, and the CPU time that it and the children
 * that it waited for have used. It stays a zombie until it is freed.
 */
gboolean stk_launch_has_ended (StkLaunch *self, int *status, gint64 *cpu_ns);
/* Whether what the terminal sends to the recorder reaches the command too. */
gboolean stk_launch_shares_terminal (StkLaunch *self);
/* The command counts as one. */
gboolean stk_launch_has_descendant (StkLaunch *self, pid_t pid);

/* The command names the files that the recorder reads. So in between these two calls, root opens
 * only what the command's user could.
 */
void stk_launch_take_file_rights (StkLaunch *self);
void stk_launch_return_file_rights (StkLaunch *self);
void stk_launch_signal (StkLaunch *self, int signal_number);
/* Also wakes it if it is stopped. */
void stk_launch_terminate (StkLaunch *self, int signal_number);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkLaunch, stk_launch_free)
