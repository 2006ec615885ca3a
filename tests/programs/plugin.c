/* A plug-in for code-scenes.c, whose function allocates once and then works. */
#include "measure.h"

void FUNCTION (int64_t duration_ns);

void
FUNCTION (int64_t duration_ns)
{
  void *volatile block = malloc (9);

  if (duration_ns > 0)
    WORK (duration_ns);
  free (block);
}
