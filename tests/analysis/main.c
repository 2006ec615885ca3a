#include "analysis/tests.h"

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_condense_tests ();
  add_culprit_tests ();
  add_diff_tests ();
  add_finding_tests ();
  add_heap_tests ();
  add_identity_tests ();
  add_lock_tests ();
  add_property_tests ();
  add_text_tests ();
  add_timeline_tests ();
  add_tree_tests ();
  add_wait_tests ();
  return g_test_run ();
}
