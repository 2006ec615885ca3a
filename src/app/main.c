#include "config.h"

#include <glib/gi18n.h>
#include <locale.h>

#include "app/application.h"
#include "app/model/editor.h"
#include "app/model/installation.h"
#include "app/model/process-list.h"

int
main (int argc, char **argv)
{
  g_autoptr (GApplication) application = NULL;
  g_autofree char *locales = NULL;

  if (argc == 2 && g_str_equal (argv[1], STK_PROCESS_LIST_OPTION))
    {
      stk_process_list_print ();
      return 0;
    }

  locales = stk_installation_find_locales ();
  setlocale (LC_ALL, "");
  bindtextdomain (GETTEXT_PACKAGE, locales);
  bind_textdomain_codeset (GETTEXT_PACKAGE, "UTF-8");
  textdomain (GETTEXT_PACKAGE);

  if (argc == 4 && g_str_equal (argv[1], STK_EDITOR_OPTION))
    {
      g_autoptr (GError) error = NULL;

      if (!stk_editor_open (argv[2], g_ascii_strtoull (argv[3], NULL, 10), &error) && error != NULL)
        g_print ("%s", error->message);
      return 0;
    }

  application = stk_application_new ();
  return g_application_run (application, argc, argv);
}
