/* The recorder reads command lines from /proc, where a short process has none by the time it looks.
 * So each program tells its own. What may be kept of it is for the recorder to decide.
 */
#pragma once

#pragma GCC visibility push(hidden)

/* A line that is too long for one message is left to /proc. */
void stk_agent_send_command_line (char *const *argv);

#pragma GCC visibility pop
