#include "config.h"

#include "app/model/editor.h"

#include <gio/gdesktopappinfo.h>
#include <glib/gi18n.h>

#include "base/error.h"

/* The programs' names or Flatpak ids, and their arguments, in which F is the file and L the line.
 */
static const struct
{
  const char *programs;
  const char *arguments[4];
} editors[] = {
  { "gnome-text-editor|org\\.gnome\\.(TextEditor|gedit)|gedit|pluma|xed|geany|g?vim|nvim|nano|"
    "emacs(client)?|micro",
    { "+L", "F" } },
  { "code(-oss|-insiders)?|codium|cursor|com\\.visualstudio\\.code|com\\.vscodium\\.codium",
    { "--goto", "F:L" } },
  { "kate|kwrite|org\\.kde\\.(kate|kwrite)|mousepad|(clion|idea|pycharm|goland|rustrover|webstorm)("
    "\\.sh)?",
    { "--line", "L", "F" } },
  { "subl|sublime_text|zed|zeditor|dev\\.zed\\.Zed|hx|qtcreator|kdevelop", { "F:L" } },
};

static const char *const *
find_arguments (GStrv words)
{
  for (char **word = words; *word != NULL; word++)
    for (guint i = 0; i < G_N_ELEMENTS (editors); i++)
      {
        g_autofree char *pattern = g_strdup_printf ("(^|/)(%s)$", editors[i].programs);

        if (g_regex_match_simple (pattern, *word, 0, 0))
          return editors[i].arguments;
      }
  return NULL;
}

GStrv
stk_editor_get_arguments (const char *command, const char *path, guint line)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *number = g_strdup_printf ("%u", line);
  g_auto (GStrv) words = NULL;
  const char *const *arguments;

  if (command == NULL || !g_shell_parse_argv (command, NULL, &words, NULL)
      || (arguments = find_arguments (words)) == NULL)
    return NULL;

  /* These stand for the files, in a desktop file and in Flatpak's. */
  for (char **word = words; *word != NULL; word++)
    if (**word != '%' && !g_str_has_prefix (*word, "@@"))
      g_strv_builder_add (builder, *word);

  for (; *arguments != NULL; arguments++)
    {
      g_autoptr (GString) argument = g_string_new (*arguments);

      g_string_replace (argument, "L", number, 1);
      g_string_replace (argument, "F", path, 1);
      g_strv_builder_add (builder, argument->str);
    }
  return g_strv_builder_end (builder);
}

/* A capture names the file, so it goes to nothing but an editor, whatever its type. */
static GAppInfo *
find_editor (const char *path)
{
  g_autofree char *type = g_content_type_guess (path, NULL, 0, NULL);
  g_autoptr (GAppInfo) own = g_app_info_get_default_for_type (type, FALSE);
  g_auto (GStrv) words =
      own != NULL ? stk_editor_get_arguments (g_app_info_get_commandline (own), path, 1) : NULL;

  return words != NULL ? g_steal_pointer (&own)
                       : g_app_info_get_default_for_type ("text/plain", FALSE);
}

static gboolean
run_in_terminal (GStrv words, GError **error)
{
  g_autoptr (GString) command = g_string_new (NULL);
  g_autoptr (GAppInfo) program = NULL;

  for (char **word = words; *word != NULL; word++)
    {
      g_autofree char *quoted = g_shell_quote (*word);

      g_string_append_printf (command, "%s ", quoted);
    }
  g_string_replace (command, "%", "%%", 0);
  program = g_app_info_create_from_commandline (command->str, NULL,
                                                G_APP_INFO_CREATE_NEEDS_TERMINAL, error);
  return program != NULL && g_app_info_launch (program, NULL, NULL, error);
}

static gboolean
open_here (const char *path, guint line, GError **error)
{
  g_autoptr (GAppInfo) editor = find_editor (path);
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_auto (GStrv) words = NULL;

  if (editor == NULL)
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_FAILED, _ ("No text editor is installed"));
      return FALSE;
    }

  words = stk_editor_get_arguments (g_app_info_get_commandline (editor), path, line);
  if (words == NULL)
    return g_app_info_launch (editor, &(GList){ file }, NULL, error);
  if (g_desktop_app_info_get_boolean (G_DESKTOP_APP_INFO (editor), G_KEY_FILE_DESKTOP_KEY_TERMINAL))
    return run_in_terminal (words, error);
  return g_spawn_async (NULL, words, NULL,
                        G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL
                            | G_SPAWN_STDERR_TO_DEV_NULL,
                        NULL, NULL, NULL, error);
}

static char *
open_editor (const char *const *arguments)
{
  g_autoptr (GError) error = NULL;

  g_return_val_if_fail (g_path_is_absolute (arguments[0]), g_strdup (""));

  return g_strdup (open_here (arguments[0], g_ascii_strtoull (arguments[1], NULL, 10), &error)
                       ? ""
                       : error->message);
}

const StkHostJob stk_editor_job = { "editor", 2, open_editor };
