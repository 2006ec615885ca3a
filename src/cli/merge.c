/* stoker merge */
#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "analysis/edit/merge.h"
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "formats/export.h"

static gboolean
merge (const StkInputOptions *input, const char *const *paths, const char *output, GError **error)
{
  g_autoptr (GPtrArray) profiles =
      g_ptr_array_new_with_free_func ((GDestroyNotify) stk_profile_unref);
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkProfile) merged = NULL;

  for (const char *const *path = paths; *path != NULL; path++)
    {
      StkProfile *profile = stk_input_options_load (input, *path, error);

      if (profile == NULL)
        return FALSE;
      stk_warn_if_incomplete (profile, *path, 0);
      g_ptr_array_add (profiles, profile);
      g_ptr_array_add (names, g_filename_display_basename (*path));
    }

  merged = stk_merge ((const StkProfile *const *) profiles->pdata,
                      (const char *const *) names->pdata, profiles->len, NULL, error);
  return merged != NULL
         && stk_export_to_path (
             stk_format_find ("stoker"),
             &(StkExport){ .profile = merged, .selection = all, .full_command_lines = TRUE },
             output, paths, error);
}

int
stk_command_merge (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("FILE… -o OUT"));
  g_auto (StkInputOptions) input = { 0 };
  g_autoptr (GError) error = NULL;
  g_autofree char *output = NULL;
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, N_ ("The capture to write"), N_ ("OUT") },
    { NULL },
  };

  g_option_context_set_summary (
      context,
      N_ ("Join profiles of any formats into one capture, keeping their processes apart."));
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  stk_input_options_add_loading (&input, context);
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  if (argc < 2)
    return stk_cli_fail_usage (_ ("Name the files to merge"));
  if (output == NULL || (g_str_equal (output, "-") && isatty (STDOUT_FILENO)))
    return stk_cli_fail_usage (_ ("Name the file to write with -o"));
  if (!merge (&input, (const char *const *) argv + 1, output, &error))
    return stk_cli_fail (error);
  return EXIT_SUCCESS;
}
