#include "formats/profiles.h"

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_input_tests ();
  add_fixture_tests ();
  add_limit_tests ();
  add_text_tests ();
  add_call_graph_tests ();
  add_misread_tests ();
  add_namesake_tests ();
  add_json_tests ();
  add_pprof_tests ();
  add_export_tests ();
  add_corpus_tests ();
  add_peer_tests ();
  return g_test_run ();
}
