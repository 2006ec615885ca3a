/* Scenes that set limits which the agent has to fit, or in which it loses sight of frees. */
#include "filter.h"
#include "scenes.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((rlim_t) 1 << 20)
/* Eight large blocks fit, with some MiB to spare either way. */
#define LIMIT (70 * MIB)
#define LARGE_SIZE (8 * MIB)
#define MAX_THREADS 20
#ifdef __x86_64__
#define STACK_SIZE 32768
#else
#define STACK_SIZE 131072 /* the least that glibc takes */
#endif
#define N_CACHED 100

void __libc_free (void *block);

static pthread_barrier_t barrier;
/* Their stacks have to fit within the limits. */
static int n_threads = MAX_THREADS * 32768 / STACK_SIZE;
static void *cache[N_CACHED];

SITE void
allocate_within_limit (void)
{
  free (keep (malloc (10)));
}

static void *
wait_for_others (void *unused)
{
  pthread_barrier_wait (&barrier);
  pthread_barrier_wait (&barrier);
  return NULL;
}

static void
run_beside_threads (void (*function) (void))
{
  pthread_t threads[MAX_THREADS];
  pthread_attr_t attributes;

  pthread_attr_init (&attributes);
  CHECK (pthread_attr_setstacksize (&attributes, STACK_SIZE) == 0);
  pthread_barrier_init (&barrier, NULL, n_threads + 1);
  for (int i = 0; i < n_threads; i++)
    CHECK (pthread_create (&threads[i], &attributes, wait_for_others, NULL) == 0);
  pthread_barrier_wait (&barrier);
  function ();
  pthread_barrier_wait (&barrier);
  for (int i = 0; i < n_threads; i++)
    pthread_join (threads[i], NULL);
}

static void
fill_memory (void)
{
  int count = 0;

  while (mmap (NULL, LARGE_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
    CHECK (++count <= 8);
  CHECK (count == 8);
  allocate_within_limit ();
}

static void
play_limited (char **arguments)
{
  int resource = strcmp (arguments[0], "data") == 0 ? RLIMIT_DATA : RLIMIT_AS;
  struct rlimit limit;

  CHECK (getrlimit (resource, &limit) == 0 && limit.rlim_cur == LIMIT && limit.rlim_max == LIMIT);
  CHECK (setrlimit (resource, &(struct rlimit){ LIMIT, LIMIT + 1 }) == -1 && errno == EPERM);
  CHECK (setrlimit (resource, &(struct rlimit){ LIMIT + 1, LIMIT }) == -1 && errno == EINVAL);
  run_beside_threads (fill_memory);
}

/* It holds here, and in a new program. */
static void
limit_memory (int resource, char *name)
{
  int status;

  CHECK (setrlimit (resource, &(struct rlimit){ LIMIT, LIMIT }) == 0);
  if (fork () == 0)
    execl (program_path, program_path, "limited", name, NULL);
  CHECK (wait (&status) > 0 && status == 0);
  play_limited (&name);
}

static void
play_address_limit (char **unused)
{
  limit_memory (RLIMIT_AS, (char[]){ "address" });
}

static void
play_data_limit (char **unused)
{
  limit_memory (RLIMIT_DATA, (char[]){ "data" });
}

static long
read_status_kib (const char *name)
{
  FILE *file = fopen ("/proc/self/status", "r");
  char line[200];
  long kib = -1;

  while (fgets (line, sizeof line, file) != NULL)
    if (strncmp (line, name, strlen (name)) == 0)
      kib = strtol (line + strlen (name), NULL, 10);
  fclose (file);
  return kib;
}

static void
check_locked_size (void)
{
  allocate_within_limit ();
  CHECK (read_status_kib ("VmLck:") > 1024 && read_status_kib ("VmLck:") < 5120);
}

static void
play_lock_memory (char **unused)
{
  CHECK (mlockall (MCL_CURRENT | 64) == -1 && errno == EINVAL);
  CHECK (mlockall (MCL_CURRENT | MCL_ONFAULT) == 0);
  check_locked_size ();
  CHECK (mlockall (MCL_CURRENT | MCL_FUTURE) == 0);
  run_beside_threads (check_locked_size);

  CHECK (munlockall () == 0 && keep (malloc (LARGE_SIZE)) != NULL);
  CHECK (mlockall (MCL_CURRENT) == -1 && errno == ENOMEM);
}

SITE void
fill_cache (void)
{
  for (int i = 0; i < N_CACHED; i++)
    cache[i] = malloc (1000);
}

static void
empty_cache (void (*release) (void *))
{
  for (int i = 0; i < N_CACHED; i++)
    release (cache[i]);
}

static void
play_no_clock (char **unused)
{
  fill_cache ();
  CHECK (prctl (PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  run_beside_threads (allocate_within_limit);
  empty_cache (free);
}

/* As Python's ctypes does. */
static void *
ask_libc (const char *name)
{
  return dlsym (dlopen ("libc.so.6", RTLD_NOW), name);
}

static void
play_filter_by_handle (char **unused)
{
  int (*libcs_prctl) (int, ...) = ask_libc ("prctl");

  fill_cache ();
  CHECK (libcs_prctl (PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
  CHECK (libcs_prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &deadly_filter) == 0);
  run_beside_threads (allocate_within_limit);
  empty_cache (free);
}

static void
play_bare_plugin (char **arguments)
{
  void *plugin;

  fill_cache ();
  CHECK ((plugin = dlopen (arguments[0], RTLD_NOW)) != NULL);
  ((void (*) (void)) dlsym (plugin, "run")) ();
  empty_cache (free);
}

static void
play_free_by_handle (char **unused)
{
  fill_cache ();
  empty_cache (ask_libc ("free"));
}

static void
play_free_by_alias (char **unused)
{
  fill_cache ();
  empty_cache (__libc_free);
}

/* The recorder is this process's parent. The rings hold about a million blocks. */
static void
play_stop_recorder (char **unused)
{
  fill_cache ();
  kill (getppid (), SIGSTOP);
  for (int i = 0; i < 1500000; i++)
    free (keep (malloc (1)));
  empty_cache (free);
  kill (getppid (), SIGCONT);
}

static void
play_some_threads (char **unused)
{
  n_threads = MAX_THREADS;
  run_beside_threads (allocate_within_limit);
}

const Scene limit_scenes[] = {
  { "address-limit", play_address_limit },
  { "bare-plugin", play_bare_plugin },
  { "data-limit", play_data_limit },
  { "filter-by-handle", play_filter_by_handle },
  { "free-by-alias", play_free_by_alias },
  { "free-by-handle", play_free_by_handle },
  { "limited", play_limited },
  { "lock-memory", play_lock_memory },
  { "no-clock", play_no_clock },
  { "some-threads", play_some_threads },
  { "stop-recorder", play_stop_recorder },
  { NULL },
};
