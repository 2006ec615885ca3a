/* stoker record: launches a command or attaches to a process, and writes a capture. */
#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/out-of-memory.h"
#include "cli/recording/record.h"
#include "cli/servers/servers.h"
#include "record/session/command-line.h"

#define MAX_FREQUENCY_HZ 100000
#define MAX_DURATION_S 1e9

typedef struct
{
  char *output;
  char *collect;
  char *frequency;
  char *heap_interval;
  char *budget;
  char *duration;
  GStrv pid_lists;
  GArray *pids;
  char *directory;
  char *user;
  GStrv environment;
  gboolean quiet;
  StkServerOptions server;
} Arguments;

static void
clear_arguments (Arguments *self)
{
  g_free (self->output);
  g_free (self->collect);
  g_free (self->frequency);
  g_free (self->heap_interval);
  g_free (self->budget);
  g_free (self->duration);
  g_strfreev (self->pid_lists);
  g_clear_pointer (&self->pids, g_array_unref);
  g_free (self->directory);
  g_free (self->user);
  g_strfreev (self->environment);
  stk_server_options_clear (&self->server);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Arguments, clear_arguments)

static gboolean
parse_words (
    Arguments *arguments, StkRecordOptions *options, int *argc, char ***argv, GError **error)
{
  g_autoptr (GOptionContext) context =
      g_option_context_new (N_ ("-- COMMAND [ARG…] | --pid PID | --system"));
  const GOptionArg text = G_OPTION_ARG_FILENAME;
  const GOptionArg flag = G_OPTION_ARG_NONE;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, text, &arguments->output,
      N_ ("Write to FILE, or - for standard output (default: NAME-DATE-TIME.stoker)"),
      N_ ("FILE") },
    { "collect", 0, 0, text, &arguments->collect,
      N_ ("Any of cpu,wall,heap,locks,marks (the default) and kernel-locks"), N_ ("LIST") },
    { "frequency", 0, 0, text, &arguments->frequency, N_ ("CPU samples a second (default: 1000)"),
      N_ ("HZ") },
    { "heap-interval", 0, 0, text, &arguments->heap_interval,
      N_ ("auto (the default), exact, or mean bytes between samples, such as 128K"), N_ ("VALUE") },
    { "budget", 0, 0, text, &arguments->budget,
      N_ ("Sample less while recording costs more than this, or none (default: 5)"),
      N_ ("PERCENT") },
    { "duration", 0, 0, text, &arguments->duration,
      N_ ("Then a launched command gets SIGTERM, and an attached one runs on"), N_ ("SECONDS") },
    { "wait-for-all", 0, 0, flag, &options->wait_for_all,
      N_ ("Go on until all that the command leaves behind has ended") },
    { "pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->pid_lists,
      N_ ("Attach to running processes and their descendants; may be repeated"), N_ ("PID,…") },
    { "system", 0, 0, flag, &options->system, N_ ("Record all processes") },
    { "directory", 0, 0, text, &arguments->directory, N_ ("Run the command in FOLDER"),
      N_ ("FOLDER") },
    { "env", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->environment,
      N_ ("Set a variable for the command alone; - reads such settings from standard input"),
      N_ ("NAME=VALUE") },
    { "user", 0, 0, text, &arguments->user, N_ ("As root, run the command as USER"), N_ ("USER") },
    { "debuginfod", 0, 0, flag, &options->debuginfod,
      N_ ("Download missing debug files from the servers in DEBUGINFOD_URLS") },
    { "full-command-lines", 0, 0, flag, &options->full_command_lines,
      N_ ("Keep every argument of every process, though some may be secret") },
    { "reuse-threads", 0, 0, flag, &options->reuse_threads,
      N_ ("Let a new thread or process continue an ended one of the same name") },
    { "fold-recursive-prefix", 0, 0, flag, &options->fold_recursive_prefix,
      N_ ("Fold the recursion at the root of a cut stack into one frame") },
    { "interpreter-frames", 0, 0, flag, &options->interpreter_frames,
      N_ ("Keep an interpreter's own C functions in a script's stacks") },
    { "no-cut-samples", 0, 0, flag, &options->keep_stacks_whole,
      N_ ("If the recorder falls behind, drop samples without cutting stacks first") },
    { "quiet", 0, 0, flag, &arguments->quiet, N_ ("End without the summary and the findings") },
    { "supervised", 0, 0, flag, &options->supervised,
      N_ ("Write to standard output, the command's output included; stop at the end of input") },
    G_OPTION_ENTRY_NULL,
  };

  g_option_context_set_summary (
      context, N_ ("Records where a program spends its time, waits, allocates and locks."));
  /* The first word that is no option starts the command, whose options are its own. */
  g_option_context_set_strict_posix (context, TRUE);
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_server_options_add (&arguments->server, context);
  return stk_cli_parse (context, argc, argv, error);
}

static gboolean
parse_whole_number (const char *option, const char *text, guint max, guint *value, GError **error)
{
  guint64 number;

  if (text == NULL)
    return TRUE;
  if (!g_ascii_string_to_unsigned (text, 10, 1, max, &number, NULL))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("%s takes a whole number from 1 to %u, not “%s”"), option, max, text);
      return FALSE;
    }
  *value = number;
  return TRUE;
}

static gboolean
parse_duration (const char *text, gint64 *duration_ns, GError **error)
{
  char *rest;
  double seconds = g_strtod (text, &rest);

  if ((*rest != '\0' && !g_str_equal (rest, "s")) || !(seconds > 0 && seconds <= MAX_DURATION_S))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                   _ ("--duration takes a number of seconds above 0, not “%s”"), text);
      return FALSE;
    }
  *duration_ns = MAX ((gint64) (seconds * 1e9), 1);
  return TRUE;
}

/* Arguments show in ps, so a supervisor sends values through the pipe: each setting ends with a
 * NUL, and an empty one ends them all. What follows is not ours to take, so bytes are read singly.
 */
static void
add_settings_from_input (GStrvBuilder *settings)
{
  g_autoptr (GString) setting = g_string_new (NULL);
  char byte;

  while (read (STDIN_FILENO, &byte, 1) == 1 && (byte != '\0' || setting->len > 0))
    if (byte != '\0')
      g_string_append_c (setting, byte);
    else
      {
        g_strv_builder_add (settings, setting->str);
        g_string_truncate (setting, 0);
      }
}

static void
complete_environment (Arguments *arguments)
{
  g_autoptr (GStrvBuilder) settings = g_strv_builder_new ();
  g_auto (GStrv) given = g_steal_pointer (&arguments->environment);

  for (char **setting = given; *setting != NULL; setting++)
    if (g_str_equal (*setting, "-"))
      add_settings_from_input (settings);
    else
      g_strv_builder_add (settings, *setting);
  arguments->environment = g_strv_builder_end (settings);
}

/* Spaces and line ends part them too, as pidof and pgrep print them. */
static gboolean
parse_pids (Arguments *arguments, GError **error)
{
  arguments->pids = g_array_new (FALSE, FALSE, sizeof (pid_t));
  for (char **list = arguments->pid_lists; list != NULL && *list != NULL; list++)
    {
      g_auto (GStrv) words = g_regex_split_simple ("[,\\s]+", g_strstrip (*list), G_REGEX_RAW, 0);

      for (guint i = 0; i < MAX (g_strv_length (words), 1); i++)
        {
          guint pid = 0;

          if (!parse_whole_number ("--pid", words[i] != NULL ? words[i] : "", G_MAXINT32, &pid,
                                   error))
            return FALSE;
          g_array_append_val (arguments->pids, pid);
        }
    }
  return TRUE;
}

/* Whoever has chosen a rate wants that rate. */
static gboolean
parse_budget (const Arguments *arguments, StkRecordOptions *options, GError **error)
{
  if (arguments->budget != NULL && !g_str_equal (arguments->budget, "none"))
    return parse_whole_number ("--budget", arguments->budget, 100, &options->budget_percent, error);
  if (arguments->budget != NULL || arguments->frequency != NULL
      || options->heap_mode != STK_HEAP_MODE_AUTO)
    options->budget_percent = 0;
  return TRUE;
}

static gboolean
parse_values (Arguments *arguments, StkRecordOptions *options, GError **error)
{
  if (!parse_pids (arguments, error)
      || !parse_whole_number ("--frequency", arguments->frequency, MAX_FREQUENCY_HZ,
                              &options->frequency_hz, error)
      || (arguments->duration != NULL
          && !parse_duration (arguments->duration, &options->duration_ns, error))
      || (arguments->collect != NULL
          && !stk_record_options_parse_collect (options, arguments->collect, error))
      || (arguments->heap_interval != NULL
          && !stk_record_options_parse_heap_interval (options, arguments->heap_interval, error))
      || !parse_budget (arguments, options, error))
    return FALSE;

  options->pids = (gpointer) arguments->pids->data;
  options->n_pids = arguments->pids->len;
  if (arguments->environment != NULL)
    complete_environment (arguments);
  options->output = arguments->output;
  options->directory = arguments->directory;
  options->environment = (const char *const *) arguments->environment;
  options->user = arguments->user;
  return TRUE;
}

/* Returns what is wrong with this combination of options, or NULL. */
static const char *
find_conflict (const StkRecordOptions *options)
{
  int n_targets = (options->command != NULL) + (options->n_pids > 0) + options->system;

  if (n_targets == 0)
    return _ ("Give a command to record, as in “stoker record -- make”, or --pid or --system");
  if (n_targets > 1)
    return _ ("Give only one of a command, --pid and --system");
  if (options->command != NULL)
    return NULL;

  if (options->directory != NULL || options->environment != NULL || options->user != NULL)
    return _ ("--directory, --env and --user are for a command that Stoker launches");
  if ((options->collect & ~(STK_COLLECT_HEAP | STK_COLLECT_LOCKS | STK_COLLECT_MARKS)) == 0)
    return _ ("Heap, locks and marks can be recorded only in a command that Stoker launches");
  return NULL;
}

static void
tell (const char *message, gpointer data)
{
  stk_cli_note ("%s", message);
}

gboolean
stk_cli_record (const StkRecordOptions *options, StkRecordResult *result)
{
  StkRecordOptions chosen = *options;
  g_autoptr (GError) error = NULL;

  /* pkexec raises the recorder alone, and replaces the environment that the command should get. */
  if (chosen.user == NULL && geteuid () == 0 && (chosen.user = g_getenv ("PKEXEC_UID")) != NULL)
    chosen.environment_owner = getppid ();
  chosen.tell = tell;

  if (!stk_record (&chosen, result, &error))
    {
      int status = stk_cli_fail (error);

      result->exit_status = result->exit_status != 0 ? result->exit_status : status;
      return FALSE;
    }

  /* A supervisor reads the notices in the capture. */
  for (guint i = 0; i < result->notices->len && !options->supervised; i++)
    tell (result->notices->pdata[i], NULL);
  if (result->lost_samples > 0 && !options->supervised)
    stk_cli_note (_ ("Samples lost: %lu"), (gulong) result->lost_samples);
  return TRUE;
}

void
stk_cli_present_capture (const char *what, const char *path, guint64 size)
{
  g_autofree char *size_text = g_format_size_full (size, G_FORMAT_SIZE_IEC_UNITS);
  g_autofree char *argument = g_strconcat (*path == '-' ? "./" : "", path, NULL);
  g_autofree char *quoted = stk_quote_command ((const char *const[]){ argument, NULL });

  /* Translators: such as “Recorded 2.00 s”, a file's name and its size. */
  stk_cli_note (_ ("%s in %s (%s)"), what, path, size_text);
  stk_out_of_memory_watch ();
  stk_cli_print_findings (path);
  stk_cli_note (_ ("Open it with “stoker %s”, or read it with “stoker report %s”"), quoted, quoted);
}

static void
print_ending (const StkRecordResult *result, gint64 keep_ns)
{
  double length_s = (double) result->duration_ns / 1e9;
  g_autofree char *what = keep_ns > 0 && keep_ns < result->duration_ns
                              ? g_strdup_printf (_ ("Recorded %.2f s, and kept the last %g s"),
                                                 length_s, (double) keep_ns / 1e9)
                              : g_strdup_printf (_ ("Recorded %.2f s"), length_s);

  stk_out_of_memory_set_status (result->exit_status);
  stk_cli_present_capture (what, result->path, result->size);
}

int
stk_command_record (int argc, char **argv)
{
  StkRecordOptions options = STK_RECORD_OPTIONS_INIT;
  g_auto (StkRecordResult) result = { 0 };
  g_auto (Arguments) arguments = { 0 };
  g_autofree const char **command = NULL;
  g_autoptr (GError) error = NULL;
  const char *conflict;
  gboolean is_whole;

  if (!parse_words (&arguments, &options, &argc, &argv, &error)
      || !parse_values (&arguments, &options, &error))
    return stk_cli_fail (error);

  if (argc > 1)
    {
      options.command = command = g_new0 (const char *, argc);
      memcpy (command, argv + 1, (argc - 1) * sizeof *command);
    }
  if ((conflict = find_conflict (&options)) != NULL)
    return stk_cli_fail_usage ("%s", conflict);

  if (!stk_server_options_apply (&arguments.server, &options, &error))
    return stk_cli_fail (error);

  is_whole = stk_cli_record (&options, &result);
  stk_server_options_finish (&arguments.server);
  if (is_whole && result.is_readable && !options.supervised && !arguments.quiet)
    print_ending (&result, arguments.server.keep_ns);
  return result.exit_status;
}
