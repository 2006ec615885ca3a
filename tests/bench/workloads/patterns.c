/* patterns: what real programs do that is dear to record.
 *
 * usage: patterns KIND COUNT [PLUG-IN]
 *
 * It does COUNT of a kind, as the table at the end lists them, and prints how many it did.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__ ((noipa))

enum
{
  ROUNDS_PER_REQUEST = 330000, /* about 0.6 ms */
  ROUNDS_PER_ITEM = 2000,
  QUEUE_THREADS = 32,
  QUEUE_CAPACITY = 64,
  DEPTH = 10000,
  ROUNDS_PER_LEVEL = 200,
};

static long count;
static const char *plugin;
static volatile uint64_t sink;

static void
require (int condition, const char *what)
{
  if (condition)
    return;
  perror (what);
  exit (1);
}

SEPARATE static void
compute (long n_rounds)
{
  uint64_t x = 88172645463325252U;

  for (long i = 0; i < n_rounds; i++)
    {
      x ^= x << 13;
      x ^= x >> 7;
      x ^= x << 17;
    }
  if (x == 0)
    sink = x;
}

SEPARATE static void
allocate_briefly (size_t size)
{
  void *volatile block = malloc (size);

  free (block);
}

static pthread_t
start_thread (void *(*function) (void *), long argument)
{
  pthread_t thread;

  require (pthread_create (&thread, NULL, function, (void *) argument) == 0, "pthread_create");
  return thread;
}

static void
spawn_programs (void)
{
  for (long i = 0; i < count; i++)
    {
      pid_t child;

      require (posix_spawn (&child, "/bin/true", NULL, NULL, (char *[]){ (char[]){ "true" }, NULL },
                            environ)
                   == 0,
               "/bin/true");
      waitpid (child, NULL, 0);
    }
}

SEPARATE static void *
handle_request (void *n_rounds)
{
  compute ((long) n_rounds);
  allocate_briefly (100);
  return NULL;
}

static void
serve_requests (void)
{
  for (long i = 0; i < count; i++)
    pthread_join (start_thread (handle_request, ROUNDS_PER_REQUEST), NULL);
}

static void
make_threads (void)
{
  for (long i = 0; i < count; i++)
    pthread_join (start_thread (handle_request, 0), NULL);
}

static cpu_set_t allowed_cpus;

/* Threads that take turns do so far faster on one CPU than on two, so luck must not choose. This
 * takes the @n-th of the CPUs that the process started with, or its last.
 */
static void
stay_on_cpu (long n)
{
  cpu_set_t chosen = { 0 };

  for (int cpu = 0; cpu < CPU_SETSIZE && n >= 0; cpu++)
    if (CPU_ISSET (cpu, &allowed_cpus))
      {
        CPU_ZERO (&chosen);
        CPU_SET (cpu, &chosen);
        n--;
      }
  sched_setaffinity (0, sizeof chosen, &chosen);
}

static int there[2], back[2];

static void *
answer_pings (void *cpu)
{
  char byte;

  stay_on_cpu ((long) cpu);
  while (read (there[0], &byte, 1) == 1)
    require (write (back[1], &byte, 1) == 1, "write");
  return NULL;
}

static void
play_ping_pong (long partners_cpu)
{
  pthread_t partner;
  char byte = 0;

  require (pipe (there) == 0 && pipe (back) == 0, "pipe");
  partner = start_thread (answer_pings, partners_cpu);
  stay_on_cpu (0);
  for (long i = 0; i < count; i++)
    require (write (there[1], &byte, 1) == 1 && read (back[0], &byte, 1) == 1, "ping");
  close (there[1]);
  pthread_join (partner, NULL);
}

static void
play_ping_pong_on_one_cpu (void)
{
  play_ping_pong (0);
}

static void
play_ping_pong_on_two_cpus (void)
{
  play_ping_pong (1);
}

static struct
{
  pthread_mutex_t mutex;
  pthread_cond_t has_item, has_room;
  long length;
} queue = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void *
use_queue (void *is_producer)
{
  for (long i = 0; i < 2 * count / QUEUE_THREADS; i++)
    {
      pthread_mutex_lock (&queue.mutex);
      while (queue.length == (is_producer ? QUEUE_CAPACITY : 0))
        pthread_cond_wait (is_producer ? &queue.has_room : &queue.has_item, &queue.mutex);
      queue.length += is_producer ? 1 : -1;
      pthread_cond_signal (is_producer ? &queue.has_item : &queue.has_room);
      pthread_mutex_unlock (&queue.mutex);
      compute (ROUNDS_PER_ITEM);
    }
  return NULL;
}

static void
run_queue (void)
{
  pthread_t threads[QUEUE_THREADS];

  for (int i = 0; i < QUEUE_THREADS; i++)
    threads[i] = start_thread (use_queue, i % 2);
  for (int i = 0; i < QUEUE_THREADS; i++)
    pthread_join (threads[i], NULL);
}

SEPARATE static void
descend (int depth)
{
  void *volatile node = malloc (48);

  compute (ROUNDS_PER_LEVEL);
  if (depth > 1)
    descend (depth - 1);
  free (node);
}

static void
allocate_deep (void)
{
  for (long i = 0; i < count; i += DEPTH)
    descend (DEPTH);
}

static pthread_mutex_t *mutexes;
static sem_t go, ready;

static void *
wait_for_each_lock (void *unused)
{
  for (long i = 0; i < count; i++)
    {
      sem_wait (&go);
      sem_post (&ready);
      pthread_mutex_lock (&mutexes[i]);
      pthread_mutex_unlock (&mutexes[i]);
    }
  return NULL;
}

static void
contend_each_lock (void)
{
  pthread_t waiter;

  stay_on_cpu (0);
  require ((mutexes = calloc (count, sizeof *mutexes)) != NULL, "calloc");
  for (long i = 0; i < count; i++)
    pthread_mutex_init (&mutexes[i], NULL);
  waiter = start_thread (wait_for_each_lock, 0);
  for (long i = 0; i < count; i++)
    {
      pthread_mutex_lock (&mutexes[i]);
      sem_post (&go);
      sem_wait (&ready);
      /* glibc's mark for a mutex with a waiter. */
      while (*(volatile int *) &mutexes[i] != 2)
        sched_yield ();
      pthread_mutex_unlock (&mutexes[i]);
    }
  pthread_join (waiter, NULL);
}

/* The bits of @path choose the calls. */
SEPARATE static void
follow_path (unsigned long path)
{
  if (path <= 1)
    allocate_briefly (16);
  else if (path % 2 == 0)
    {
      follow_path (path / 2);
      sink++;
    }
  else
    {
      follow_path (path / 2);
      sink--;
    }
}

static void
visit_stacks (void)
{
  for (long i = 0; i < count; i++)
    follow_path (1UL << 24 | i);
}

/* Neighbours map the same page of the file, so that the kernel can't merge them. */
static void
map_code (void)
{
  int fd = open ("/proc/self/exe", O_RDONLY);

  for (long i = 0; i < count; i++)
    {
      require (mmap (NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED, "mmap");
      allocate_briefly (16);
    }
}

/* Each is a file of its own, and is unloaded after use. */
static void
load_plugins (void)
{
  int original = open (plugin != NULL ? plugin : "", O_RDONLY);

  require (original >= 0, "the plug-in");
  for (long i = 0; i < count; i++)
    {
      void *library, *(*function) (size_t);
      char path[64];
      int copy;

      snprintf (path, sizeof path, "./plugin-%ld.so", i);
      copy = open (path, O_WRONLY | O_CREAT | O_TRUNC, 0700);
      require (sendfile (copy, original, &(off_t){ 0 }, 1 << 30) > 0 && close (copy) == 0, path);
      require ((library = dlopen (path, RTLD_NOW)) != NULL, path);
      require ((function = dlsym (library, "plugin_allocate")) != NULL, "plugin_allocate");
      free (function (16));
      dlclose (library);
    }
}

static const struct
{
  const char *name;
  void (*run) (void);
} kinds[] = {
  { "processes", spawn_programs },
  { "requests", serve_requests },
  { "threads", make_threads },
  { "ping-pong", play_ping_pong_on_two_cpus },
  { "ping-pong-1-cpu", play_ping_pong_on_one_cpu },
  { "queue", run_queue },
  { "deep", allocate_deep },
  { "locks", contend_each_lock },
  { "stacks", visit_stacks },
  { "mappings", map_code },
  { "plugins", load_plugins },
};

int
main (int argc, char **argv)
{
  for (size_t i = 0; argc > 2 && i < sizeof kinds / sizeof *kinds; i++)
    if (strcmp (argv[1], kinds[i].name) == 0)
      {
        count = (long) strtod (argv[2], NULL) + 1;
        plugin = argv[3];
        sched_getaffinity (0, sizeof allowed_cpus, &allowed_cpus);
        kinds[i].run ();
        printf ("%s=%ld\n", argv[1], count);
        return 0;
      }
  fputs ("usage: patterns KIND COUNT [PLUG-IN]\n", stderr);
  return 2;
}
