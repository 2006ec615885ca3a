/* A library whose constructor runs before the agent's. */
#include "scenes.h"

#include <dlfcn.h>
#include <string.h>

static char *block;

__attribute__ ((constructor, noipa)) static void
allocate_early (void)
{
  static const char zeros[300];

  /* The loader allocates for the message, so the agent starts from within dlsym(). */
  CHECK (dlsym (RTLD_DEFAULT, "no_such_symbol") == NULL);
  CHECK (strstr (dlerror (), "no_such_symbol") != NULL);
  block = keep (calloc (100, 3));
  CHECK (memcmp (block, zeros, sizeof zeros) == 0);
  block[299] = 'x';
}

__attribute__ ((destructor, noipa)) static void
resize_late (void)
{
  block = keep (realloc (block, 100000));
  CHECK (block[299] == 'x');
  free (block);
}
