#include "formats/native/native-test.h"

char *
describe_stack (const StkProfile *profile, StkStackId stack)
{
  GString *text = g_string_new (NULL);

  for (; stack != 0; stack = profile->stacks[stack].parent)
    for (StkLocationId id = profile->frames[profile->stacks[stack].frame].location; id != 0;
         id = profile->locations[id].inlined_into)
      {
        if (text->len > 0)
          g_string_prepend_c (text, ';');
        g_string_prepend (text,
                          stk_profile_get_function_name (profile, profile->locations[id].function));
      }
  return g_string_free (text, FALSE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_resolver_tests ();
  return g_test_run ();
}
