/* Decides when a recording ends, and passes signals on to a launched command.
 *
 * A launched command ends its recording by exiting. Whatever else asks for the end, the command is
 * told, and has some seconds to go. It is never killed. What the terminal sends has reached the
 * command already, and is left for it to decide. What the command sends, to its group or to its
 * parent, does not go back to it.
 */
#pragma once

#include <poll.h>

#include "record/launch/launch-private.h"

#define STK_CONTROL_N_FILES 2

typedef struct
{
  StkTakeover *takeover;
  StkLaunch *launch; /* NULL unless a command was launched */
  gboolean watches_input;
  gint64 deadline_ns; /* of the duration, or of the command's time to go */

  gboolean is_stopping;
  gboolean is_over;
  gboolean has_command_ended;
  int exit_status;
} StkControl;

void stk_control_init (StkControl *self,
                       const StkRecordOptions *options,
                       StkTakeover *takeover,
                       StkLaunch *launch);

void stk_control_get_files (StkControl *self, struct pollfd files[STK_CONTROL_N_FILES]);
/* Call it when one of @files is ready, and at the deadline. */
void stk_control_update (StkControl *self,
                         const struct pollfd files[STK_CONTROL_N_FILES],
                         gint64 now_ns);
