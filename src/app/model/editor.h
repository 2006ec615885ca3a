/* The desktop knows which program edits text, but has no way to tell it a line.
 *
 * So the common editors' own ways are listed, and any other gets just the file.
 */
#pragma once

#include <gio/gio.h>

/* With this option, a file and a line, stoker-app only opens the editor: a sandboxed window runs
 * that on the host.
 */
#define STK_EDITOR_OPTION "--open-in-editor"

/* @path is the host's, and absolute. */
gboolean stk_editor_open (const char *path, guint line, GError **error);

/* @command is a desktop file's. Returns its words with the file and the line in their places, or
 * NULL if it is no editor that is known to take a line.
 */
GStrv stk_editor_get_arguments (const char *command, const char *path, guint line);
