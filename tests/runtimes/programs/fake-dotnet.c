/* Loads the runtime that its argument names, as .NET's host does. */
#include <dlfcn.h>
#include <stddef.h>

int
main (int argc, char **argv)
{
  void *runtime = argc > 1 ? dlopen (argv[1], RTLD_LAZY) : NULL;

  if (runtime == NULL)
    return 1;
  ((void (*) (void)) dlsym (runtime, "coreclr_initialize")) ();
  return 0;
}
