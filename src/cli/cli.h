/* Scripts rely on every subcommand failing alike: one line, and a status that tells the kind. */
#pragma once

#include <glib.h>

enum
{
  STK_EXIT_FAILURE = 1,
  STK_EXIT_USAGE = 2,
  STK_EXIT_REGRESSION = 3,
  STK_EXIT_NOT_EXECUTABLE = 126,
  STK_EXIT_NOT_FOUND = 127,
};

/* Parses a subcommand's options, and takes them and a first "--" out of @argv. */
gboolean stk_cli_parse (GOptionContext *context, int *argc, char ***argv, GError **error);

/* Prints the one line for @error, and returns its exit status. */
int stk_cli_fail (const GError *error);
/* The same for a wrong call. */
int stk_cli_fail_usage (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* A line on standard error. */
void stk_cli_note (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* Loads a capture and prints its top findings on standard error. */
void stk_cli_print_findings (const char *path);

/* The entry of @choices that @word is probably a slip for, or NULL. */
const char *stk_cli_suggest (const char *word, const char *const *choices);
/* The index of @word in @choices. Else -1, and an error that starts "Unknown @what". */
int stk_cli_choose (const char *what, const char *word, const char *const *choices, GError **error);

/* @relative_path from the folder of this program. */
char *stk_cli_get_own_path (const char *relative_path);
