#include "config.h"

#include <glib/gi18n.h>
#include <locale.h>
#include <stdio.h>

#include "app/application.h"
#include "app/model/command-line.h"
#include "app/model/editor.h"
#include "app/model/installation.h"
#include "app/model/process-list.h"

static int
run_job (const char *name, char **arguments)
{
  static const StkHostJob *const jobs[] = { &stk_command_check_job, &stk_document_path_job,
                                            &stk_editor_job, &stk_process_list_job };

  for (guint i = 0; i < G_N_ELEMENTS (jobs); i++)
    if (g_str_equal (jobs[i]->name, name) && jobs[i]->n_arguments == g_strv_length (arguments))
      {
        g_autofree char *result = jobs[i]->run ((const char *const *) arguments);

        return fputs (result, stdout) == EOF;
      }
  return 2;
}

int
main (int argc, char **argv)
{
  g_autoptr (GApplication) application = NULL;
  g_autofree char *locales = NULL;

  locales = stk_installation_find_locales ();
  setlocale (LC_ALL, "");
  bindtextdomain (GETTEXT_PACKAGE, locales);
  bind_textdomain_codeset (GETTEXT_PACKAGE, "UTF-8");
  textdomain (GETTEXT_PACKAGE);

  if (argc >= 3 && g_str_equal (argv[1], STK_HOST_JOB_OPTION))
    return run_job (argv[2], argv + 3);

  application = stk_application_new ();
  return g_application_run (application, argc, argv);
}
