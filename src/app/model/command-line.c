#include "config.h"

#include "app/model/command-line.h"

#include <glib/gi18n.h>
#include <string.h>

#include "base/error.h"

static gboolean
needs_shell (const char *text)
{
  char quote = '\0';

  for (; *text != '\0'; text++)
    if (quote == '\'')
      quote = *text == quote ? '\0' : quote;
    else if (*text == '\\' && text[1] != '\0')
      text++;
    else if (*text == quote)
      quote = '\0';
    else if (quote == '\0' && strchr ("'\"", *text) != NULL)
      quote = *text;
    else if (strchr (quote == '"' ? "$`" : "$`|&;<>()*?~", *text) != NULL)
      return TRUE;

  return FALSE;
}

static gboolean
is_assignment (const char *word)
{
  gsize length = strspn (word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");

  return length > 0 && word[length] == '=';
}

static GStrv
split_words (const char *text, GError **error)
{
  g_autoptr (GError) problem = NULL;
  GStrv words = NULL;

  if (g_shell_parse_argv (text, NULL, &words, &problem))
    return words;
  if (problem->code == G_SHELL_ERROR_EMPTY_STRING)
    return g_new0 (char *, 1);

  g_set_error_literal (error, STK_ERROR, STK_ERROR_USAGE,
                       _ ("A quotation mark is not closed, or a backslash ends the line."));
  return NULL;
}

static char *
expand_directory (const char *text)
{
  g_autofree char *trimmed = g_strstrip (g_strdup (text));
  const char *path = trimmed;

  if (*path == '\0')
    return NULL;

  if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
    path += 1 + strspn (path + 1, "/");
  return g_canonicalize_filename (path, g_get_home_dir ());
}

static gboolean
add_assignments (GStrvBuilder *variables, const char *environment, GError **error)
{
  g_auto (GStrv) words = split_words (environment, error);

  for (char **word = words; word != NULL && *word != NULL; word++)
    {
      if (!is_assignment (*word))
        {
          g_set_error (error, STK_ERROR, STK_ERROR_USAGE,
                       _ ("“%s” in the environment is not of the form NAME=VALUE."), *word);
          return FALSE;
        }
      g_strv_builder_add (variables, *word);
    }

  return words != NULL;
}

/* Takes the leading NAME=VALUE words off @command, and returns the rest. Each is added to @script
 * in a form that holds no literal value: that goes to @variables, under a name of its own.
 */
static const char *
take_assignments (const char *command, GString *script, GStrvBuilder *variables)
{
  g_autoptr (GRegex) assignment = g_regex_new ("^\\s*(\\w+)=((?:[^\\s'\"\\\\;&|<>()]|\\\\.|'[^']*'|"
                                               "\"(?:[^\"\\\\]|\\\\.)*+\")*+)(?=[\\s;&|]|$)",
                                               0, 0, NULL);

  for (guint n = 1;; n++)
    {
      g_autoptr (GMatchInfo) match = NULL;
      g_autofree char *name = NULL;
      g_autofree char *value = NULL;
      g_autofree char *literal = NULL;
      g_autofree char *setting = NULL;
      int end;

      if (!g_regex_match (assignment, command, 0, &match))
        return command;
      name = g_match_info_fetch (match, 1);
      value = g_match_info_fetch (match, 2);
      g_match_info_fetch_pos (match, 0, NULL, &end);
      command += end;

      if (needs_shell (value) || (literal = g_shell_unquote (value, NULL)) == NULL)
        {
          g_string_append_printf (script, "%s%s=%s", script->len > 0 ? " " : "", name, value);
          continue;
        }
      setting = g_strdup_printf ("STOKER_VALUE_%u=%s", n, literal);
      g_strv_builder_add (variables, setting);
      g_string_append_printf (script, "%s%s=$STOKER_VALUE_%u", script->len > 0 ? " " : "", name, n);
    }
}

char *
stk_command_line_without_values (const char *command)
{
  g_autoptr (GStrvBuilder) variables = g_strv_builder_new ();
  g_autoptr (GString) script = g_string_new (NULL);
  const char *rest;

  g_return_val_if_fail (command != NULL, NULL);

  rest = take_assignments (command, script, variables);
  return g_strdup (rest + strspn (rest, " \t;&"));
}

gboolean
stk_command_line_parse (StkCommandLine *self,
                        const char *command,
                        const char *directory,
                        const char *environment,
                        GError **error)
{
  g_autoptr (GStrvBuilder) variables = g_strv_builder_new ();
  g_auto (GStrv) words = split_words (command, error);
  g_autoptr (GString) script = g_string_new (NULL);
  gboolean through_shell = needs_shell (command);
  char **program = words;

  if (words == NULL || !add_assignments (variables, environment, error))
    return FALSE;

  for (; *program != NULL && is_assignment (*program); program++)
    if (!through_shell)
      g_strv_builder_add (variables, *program);

  if (*program == NULL)
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_USAGE, _ ("Enter a command to record."));
      return FALSE;
    }

  if (through_shell)
    {
      const char *rest = take_assignments (command, script, variables);

      g_string_append (script, rest);
    }
  self->name = g_path_get_basename (*program);
  self->program =
      g_strdup ((through_shell && needs_shell (*program)) || strstr (command, "PATH=") != NULL
                        || strstr (environment, "PATH=") != NULL
                    ? ""
                    : *program);
  self->words = g_strdupv (
      through_shell ? (char **) (const char *[]){ "/bin/sh", "-c", script->str, NULL } : program);
  self->directory = expand_directory (directory);
  self->environment = g_strv_builder_end (variables);
  return TRUE;
}

void
stk_command_line_clear (StkCommandLine *self)
{
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->program, g_free);
  g_clear_pointer (&self->words, g_strfreev);
  g_clear_pointer (&self->directory, g_free);
  g_clear_pointer (&self->environment, g_strfreev);
}

/* The shell knows its own words too, such as "cd" and "for". */
static gboolean
is_command (const char *name)
{
  const char *words[] = { "/bin/sh", "-c", "command -v -- \"$0\"", name, NULL };
  int status = 0;

  g_spawn_sync (NULL, (char **) words, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, NULL,
                &status, NULL);
  return status == 0;
}

static char *
check_command (const char *const *arguments)
{
  const char *program = arguments[0], *directory = arguments[1];
  g_autofree char *path = g_canonicalize_filename (program, directory);

  if (!g_file_test (directory, G_FILE_TEST_IS_DIR))
    return g_strdup_printf (_ ("There is no folder “%s”."), directory);
  if (*program == '\0' || (strchr (program, '/') == NULL && is_command (program)))
    return g_strdup ("");
  if (!g_file_test (path, G_FILE_TEST_IS_REGULAR))
    return g_strdup_printf (_ ("There is no program “%s”."), program);
  if (!g_file_test (path, G_FILE_TEST_IS_EXECUTABLE))
    return g_strdup_printf (_ ("“%s” may not be executed."), program);
  if (strchr (program, '/') == NULL)
    return g_strdup_printf (_ ("For the program in that folder, write “./%s”."), program);
  return g_strdup ("");
}

const StkHostJob stk_command_check_job = { "check-command", 2, check_command };
