/* Event sources must set a command up before it runs, as by preloading the agent. This is what they
 * may know and change of it.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct _StkLaunch StkLaunch;

/* The file that will be executed, found through PATH. It may be a script. */
const char *stk_launch_get_executable (StkLaunch *self);

/* Whom it will run as. A recorder that runs as root may launch it as someone else. */
uid_t stk_launch_get_uid (StkLaunch *self);
gid_t stk_launch_get_gid (StkLaunch *self);

const char *stk_launch_getenv (StkLaunch *self, const char *name);
void stk_launch_setenv (StkLaunch *self, const char *name, const char *value);

/* Leaves @fd open in the command, under the same number. It stays the caller's, and should be
 * close-on-exec like every other descriptor of the recorder.
 */
void stk_launch_inherit_fd (StkLaunch *self, int fd);
