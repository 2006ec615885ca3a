/* A recorder stands between a command and whoever started it, so it must pass signals on, and end
 * when the command would be said to have ended. This decides both.
 *
 * A launched command ends its recording by exiting, unless it goes on as a daemon. Whatever else
 * asks for the end, the command is told, and has some seconds to go. It is never killed. What the
 * terminal sends has reached the command already, and is left for it to decide. What the command
 * sends, to its group or to its parent, does not go back to it.
 */
#pragma once

#include <poll.h>

#include "base/procfs.h"
#include "record/launch/daemon.h"
#include "record/launch/launch-private.h"
#include "record/launch/shutdown.h"
#include "record/session/session.h"

#define STK_CONTROL_N_FILES 2

typedef struct
{
  StkSession *session;
  StkSignals *signals;
  StkLaunch *launch; /* NULL unless a command was launched */
  gboolean reads_input;
  gint64 deadline_ns;  /* of the duration, or of the command's time to go */
  gint64 next_look_ns; /* at what is left of the command */

  gboolean is_stopping;
  StkShutdown *shutdown; /* NULL if only a signal was passed on */
  pid_t straggler;       /* that has yet to end */

  gboolean has_command_ended;
  StkEndedCommand command;
  int exit_status;
  pid_t daemon; /* once it is followed */
  char daemon_name[STK_TASK_NAME_SIZE];
  gint64 daemon_seen_ns;
  gboolean has_told_of_daemon;

  gboolean is_over;
} StkControl;

void
stk_control_init (StkControl *self, StkSession *session, StkSignals *signals, StkLaunch *launch);
void stk_control_clear (StkControl *self);

/* Returns when stk_control_update() is due, if none of @files gets ready before. */
gint64 stk_control_get_wakeups (StkControl *self, struct pollfd files[STK_CONTROL_N_FILES]);
/* If it returns TRUE, bring the session's tasks up to date, and call stk_control_look(). */
gboolean stk_control_update (StkControl *self, const struct pollfd files[STK_CONTROL_N_FILES]);
void stk_control_look (StkControl *self);
