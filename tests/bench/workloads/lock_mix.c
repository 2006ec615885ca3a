/* lock_mix: pthread mutex traffic, with or without contention.
 *
 * usage: lock_mix [scale] [uncontended|contended]
 *
 * uncontended: one thread locks and unlocks with an almost empty critical
 *              section. It is not the main thread, because glibc skips the
 *              atomic instructions while a process has only one thread.
 * contended:   four threads share one mutex and work inside and outside it.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  UNCONTENDED_LOCKS_PER_SCALE = 150000000,
  CONTENDED_LOCKS_PER_SCALE = 2000000,
  CONTENDED_THREADS = 4,
  WORK_ROUNDS = 100
};

static pthread_mutex_t counter_mutex = PTHREAD_MUTEX_INITIALIZER;
static long counter;
static long locks_per_thread;

__attribute__ ((noipa)) static uint64_t
work (uint64_t x)
{
  for (int i = 0; i < WORK_ROUNDS; i++)
    {
      x ^= x << 13;
      x ^= x >> 7;
      x ^= x << 17;
    }
  return x;
}

static void *
lock_alone (void *unused)
{
  for (long i = 0; i < locks_per_thread; i++)
    {
      pthread_mutex_lock (&counter_mutex);
      counter++;
      pthread_mutex_unlock (&counter_mutex);
    }
  return unused;
}

static void *
lock_in_crowd (void *unused)
{
  uint64_t x = 1;
  for (long i = 0; i < locks_per_thread; i++)
    {
      pthread_mutex_lock (&counter_mutex);
      x = work (x);
      counter++;
      pthread_mutex_unlock (&counter_mutex);
      x = work (x);
    }
  return unused;
}

int
main (int argc, char **argv)
{
  double scale = argc > 1 ? atof (argv[1]) : 1;
  const char *mode = argc > 2 ? argv[2] : "uncontended";
  int contended = strcmp (mode, "contended") == 0;
  if (scale <= 0 || (!contended && strcmp (mode, "uncontended") != 0))
    {
      fprintf (stderr, "usage: lock_mix [scale] [uncontended|contended]\n");
      return 2;
    }
  int threads = contended ? CONTENDED_THREADS : 1;
  double locks = contended ? CONTENDED_LOCKS_PER_SCALE : UNCONTENDED_LOCKS_PER_SCALE;
  locks_per_thread = (long) (scale * locks) / threads;

  pthread_t ids[CONTENDED_THREADS];
  for (int t = 0; t < threads; t++)
    {
      if (pthread_create (&ids[t], NULL, contended ? lock_in_crowd : lock_alone, NULL) != 0)
        {
          fprintf (stderr, "lock_mix: cannot start thread %d\n", t);
          return 1;
        }
    }
  for (int t = 0; t < threads; t++)
    pthread_join (ids[t], NULL);
  printf ("locks=%ld mode=%s\n", counter, mode);
  return counter == locks_per_thread * threads ? 0 : 1;
}
