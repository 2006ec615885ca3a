/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

int stk_command_check (int argc, char **argv);
int stk_command_diff (int argc, char **argv);
int stk_command_export (int argc, char **argv);
int stk_command_locks (int argc, char **argv);
int stk_command_merge (int argc, char **argv);
int stk_command_record (int argc, char **argv);
int stk_command_report (int argc, char **argv);
int stk_command_view (int argc, char **argv);
