/* Command lines tell a build's compilers and a server's workers apart, but they also carry
 * passwords and tokens, which would travel with the capture. So only what is safe by its form is
 * kept: the program, the arguments that name existing files, and a title that a process gave
 * itself.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Joins @argv, quoted as for a shell. */
char *stk_quote_command (const char *const *argv);

/* The same for the safe part of @argv. Files are looked for as process @pid would. */
char *stk_command_line_redact (const char *const *argv, pid_t pid);

/* Reads the line of process @pid through its living thread @tid: the safe part, or with @whole all.
 * Returns NULL if it has none, as in the middle of an exec.
 */
char *stk_command_line_read (pid_t pid, pid_t tid, gboolean whole);
/* The same from a process's own report: its working folder and its arguments, each with a NUL. */
char *stk_command_line_parse_report (const char *text, gsize size, gboolean whole);
/* Whether the process has replaced its arguments by a title, which it may change at any time. */
gboolean stk_command_line_is_title (pid_t pid, pid_t tid);
