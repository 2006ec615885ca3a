/* Programs for --keep and --push: server-scenes stall | work SECONDS | stacks */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__ ((noinline))
#define TREE_DEPTH 15

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;
static void *volatile block;
static double end_s;

static double
now (void)
{
  struct timespec time;

  clock_gettime (CLOCK_MONOTONIC, &time);
  return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

NOINLINE static void
kept_block (void)
{
  kept = malloc (3000000);
}

NOINLINE static void
freed_block (void)
{
  block = malloc (5000000);
  free (block);
}

NOINLINE static void *
stuck_on_lock (void *unused)
{
  pthread_mutex_lock (&lock);
  return NULL;
}

static void
stall (void)
{
  pthread_t thread;

  pthread_mutex_lock (&lock);
  pthread_create (&thread, NULL, stuck_on_lock, NULL);
  printf ("%d\n", getpid ());
  fflush (stdout);
  sleep (100);
}

static void *
serve (void *unused)
{
  while (now () < end_s)
    {
      pthread_mutex_lock (&lock);
      block = malloc (1000);
      for (double until_s = now () + 0.0002; now () < until_s;)
        continue;
      usleep (3000);
      free (block);
      pthread_mutex_unlock (&lock);
      usleep (1000);
    }
  return NULL;
}

static void
work (double seconds)
{
  pthread_t thread;

  end_s = now () + seconds;
  pthread_create (&thread, NULL, serve, NULL);
  serve (NULL);
  pthread_join (thread, NULL);
}

/* Its two calls make each leaf's stack another. */
NOINLINE static void
branch (int depth)
{
  if (depth == 0)
    {
      block = malloc (16);
      free (block);
      return;
    }
  branch (depth - 1);
  branch (depth - 1);
}

int
main (int argc, char **argv)
{
  kept_block ();
  freed_block ();
  if (argc == 2 && strcmp (argv[1], "stall") == 0)
    stall ();
  else if (argc == 3 && strcmp (argv[1], "work") == 0)
    work (strtod (argv[2], NULL));
  else if (argc == 2 && strcmp (argv[1], "stacks") == 0)
    branch (TREE_DEPTH);
  else
    return 2;
  return 0;
}
