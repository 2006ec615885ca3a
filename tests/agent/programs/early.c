/* A library whose constructor runs before the agent's. */
#include "scenes.h"

#include <dlfcn.h>
#include <libintl.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

static char *block;

/* Each of these allocates while it holds locks or half-made state, and the agent starts in that. */
static void
start_agent_from_libc (const char *call)
{
  if (strcmp (call, "bindtextdomain") == 0)
    bindtextdomain ("first", "/first");
  else if (strcmp (call, "setlocale") == 0)
    setlocale (LC_ALL, "C.UTF-8");
  else if (strcmp (call, "setenv") == 0)
    setenv ("FIRST", "1", 1);
  else if (strcmp (call, "dlopen") == 0)
    dlopen ("libm.so.6", RTLD_NOW);
  else if (strcmp (call, "pthread_atfork") == 0)
    for (int i = 0; i < 100; i++)
      pthread_atfork (NULL, NULL, NULL);
  else
    CHECK (dlsym (RTLD_DEFAULT, "no_such_symbol") == NULL
           && strstr (dlerror (), "no_such_symbol") != NULL);

  CHECK (dlerror () == NULL);
  CHECK (bindtextdomain ("second", "/second") != NULL && setlocale (LC_ALL, "C") != NULL);
}

__attribute__ ((constructor, noipa)) static void
allocate_early (void)
{
  static const char zeros[300];

  start_agent_from_libc (getenv ("FIRST_CALL"));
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
