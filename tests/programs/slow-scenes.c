/* Programs with one known fault each, behind the kind of helpers that real ones have, and beside
 * honest work. Usage: slow-scenes SCENE
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__ ((noinline, noclone))

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_done;
static volatile unsigned long sink;

static double
get_cpu_ms (void)
{
  struct timespec time;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &time);
  return (double) time.tv_sec * 1e3 + (double) time.tv_nsec / 1e6;
}

/* A macro, so that the time is its user's own. */
#define COMPUTE_MS(ms)                                                                             \
  do                                                                                               \
    {                                                                                              \
      for (double end = get_cpu_ms () + (ms); get_cpu_ms () < end;)                                \
        for (int i = 0; i < 20000; i++)                                                            \
          sink = sink * 31 + i;                                                                    \
    }                                                                                              \
  while (0)

static NOINLINE void
render (void)
{
  COMPUTE_MS (60);
}

static NOINLINE void
rest (int ms)
{
  usleep (ms * 1000);
}

/* A read for each byte. */

static NOINLINE void
read_settings (void)
{
  int fd = open ("/dev/zero", O_RDONLY);
  long n_calls = 0;
  char c;

  for (double end = get_cpu_ms () + 500; get_cpu_ms () < end;)
    for (int i = 0; i < 1000; i++)
      n_calls += read (fd, &c, 1);
  printf ("calls=%ld\n", n_calls);
}

/* A stat for each item. */

static NOINLINE void
find_headers (void)
{
  long n_calls = 0;
  struct stat status;

  for (double end = get_cpu_ms () + 500; get_cpu_ms () < end;)
    for (int i = 0; i < 1000; i++)
      n_calls += stat ("/usr/include/no-such-header.h", &status) < 0;
  printf ("calls=%ld\n", n_calls);
}

/* A round trip for each item. */

static NOINLINE void
exchange (int socket, int number)
{
  if (write (socket, &number, sizeof number) < 0 || read (socket, &number, sizeof number) < 0)
    exit (1);
}

static NOINLINE void
ask_store (int socket, int key)
{
  exchange (socket, key);
}

static NOINLINE void
load_items (int socket)
{
  for (int key = 0; key < 30; key++)
    ask_store (socket, key);
}

static NOINLINE void
show_orders (void)
{
  int ends[2], number;

  if (socketpair (AF_UNIX, SOCK_STREAM, 0, ends) < 0)
    exit (1);
  if (fork () == 0)
    {
      close (ends[0]);
      while (read (ends[1], &number, sizeof number) > 0 && usleep (1000) == 0
             && write (ends[1], &number, sizeof number) > 0)
        continue;
      _exit (0);
    }
  for (int order = 0; order < 10; order++)
    {
      ask_store (ends[0], order);
      load_items (ends[0]);
    }
  close (ends[0]);
  wait (NULL);
}

/* A back-off, beside a busy thread that delays nothing. */

static void *
scrub (void *unused)
{
  for (; !is_done; rest (1))
    COMPUTE_MS (5);
  return NULL;
}

static NOINLINE void
acquire_lease (void)
{
  for (int attempt = 0; attempt < 6; attempt++)
    rest (60);
}

static void
start_up (void)
{
  pthread_t scrubber;

  pthread_create (&scrubber, NULL, scrub, NULL);
  acquire_lease ();
  render ();
  is_done = 1;
  pthread_join (scrubber, NULL);
}

/* A sleep under a lock. */

static NOINLINE void
fetch_remote (void)
{
  usleep (5000);
}

static NOINLINE void
fill_cache (void)
{
  pthread_mutex_lock (&cache_lock);
  fetch_remote ();
  pthread_mutex_unlock (&cache_lock);
}

static void *
handle_requests (void *unused)
{
  for (int request = 0; request < 20; request++)
    {
      fill_cache ();
      COMPUTE_MS (0.5);
    }
  return NULL;
}

static void
serve (void)
{
  pthread_t threads[4];

  for (int i = 0; i < 4; i++)
    pthread_create (&threads[i], NULL, handle_requests, NULL);
  for (int i = 0; i < 4; i++)
    pthread_join (threads[i], NULL);
}

/* No fault. */

static NOINLINE void
solve (void)
{
  COMPUTE_MS (250);
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *name;
    void (*run) (void);
  } scenes[] = {
    { "reads", read_settings }, { "lookups", find_headers }, { "round-trips", show_orders },
    { "back-off", start_up },   { "convoy", serve },         { "healthy", solve },
  };

  for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
    if (strcmp (argv[1], scenes[i].name) == 0)
      {
        scenes[i].run ();
        render ();
        return 0;
      }
  return 2;
}
