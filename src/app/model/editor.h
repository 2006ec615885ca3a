/* The desktop knows which program edits text, but has no way to tell it a line.
 *
 * So the common editors' own ways are listed, and any other gets just the file.
 */
#pragma once

#include "app/model/host.h"

/* Its arguments are an absolute path and a line. Its result is empty, or says what went wrong. */
extern const StkHostJob stk_editor_job;

/* @command is a desktop file's. Returns its words with the file and the line in their places, or
 * NULL if it is no editor that is known to take a line.
 */
GStrv stk_editor_get_arguments (const char *command, const char *path, guint line);
