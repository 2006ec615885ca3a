#include "recording.h"

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_ledger_tests ();
  add_reader_tests ();
  add_command_tests ();
  add_cpu_tests ();
  add_task_tests ();
  add_wall_tests ();
  return g_test_run ();
}
