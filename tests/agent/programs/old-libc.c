/* Keeps to what glibc 2.17 has. It uses a thread, a plug-in and fork, and runs itself once more. */
#include "scenes.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

SITE void *
allocate_in_thread (void *data)
{
  return keep (malloc (123));
}

int
main (int argc, char **argv)
{
  void *plugin = dlopen (argv[1], RTLD_NOW);
  pthread_t thread;
  void *block;
  int status;

  CHECK (plugin != NULL && dlerror () == NULL);
  ((void (*) (void)) dlsym (plugin, "work")) ();
  CHECK (dlclose (plugin) == 0);
  CHECK (pthread_create (&thread, NULL, allocate_in_thread, NULL) == 0);
  CHECK (pthread_join (thread, &block) == 0);
  free (block);
  if (argc > 2)
    return 0;

  if (fork () == 0)
    _exit (execl (argv[0], argv[0], argv[1], "again", NULL));
  CHECK (wait (&status) > 0 && status == 0);
  puts (gnu_get_libc_version ());
  return 0;
}
