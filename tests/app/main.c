#include "config.h"

#include "app/harness.h"
#include "app/suites.h"

const char *__lsan_default_suppressions (void);

/* What these libraries keep for good they hide from the leak checker. */
const char *
__lsan_default_suppressions (void)
{
  return "leak:libfontconfig\n";
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  harness_start ();

  add_model_tests ();
  add_page_tests ();
  add_input_tests ();
  add_shape_tests ();
  add_file_tests ();
  add_recording_tests ();

  status = g_test_run ();
  harness_stop ();
  return status;
}
