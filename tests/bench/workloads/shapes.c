/* Programs of different shapes, each with the function fault(), which does nothing if a second
 * argument is given. gain.py measures what that gains.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__ ((noipa))
#define THREAD(name) static void *name (void *data)

static int is_fixed;
static volatile int is_done;
static volatile unsigned long sink;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t items, room;

/* Sleeps for @us microseconds or, if that is negative, computes for about as long. */
static KEPT void
work (long us)
{
  unsigned long hash = 1;

  if (us > 0)
    usleep (us);
  for (long i = 0; i < -us * 600; i++)
    hash = hash * 31 + (hash >> 9);
  sink = hash;
}

static KEPT void
fault (long us)
{
  if (!is_fixed)
    work (us);
  sink++;
}

static void
run_both (void *(*first) (void *), void *(*second) (void *) )
{
  pthread_t threads[2];

  pthread_create (&threads[0], NULL, first, NULL);
  pthread_create (&threads[1], NULL, second, NULL);
  pthread_join (threads[0], NULL);
  pthread_join (threads[1], NULL);
}

THREAD (long_job)
{
  work (200000);
  fault (800000);
  return data;
}
THREAD (short_job)
{
  work (600000);
  return data;
}
THREAD (longest_job)
{
  work (1200000);
  return data;
}
THREAD (long_sum)
{
  work (-100000);
  fault (-400000);
  return data;
}
THREAD (short_sum)
{
  work (-250000);
  return data;
}
THREAD (producer)
{
  for (int i = 0; i < 40; i++)
    {
      work (15000);
      sem_wait (&room);
      sem_post (&items);
    }
  return data;
}
THREAD (consumer)
{
  for (int i = 0; i < 40; i++)
    {
      sem_wait (&items);
      sem_post (&room);
      work (5000);
      fault (20000);
    }
  return data;
}
THREAD (holder)
{
  for (int i = 0; i < 20; i++)
    {
      work (10000);
      pthread_mutex_lock (&mutex);
      fault (25000);
      pthread_mutex_unlock (&mutex);
    }
  return data;
}
THREAD (slow_step)
{
  for (int i = 0; i < 20; i++)
    {
      work (10000);
      fault (40000);
      pthread_barrier_wait (&barrier);
    }
  return data;
}
THREAD (quick_step)
{
  for (int i = 0; i < 20; i++)
    {
      work (30000);
      pthread_barrier_wait (&barrier);
    }
  return data;
}
THREAD (scrubber)
{
  while (!is_done)
    work (-100);
  return data;
}
THREAD (pool_worker)
{
  while (sem_trywait (&items) == 0)
    {
      work (10000);
      fault (15000);
    }
  return data;
}
THREAD (reader)
{
  for (int i = 0; i < 100; i++)
    {
      pthread_rwlock_rdlock (&rwlock);
      work (1000);
      pthread_rwlock_unlock (&rwlock);
      work (3000);
    }
  is_done = 1;
  return data;
}
THREAD (writer)
{
  for (int i = 0; i < 10 && !is_done; i++)
    {
      work (30000);
      pthread_rwlock_wrlock (&rwlock);
      fault (50000);
      pthread_rwlock_unlock (&rwlock);
    }
  return data;
}

static void
serial (void)
{
  work (400000);
  fault (600000);
}
static void
fork_join (void)
{
  run_both (long_job, short_job);
  work (100000);
}
static void
off_path (void)
{
  run_both (long_job, longest_job);
}
static void
two_sums (void)
{
  run_both (long_sum, short_sum);
}
static void
pipeline (void)
{
  sem_init (&room, 0, 2);
  sem_init (&items, 0, 0);
  run_both (producer, consumer);
}
static void
convoy (void)
{
  run_both (holder, holder);
}
static void
lockstep (void)
{
  pthread_barrier_init (&barrier, NULL, 2);
  run_both (slow_step, quick_step);
}

static void
background (void)
{
  pthread_t thread;

  pthread_create (&thread, NULL, scrubber, NULL);
  fault (700000);
  work (300000);
  is_done = 1;
  pthread_join (thread, NULL);
}

static void
children (void)
{
  for (int i = 0; i < 2; i++)
    if (fork () == 0)
      {
        (i == 0 ? long_job : short_job) (NULL);
        _exit (0);
      }
  while (wait (NULL) > 0)
    sink++;
}

static void
server (void)
{
  int ends[2];
  char byte = 0;

  socketpair (AF_UNIX, SOCK_STREAM, 0, ends);
  if (fork () == 0)
    {
      close (ends[0]);
      do
        fault (20000);
      while (write (ends[1], &byte, 1) == 1 && read (ends[1], &byte, 1) == 1);
      _exit (0);
    }
  for (int i = 0; i < 30 && read (ends[0], &byte, 1) == 1; i++)
    {
      work (10000);
      sink = write (ends[0], &byte, 1);
    }
  close (ends[0]);
  wait (NULL);
}

static void
pool (void)
{
  sem_init (&items, 0, 80);
  run_both (pool_worker, pool_worker);
}

static void
readers (void)
{
  run_both (reader, writer);
}

static void
amdahl (void)
{
  fault (-400000);
  run_both (short_job, short_job);
}

/* As in a shell: the first of two processes feeds the second, which is quicker. */
static void
filter (void)
{
  int ends[2];
  char byte = 0;

  sink = pipe (ends);
  if (fork () == 0)
    {
      close (ends[1]);
      while (read (ends[0], &byte, 1) == 1)
        work (12000);
      _exit (0);
    }
  for (int i = 0; i < 40; i++)
    {
      work (5000);
      fault (20000);
      sink = write (ends[1], &byte, 1);
    }
  close (ends[1]);
  wait (NULL);
}

/* The sender can't go on to its own work until a slow reader has taken nearly all. */
static void
upload (void)
{
  static char block[65536];
  int ends[2];

  socketpair (AF_UNIX, SOCK_STREAM, 0, ends);
  if (fork () == 0)
    {
      close (ends[1]);
      while (recv (ends[0], block, sizeof block, MSG_WAITALL) > 0)
        fault (-3000);
      _exit (0);
    }
  for (int i = 0; i < 200; i++)
    sink = write (ends[1], block, sizeof block);
  close (ends[1]);
  work (300000);
  wait (NULL);
}

int
main (int argc, char **argv)
{
#define SHAPE(name)                                                                                \
  {                                                                                                \
#name, name                                                                                    \
  }
  static const struct
  {
    const char *name;
    void (*run) (void);
  } shapes[] = { SHAPE (serial),   SHAPE (fork_join), SHAPE (off_path), SHAPE (two_sums),
                 SHAPE (pipeline), SHAPE (convoy),    SHAPE (lockstep), SHAPE (background),
                 SHAPE (children), SHAPE (server),    SHAPE (pool),     SHAPE (readers),
                 SHAPE (amdahl),   SHAPE (filter),    SHAPE (upload) };

  is_fixed = argc > 2;
  for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
    if (strcmp (argv[1], shapes[i].name) == 0)
      {
        shapes[i].run ();
        return 0;
      }
  return 2;
}
