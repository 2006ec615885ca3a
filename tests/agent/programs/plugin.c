/* Built twice, with another NAME and SIZE, so that both have the same layout. */
#include "scenes.h"

void work (void);

SITE void
NAME (void)
{
  keep (malloc (SIZE));
}

void
work (void)
{
  NAME ();
  keep (NULL);
}
