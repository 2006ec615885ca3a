/* Runs the target that STK_FUZZ_TARGET names. Without one, lists them with their input's size. */
#include <stdio.h>

#include "fuzz/targets.h"

int LLVMFuzzerInitialize (int *argc, char ***argv);
int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static const FuzzTarget *target;

int
LLVMFuzzerInitialize (int *argc, char ***argv)
{
  target = fuzz_find_target (g_getenv ("STK_FUZZ_TARGET"));
  if (target != NULL)
    return 0;

  for (target = fuzz_list_targets (); target->name != NULL; target++)
    printf ("%s %zu\n", target->name, target->max_size);
  exit (0);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  fuzz_run (target, data, size);
  return 0;
}
