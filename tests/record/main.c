#include "recording.h"

static const struct
{
  const char *name;
  void (*add_tests) (void);
} parts[] = {
  { "ledger", add_ledger_tests },   { "reader", add_reader_tests },
  { "code", add_code_tests },       { "command", add_command_tests },
  { "cpu", add_cpu_tests },         { "tasks", add_task_tests },
  { "wall", add_wall_tests },       { "faults", add_fault_tests },
  { "privacy", add_privacy_tests }, { "budget", add_budget_tests },
  { "go", add_go_tests },
};

/* Runs the part that is named, or all. */
int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    if (argc < 2 || g_str_equal (argv[1], parts[i].name))
      parts[i].add_tests ();
  return g_test_run ();
}
