#include "cli/tests.h"
#include "formats/export.h"

static StkRun *last_run;

const char *
save_capture (StkBuilder *builder, const char *name)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GError) error = NULL;
  const char *path = stk_test_scratch (name);

  stk_export_to_path (stk_format_find ("stoker"),
                      &(StkExport){ profile, all, .full_command_lines = TRUE }, path, NULL, &error);
  g_assert_no_error (error);
  return path;
}

const StkRun *
run_stoker (int status, const char *const *argv)
{
  StkRun *run = stk_test_run (NULL, argv);

  stk_run_assert_status (run, status);
  g_clear_pointer (&last_run, stk_run_free);
  return last_run = run;
}

const char *
read_output (const char *const *argv)
{
  return run_stoker (0, argv)->out;
}

void
check_failure (int status, const char *message, const char *const *argv)
{
  const StkRun *run = run_stoker (status, argv);

  stk_assert_contains (run->err, message);
  g_assert_cmpstr (strchr (run->err, '\n'), ==, "\n");
  g_assert_cmpstr (run->out, ==, "");
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  g_unsetenv ("DISPLAY");
  g_unsetenv ("WAYLAND_DISPLAY");
  g_setenv ("COLUMNS", "80", TRUE);
  /* "stoker locks -d" must find only what these tests start. */
  g_setenv ("XDG_RUNTIME_DIR", stk_test_scratch ("."), TRUE);

  add_command_tests ();
  add_demo_tests ();
  add_disassemble_tests ();
  add_finding_tests ();
  add_lockstat_tests ();
  add_report_tests ();
  add_shortage_tests ();
  status = g_test_run ();
  g_clear_pointer (&last_run, stk_run_free);
  return status;
}
