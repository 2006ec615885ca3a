/* Finds the subcommand. It changes nothing that a recorded program would inherit. */
#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/out-of-memory.h"

static const struct
{
  const char *name;
  int (*run) (int argc, char **argv);
  const char *summary;
} commands[] = {
  { "record", stk_command_record, N_ ("Record a command, a running process or the system") },
  { "save", stk_command_save, N_ ("Write what a running “record --keep” holds") },
  { "view", stk_command_view, N_ ("Open profiles in the window") },
  { "report", stk_command_report, N_ ("Show a profile as text, JSON or CSV") },
  { "locks", stk_command_locks, N_ ("Show which locks a program waits for, as lockstat does") },
  { "diff", stk_command_diff, N_ ("Compare two profiles") },
  { "export", stk_command_export, N_ ("Write a profile in another format") },
  { "merge", stk_command_merge, N_ ("Join several profiles into one") },
  { "check", stk_command_check, N_ ("Say what this machine lets you record") },
};

static void
set_up_locale (void)
{
  g_autofree char *folder = stk_cli_get_own_path ("../" STK_LOCALEDIR);

  setlocale (LC_ALL, "");
  /* All output is UTF-8, and GLib would turn its part into question marks. */
  if (g_str_equal (nl_langinfo (CODESET), "ANSI_X3.4-1968"))
    setlocale (LC_CTYPE, "C.UTF-8");

  if (g_path_is_absolute (STK_LOCALEDIR))
    bindtextdomain (GETTEXT_PACKAGE, STK_LOCALEDIR);
  else
    bindtextdomain (GETTEXT_PACKAGE, folder);
  bind_textdomain_codeset (GETTEXT_PACKAGE, "UTF-8");
  textdomain (GETTEXT_PACKAGE);
}

static int
print_help (void)
{
  printf ("%s\n\n", _ ("Stoker shows why a program is slow, fat or stuck."));
  printf ("%s\n", _ ("Usage:\n"
                     "  stoker record -- COMMAND [ARG…]   Record a program\n"
                     "  stoker FILE…                      Open profiles in the window\n"
                     "  stoker report FILE                Read a profile in the terminal\n"));
  printf ("%s\n", _ ("Commands:"));
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    printf ("  %-8s %s\n", commands[i].name, _ (commands[i].summary));
  printf ("\n%s\n", _ ("“stoker COMMAND --help” lists a command's options, and “stoker --version” "
                       "the version."));
  return EXIT_SUCCESS;
}

static int
view_files (int argc, char **argv)
{
  static char name[] = "view";

  argv[0] = name;
  return stk_command_view (argc, argv);
}

static int
reject_word (const char *word)
{
  const char *names[G_N_ELEMENTS (commands) + 1] = { NULL };
  g_autofree char *program = g_find_program_in_path (word);
  const char *suggestion;

  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    names[i] = commands[i].name;
  suggestion = stk_cli_suggest (word, names);

  if (word[0] == '-')
    return stk_cli_fail_usage (_ ("Unknown option %s"), word);
  if (suggestion != NULL)
    return stk_cli_fail_usage (_ ("There is no command or file “%s”; did you mean “%s”?"), word,
                               suggestion);
  if (program != NULL)
    return stk_cli_fail_usage (_ ("To profile “%s”, run “stoker record -- %s”"), word, word);
  return stk_cli_fail_usage (_ ("There is no command or file “%s”"), word);
}

static int
run (int argc, char **argv)
{
  static char help_option[] = "--help";

  if (argc < 2)
    return view_files (argc, argv);

  if (g_str_equal (argv[1], "help") && argc == 3)
    {
      argv[1] = argv[2];
      argv[2] = help_option;
    }
  for (guint i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_str_equal (argv[1], commands[i].name))
      return commands[i].run (argc - 1, argv + 1);

  if (g_strv_contains ((const char *const[]){ "--help", "-h", "help", NULL }, argv[1]))
    return print_help ();
  if (g_str_equal (argv[1], "--version"))
    {
      puts ("stoker " STK_VERSION);
      return EXIT_SUCCESS;
    }
  if (g_file_test (argv[1], G_FILE_TEST_EXISTS) || g_str_equal (argv[1], "-")
      || (argv[1][0] != '-' && strpbrk (argv[1], "./") != NULL))
    return view_files (argc, argv);
  return reject_word (argv[1]);
}

int
main (int argc, char **argv)
{
  int status;

  g_set_prgname ("stoker");
  set_up_locale ();
  stk_out_of_memory_prepare ();
  status = run (argc, argv);

  if (fflush (stdout) != 0 || ferror (stdout))
    {
      stk_cli_note (_ ("Cannot write to standard output: %s"), g_strerror (errno));
      return STK_EXIT_FAILURE;
    }
  return status;
}
