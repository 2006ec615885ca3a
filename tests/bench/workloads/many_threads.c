/* many_threads: many mostly sleeping threads beside one busy thread.
 *
 * usage: many_threads [scale] [sleepers]
 *
 * Each sleeper wakes ten times a second and makes one small allocation. The
 * main thread does a fixed amount of work. Sleeps cut short by a signal are
 * counted as "interrupted"; an undisturbed run has none.
 */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum
{
  BATCHES_PER_SCALE = 50000,
  BATCH_ROUNDS = 10000,
  NAP_NS = 100 * 1000 * 1000,
  SLEEPER_STACK_BYTES = 256 * 1024
};

static atomic_bool finished;
static atomic_long wakeups, interrupted;

__attribute__ ((noipa)) static uint64_t
busy_batch (uint64_t x)
{
  for (int i = 0; i < BATCH_ROUNDS; i++)
    {
      x ^= x << 13;
      x ^= x >> 7;
      x ^= x << 17;
    }
  return x;
}

static void *
sleeper (void *unused)
{
  const struct timespec nap = { 0, NAP_NS };
  while (!finished)
    {
      if (nanosleep (&nap, NULL) != 0 && errno == EINTR)
        interrupted++;
      void *volatile scratch = malloc (64);
      free (scratch);
      wakeups++;
    }
  return unused;
}

int
main (int argc, char **argv)
{
  double scale = argc > 1 ? atof (argv[1]) : 1;
  int sleepers = argc > 2 ? atoi (argv[2]) : 1000;
  if (scale <= 0 || sleepers < 1)
    {
      fprintf (stderr, "usage: many_threads [scale] [sleepers]\n");
      return 2;
    }
  pthread_t *ids = calloc ((size_t) sleepers, sizeof *ids);
  if (!ids)
    return 1;

  pthread_attr_t attr;
  pthread_attr_init (&attr);
  pthread_attr_setstacksize (&attr, SLEEPER_STACK_BYTES);
  for (int t = 0; t < sleepers; t++)
    {
      if (pthread_create (&ids[t], &attr, sleeper, NULL) != 0)
        {
          fprintf (stderr, "many_threads: cannot start thread %d\n", t);
          return 1;
        }
    }
  pthread_attr_destroy (&attr);

  long batches = (long) (scale * BATCHES_PER_SCALE);
  uint64_t x = 1;
  for (long i = 0; i < batches; i++)
    x = busy_batch (x);

  finished = 1;
  for (int t = 0; t < sleepers; t++)
    pthread_join (ids[t], NULL);
  free (ids);
  printf ("batches=%ld sleepers=%d wakeups=%ld interrupted=%ld\n", batches, sleepers,
          (long) wakeups, (long) interrupted);
  return 0;
}
