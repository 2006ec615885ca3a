#include "config.h"

#include <glib/gi18n.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/cli.h"

gboolean
stk_cli_parse (GOptionContext *context, int *argc, char ***argv, GError **error)
{
  g_autofree char *name = g_strconcat ("stoker ", (*argv)[0], NULL);
  int n_arguments = 1;
  gboolean past_options = FALSE;

  g_set_prgname (name);
  g_option_context_set_translation_domain (context, GETTEXT_PACKAGE);
  if (!g_option_context_parse (context, argc, argv, error))
    return FALSE;

  /* GLib leaves the "--" in if an argument after it starts with a dash. */
  for (int i = 1; i < *argc; i++)
    if (i == 1 && g_str_equal ((*argv)[i], "--"))
      past_options = TRUE;
    else
      (*argv)[n_arguments++] = (*argv)[i];
  if (past_options)
    (*argv)[n_arguments] = NULL;
  *argc = n_arguments;
  return TRUE;
}

void
stk_cli_note (const char *format, ...)
{
  g_autofree char *message = NULL;
  g_autofree char *clean = NULL;
  va_list arguments;

  va_start (arguments, format);
  message = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  clean = stk_text_clean (message, -1);
  fprintf (stderr, "stoker: %s\n", clean);
}

int
stk_cli_fail_usage (const char *format, ...)
{
  g_autofree char *message = NULL;
  va_list arguments;

  va_start (arguments, format);
  message = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  stk_cli_note (_ ("%s (see “%s --help”)"), message, g_get_prgname ());
  return STK_EXIT_USAGE;
}

int
stk_cli_fail (const GError *error)
{
  g_return_val_if_fail (error != NULL, STK_EXIT_FAILURE);

  if (error->domain == G_OPTION_ERROR)
    return stk_cli_fail_usage ("%s", error->message);

  stk_cli_note ("%s", error->message);
  switch (error->domain == STK_ERROR ? error->code : STK_ERROR_FAILED)
    {
    case STK_ERROR_USAGE:
      return STK_EXIT_USAGE;
    case STK_ERROR_COMMAND_NOT_FOUND:
      return STK_EXIT_NOT_FOUND;
    case STK_ERROR_COMMAND_NOT_EXECUTABLE:
      return STK_EXIT_NOT_EXECUTABLE;
    default:
      return STK_EXIT_FAILURE;
    }
}

/* Levenshtein's distance, in any case. */
static gsize
count_edits (const char *a, const char *b)
{
  gsize length = strlen (b);
  g_autofree gsize *costs = g_new (gsize, length + 1);

  for (gsize j = 0; j <= length; j++)
    costs[j] = j;
  for (; *a != '\0'; a++)
    {
      gsize diagonal = costs[0]++;

      for (gsize j = 1; j <= length; j++)
        {
          gsize replaced = diagonal + (g_ascii_tolower (*a) != g_ascii_tolower (b[j - 1]));

          diagonal = costs[j];
          costs[j] = MIN (replaced, MIN (costs[j], costs[j - 1]) + 1);
        }
    }
  return costs[length];
}

const char *
stk_cli_suggest (const char *word, const char *const *choices)
{
  gsize length = strlen (word);
  gsize fewest_edits = MIN (length / 2, 2 + length / 8) + 1;
  const char *best = NULL;

  for (; *choices != NULL; choices++)
    {
      gsize n_edits = length >= 3 && g_str_has_prefix (*choices, word) ? 1 : G_MAXSIZE;

      if (strlen (*choices) < length + fewest_edits)
        n_edits = MIN (n_edits, count_edits (word, *choices));
      if (n_edits < fewest_edits)
        {
          fewest_edits = n_edits;
          best = *choices;
        }
    }
  return best;
}

int
stk_cli_choose (const char *what, const char *word, const char *const *choices, GError **error)
{
  g_autofree char *list = NULL;

  g_return_val_if_fail (word != NULL && choices != NULL, -1);

  for (int i = 0; choices[i] != NULL; i++)
    if (g_ascii_strcasecmp (choices[i], word) == 0)
      return i;

  list = g_strjoinv (", ", (char **) choices);
  /* Translators: the first %s is a noun, such as "view". */
  g_set_error (error, STK_ERROR, STK_ERROR_USAGE, _ ("Unknown %s “%s”; choose from %s"), what, word,
               list);
  return -1;
}

char *
stk_cli_get_own_path (const char *relative_path)
{
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  g_autofree char *folder = program != NULL ? g_path_get_dirname (program)
                                            : g_build_filename (STK_PREFIX, STK_BINDIR, NULL);

  return g_canonicalize_filename (relative_path, folder);
}
