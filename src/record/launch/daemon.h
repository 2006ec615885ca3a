/* A recording ends with its command, which leaves nothing of a server that puts itself in the
 * background. But waiting for all that a command leaves behind would never end for a build that
 * starts a cache server. So what is left counts as the command itself if
 *
 * - it is the same program, and the command did no more work after starting it; or
 * - the command did next to nothing but start it, in a session of its own, and it serves or works.
 */
#pragma once

#include "stacks/tasks.h"

typedef struct
{
  pid_t pid;     /* it is still a zombie */
  gint64 end_ns; /* on the session's clock */
  gint64 cpu_ns; /* with the children that it waited for */
  guint n_looks; /* for a daemon, so far */
} StkEndedCommand;

typedef enum
{
  STK_DAEMON_NONE,
  STK_DAEMON_UNSURE, /* something has yet to detach, execute or come to rest: ask again soon */
  STK_DAEMON_FOUND,
} StkDaemonVerdict;

/* @tasks must be up to date. With @takes_any, whatever is left counts. With STK_DAEMON_FOUND,
 * @daemon is set. */
StkDaemonVerdict stk_daemon_find (const StkEndedCommand *command,
                                  StkTasks *tasks,
                                  const StkProfile *profile,
                                  gboolean takes_any,
                                  pid_t *daemon);
