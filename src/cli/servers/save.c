/* stoker save: writes what a flight recorder holds now. */
#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/recording/record.h"
#include "cli/servers/save-socket.h"
#include "formats/load.h"
#include "record/session/destination.h"

static gboolean
write_capture (GBytes *bytes, const StkProfile *profile, const char *output, GError **error)
{
  const char *name = profile->strings[profile->processes[MIN (profile->n_processes - 1, 1)].name];
  g_autoptr (StkDestination) destination =
      stk_destination_open (output, *name != '\0' ? name : "saved", geteuid (), getegid (), error);
  g_autofree char *length = NULL;
  const char *path;

  if (destination == NULL)
    return FALSE;

  path = stk_destination_get_path (destination);
  if (!stk_destination_write_whole (destination, bytes, error))
    {
      if ((*error)->domain != STK_ERROR)
        g_prefix_error (error, _ ("Cannot write %s: "),
                        path != NULL ? path : _ ("standard output"));
      return FALSE;
    }

  length = g_strdup_printf (_ ("Saved %.2f s"), (double) profile->info.duration_ns / 1e9);
  if (path != NULL && g_file_test (path, G_FILE_TEST_IS_REGULAR))
    stk_cli_present_capture (length, path, g_bytes_get_size (bytes));
  return TRUE;
}

static gboolean
save (pid_t pid, const char *output, GError **error)
{
  g_autoptr (GBytes) bytes = stk_save_request (pid, error);
  g_autoptr (StkProfile) profile = bytes != NULL ? stk_load_bytes (bytes, NULL, NULL, error) : NULL;

  if (profile == NULL)
    return FALSE;
  if (!profile->info.truncated)
    return write_capture (bytes, profile, output, error);
  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("The recorder's answer was cut short"));
  return FALSE;
}

int
stk_command_save (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new ("PID");
  g_autoptr (GError) error = NULL;
  g_autofree char *output = NULL;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
      N_ ("Write to FILE, or - for standard output (default: NAME-DATE-TIME.stoker)"),
      N_ ("FILE") },
    G_OPTION_ENTRY_NULL,
  };
  guint64 pid;

  g_option_context_set_summary (
      context, N_ ("Writes what “stoker record --keep” holds now, and lets it go on. PID is that "
                   "of the recorder, or of a process that it launched."));
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  if (argc != 2 || !g_ascii_string_to_unsigned (argv[1], 10, 1, G_MAXINT32, &pid, NULL))
    return stk_cli_fail_usage (_ ("Give the process id of a “stoker record --keep”"));
  return save ((pid_t) pid, output, &error) ? EXIT_SUCCESS : stk_cli_fail (error);
}
