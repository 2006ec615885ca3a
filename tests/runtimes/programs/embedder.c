/* Usage: embedder LIBPYTHON STATEMENTS SECONDS
 * Loads Python late, runs it, shuts it down, and lives on for a while.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static __attribute__ ((noipa)) int
run_script (void *library, const char *statements)
{
  int (*run) (const char *, void *) = dlsym (library, "PyRun_SimpleStringFlags");

  return run (statements, NULL) != 0;
}

int
main (int argc, char **argv)
{
  void *library = argc == 4 ? dlopen (argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
  int status;

  if (library == NULL)
    {
      fprintf (stderr, "%s\n", dlerror ());
      return 2;
    }

  ((void (*) (void)) dlsym (library, "Py_Initialize")) ();
  status = run_script (library, argv[2]);
  ((void (*) (void)) dlsym (library, "Py_Finalize")) ();
  usleep (strtod (argv[3], NULL) * 1e6);
  return status;
}
