/* A program that is built in each of the ways that keep the agent out. */
#include "scenes.h"

#include <time.h>

SITE void
compute (void)
{
  while (clock () < CLOCKS_PER_SEC / 20)
    for (volatile int i = 0; i < 100000; i++)
      continue;
}

int
main (void)
{
  free (keep (malloc (10)));
  compute ();
  puts ("computed");
  return 0;
}
