/* stoker export */
#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "formats/export.h"

static const StkFormat *
choose_format (const char *name, const char *output, GError **error)
{
  const StkFormat *format = name != NULL ? stk_format_find_writer (name, error)
                                         : stk_format_find_writer_for_path (output);

  if (format == NULL && name == NULL)
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, _ ("Name a format with --format"));
  else if (format != NULL && (format->flags & STK_FORMAT_BINARY) && g_str_equal (output, "-")
           && isatty (STDOUT_FILENO))
    g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                 _ ("The format %s is not text; name a file with -o, or redirect the output"),
                 format->name);
  else
    return format;
  return NULL;
}

static gboolean export(const StkInputOptions *input,
                       const char *path,
                       const char *format_name,
                       const char *output,
                       gboolean full_command_lines,
                       GError **error)
{
  const StkFormat *format = choose_format (format_name, output, error);
  g_autofree char *title = g_filename_display_basename (path);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkSelection) selection = NULL;

  if (format == NULL || (profile = stk_input_options_load (input, path, error)) == NULL
      || (selection = stk_input_options_select (input, profile, error)) == NULL)
    return FALSE;

  stk_warn_if_incomplete (profile, path, stk_selection_get_topics (selection, profile));
  return stk_export_to_path (format,
                             &(StkExport){ .profile = profile,
                                           .selection = selection,
                                           .full_command_lines = full_command_lines,
                                           .only_metric = selection->metric != NULL,
                                           .title = g_str_equal (path, "-") ? NULL : title },
                             output, (const char *const[]){ path, NULL }, error);
}

int
stk_command_export (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("FILE"));
  g_auto (StkInputOptions) input = { 0 };
  g_autoptr (GError) error = NULL;
  g_autofree char *format = NULL;
  g_autofree char *output = NULL;
  gboolean full_command_lines = FALSE;
  const GOptionEntry entries[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format,
      N_ ("folded, pprof, firefox, speedscope, syscap, svg or stoker; by default as OUT ends"),
      N_ ("FORMAT") },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
      N_ ("Write to this file, not to standard output"), N_ ("OUT") },
    { "full-command-lines", 0, 0, G_OPTION_ARG_NONE, &full_command_lines,
      N_ ("Keep every argument that the profile holds, though some may be secret") },
    { NULL },
  };

  g_option_context_set_summary (context, N_ ("Write a profile, or part of it, in another format."));
  stk_input_options_add_selection (&input, context);
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_input_options_add_loading (&input, context);
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  if (argc != 2)
    return stk_cli_fail_usage (_ ("Name one file to export"));
  if (!export(&input, argv[1], format, output != NULL ? output : "-", full_command_lines, &error))
    return stk_cli_fail (error);
  return EXIT_SUCCESS;
}
