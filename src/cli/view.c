/* stoker view: hands over to the window, which is another program so that this one needs no GTK. */
#include "config.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/commands.h"

static char *
find_app (void)
{
  /* Where it is installed, and where it is built. */
  static const char *const places[] = { "stoker-app", "../app/stoker-app" };

  for (guint i = 0; i < G_N_ELEMENTS (places); i++)
    {
      g_autofree char *path = stk_cli_get_own_path (places[i]);

      if (access (path, X_OK) == 0)
        return g_steal_pointer (&path);
    }
  return NULL;
}

static gboolean
has_display (void)
{
  static const char *const variables[] = { "DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET",
                                           "BROADWAY_DISPLAY" };

  for (guint i = 0; i < G_N_ELEMENTS (variables); i++)
    if (g_getenv (variables[i]) != NULL && *g_getenv (variables[i]) != '\0')
      return TRUE;
  return FALSE;
}

static gboolean
check_file (const char *path)
{
  if (g_str_equal (path, "-"))
    stk_cli_note (_ ("The window cannot read standard input; save it first with “stoker export - "
                     "-o FILE.stoker”"));
  else if (g_uri_peek_scheme (path) == NULL && access (path, R_OK) != 0)
    stk_cli_note (_ ("Cannot open “%s”: %s"), path, g_strerror (errno));
  else
    return TRUE;
  return FALSE;
}

int
stk_command_view (int argc, char **argv)
{
  g_autoptr (GOptionContext) context = g_option_context_new (N_ ("[FILE…]"));
  g_autoptr (GPtrArray) arguments = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GError) error = NULL;
  g_autofree char *app = find_app ();
  const char *file;

  g_option_context_set_summary (context, N_ ("Open profiles of any format in the window."));
  if (!stk_cli_parse (context, &argc, &argv, &error))
    return stk_cli_fail (error);

  g_ptr_array_add (arguments, g_strdup (app));
  for (int i = 1; i < argc; i++)
    {
      if (!check_file (argv[i]))
        return STK_EXIT_FAILURE;
      g_ptr_array_add (arguments, g_strconcat (argv[i][0] == '-' ? "./" : "", argv[i], NULL));
    }
  g_ptr_array_add (arguments, NULL);

  file = argc > 1 ? argv[1] : _ ("FILE");
  if (!has_display ())
    stk_cli_note (_ ("There is no display for the window; use “stoker report %s”, or see “stoker "
                     "--help”"),
                  file);
  else if (app == NULL)
    stk_cli_note (_ ("The window, stoker-app, is not installed; use “stoker report %s”"), file);
  else if (execv (app, (char **) arguments->pdata) != 0)
    stk_cli_note (_ ("Cannot start “%s”: %s"), app, g_strerror (errno));
  return STK_EXIT_FAILURE;
}
