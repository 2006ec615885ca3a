/* What the user typed into the record dialog, read as a shell would. */
#pragma once

#include "app/model/host.h"

typedef struct
{
  char *name;    /* of the program */
  char *program; /* as it was typed; empty if only the shell can tell which is meant */
  GStrv words;
  char *directory; /* NULL if none was given */
  GStrv environment;
} StkCommandLine;

/* Leading NAME=VALUE words join the environment. A command that needs a shell, for a pipe or a
 * wildcard, is given to one. Fails with STK_ERROR_USAGE.
 */
gboolean stk_command_line_parse (StkCommandLine *self,
                                 const char *command,
                                 const char *directory,
                                 const char *environment,
                                 GError **error);
void stk_command_line_clear (StkCommandLine *self);

/* Its arguments are a program and the folder to run it in. Its result is empty, or says what is
 * missing.
 */
extern const StkHostJob stk_command_check_job;

/* @command without its leading NAME=VALUE words, whose values may be secret. */
char *stk_command_line_without_values (const char *command);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkCommandLine, stk_command_line_clear)
