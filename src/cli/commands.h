/* The subcommands. Each gets its own name as argv[0], and returns the exit status. */
#pragma once

#include "cli/data.h"
#include "cli/input.h"

int stk_command_check (int argc, char **argv);
int stk_command_diff (int argc, char **argv);
int stk_command_export (int argc, char **argv);
int stk_command_locks (int argc, char **argv);
int stk_command_merge (int argc, char **argv);
int stk_command_record (int argc, char **argv);
int stk_command_report (int argc, char **argv);
int stk_command_save (int argc, char **argv);
int stk_command_view (int argc, char **argv);

/* One file can be a comparison, and "report" then shows it as "diff" shows two. @threshold is NULL
 * without --fail-above.
 */
int stk_report_comparison (const StkInputOptions *input,
                           const StkProfile *profile,
                           const char *path,
                           StkOutputFormat format,
                           int limit,
                           const double *threshold);
