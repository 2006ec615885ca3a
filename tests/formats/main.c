#include "formats/profiles.h"

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_corpus_tests ();
  return g_test_run ();
}
