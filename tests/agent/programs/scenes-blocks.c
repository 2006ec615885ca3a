/* Scenes of one thread. */
#include "scenes.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB ((size_t) 1 << 20)

static volatile size_t impossible_size = SIZE_MAX / 2;
static volatile size_t no_size;

SITE void
make_temporaries (long count)
{
  for (long i = 0; i < count; i++)
    free (keep (malloc (24)));
}

SITE void
make_overlapping (void)
{
  for (int i = 0; i < 100; i++)
    {
      void *first = keep (calloc (10, 10));
      void *second = keep (malloc (no_size));

      free (first);
      free (second);
    }
}

SITE void
leak_blocks (void)
{
  for (int i = 0; i < 10; i++)
    keep (malloc (1000));
}

SITE void
hold_first (void)
{
  free (keep (malloc (MIB)));
  keep (NULL);
}

SITE void
hold_second (void)
{
  free (keep (malloc (MIB)));
  keep (NULL);
}

static void
play_known (char **arguments)
{
  make_temporaries (1000);
  make_overlapping ();
  hold_first ();
  hold_second ();
  leak_blocks ();
}

static void
play_churn (char **arguments)
{
  puts ("started");
  fflush (stdout);
  if (arguments[1] != NULL)
    while (access (arguments[1], F_OK) != 0)
      usleep (1000);
  make_temporaries (strtol (arguments[0], NULL, 10));
  leak_blocks ();
  puts ("finished");
}

SITE void *
fail_to_grow (void)
{
  char *block = keep (malloc (77));

  errno = 0;
  CHECK (keep (realloc (keep (block), impossible_size)) == NULL && errno == ENOMEM);
  CHECK (keep (reallocarray (keep (block), impossible_size, 4)) == NULL && errno == ENOMEM);
  CHECK (keep (malloc (impossible_size)) == NULL && keep (calloc (impossible_size, 4)) == NULL);
  return block;
}

SITE void
resize (void)
{
  char *block = keep (realloc (keep (NULL), 10));
  uintptr_t first_address = (uintptr_t) block;

  memcpy (block, "content", sizeof "content");
  block = keep (realloc (block, 20));
  CHECK ((uintptr_t) block == first_address);
  block = keep (realloc (block, 4 * MIB));
  CHECK ((uintptr_t) block != first_address && strcmp (block, "content") == 0);
  CHECK (keep (realloc (block, no_size)) == NULL);
}

static void
play_realloc (char **arguments)
{
  free (fail_to_grow ());
  fail_to_grow ();
  resize ();
}

static void
check_and_free (void *block, size_t alignment)
{
  CHECK (block != NULL && (uintptr_t) keep (block) % alignment == 0);
  CHECK (malloc_usable_size (block) >= 128);
  errno = EDOM;
  free (block);
  keep (NULL);
  CHECK (errno == EDOM);
}

SITE void
use_variants (void)
{
  void *block = &block;

  CHECK (posix_memalign (&block, 3, 128) == EINVAL && block == &block);
  CHECK (posix_memalign (&block, 256, 128) == 0);
  check_and_free (block, 256);
  check_and_free (aligned_alloc (128, 128), 128);
  check_and_free (memalign (512, 128), 512);
  check_and_free (valloc (128), 4096);
  check_and_free (reallocarray (keep (NULL), 8, 16), 16);
  check_and_free (calloc (8, 16), 16);
  check_and_free (realloc (keep (malloc (1)), 128), 16);
}

static void
play_variants (char **arguments)
{
  for (long i = strtol (arguments[0], NULL, 10); i > 0; i--)
    use_variants ();
}

SITE void
use_jemalloc (void)
{
  void *(*mallocx) (size_t, int) = dlsym (RTLD_DEFAULT, "mallocx");
  void *(*rallocx) (void *, size_t, int) = dlsym (RTLD_DEFAULT, "rallocx");
  size_t (*xallocx) (void *, size_t, size_t, int) = dlsym (RTLD_DEFAULT, "xallocx");
  void (*sdallocx) (void *, size_t, int) = dlsym (RTLD_DEFAULT, "sdallocx");
  void *block;

  free (mallocx (100, 0));
  sdallocx (keep (malloc (100)), 100, 0);
  block = rallocx (keep (malloc (3000)), MIB, 0);
  CHECK (xallocx (block, MIB - 1, 0, 0) >= MIB - 1);
  free (block);
  keep (mallocx (77, 0));
}

static void
play_jemalloc (char **arguments)
{
  use_jemalloc ();
}

SITE void *
allocate_tiny (void)
{
  return keep (malloc (16));
}

SITE void *
allocate_huge (void)
{
  return keep (malloc (MIB / 4));
}

SITE void *
allocate_in_step (size_t size)
{
  return keep (malloc (size));
}

SITE void *
allocate_between_steps (size_t size)
{
  return keep (malloc (size));
}

/* With an interval of 4096 bytes each site gets 8,000 samples or more: an error of about 1 %. */
static void
play_biased (char **arguments)
{
  feclearexcept (FE_ALL_EXCEPT);
  for (int i = 0; i < 2000000; i++)
    {
      free (allocate_tiny ());
      if (i % 200 == 0)
        free (allocate_huge ());
    }
  for (int i = 0; i < 40000; i++)
    {
      free (allocate_in_step (1024));
      free (allocate_between_steps (3072));
    }
  CHECK (fetestexcept (FE_ALL_EXCEPT) == 0);
}

static void *late_block;

SITE void
allocate_for_late_free (void)
{
  late_block = keep (malloc (500));
}

__attribute__ ((destructor (101))) static void
free_late (void)
{
  free (late_block);
}

static void
play_ending (char **arguments)
{
  leak_blocks ();
  allocate_for_late_free ();
  if (strcmp (arguments[0], "_exit") == 0)
    _exit (3);
  if (strcmp (arguments[0], "abort") == 0)
    abort ();
  if (strcmp (arguments[0], "kill") == 0)
    raise (SIGKILL);
}

/* Calls work() of each library in turn, and unloads it before the next. */
static void
play_plugins (char **arguments)
{
  void *previous = NULL;
  int n_reused = 0;

  for (; *arguments != NULL; arguments++)
    {
      void *plugin = dlopen (*arguments, RTLD_NOW | RTLD_LOCAL);
      void (*work) (void);

      CHECK (plugin != NULL && dlerror () == NULL);
      work = dlsym (plugin, "work");
      work ();
      n_reused += work == previous;
      previous = work;
      CHECK (dlclose (plugin) == 0);
    }
  printf ("reused=%d\n", n_reused);
}

SITE void
allocate_deep_down (int depth)
{
  if (depth > 1)
    allocate_deep_down (depth - 1);
  else
    keep (malloc (1));
  keep (NULL);
}

SITE void
allocate_in_coroutine (void)
{
  keep (malloc (2));
}

SITE void
allocate_in_handler (int number)
{
  keep (malloc (3)); /* NOLINT: the signal is raised from a safe place. */
}

static void
play_stacks (char **arguments)
{
  static char coroutine_stack[16384];
  static char signal_stack[32768];
  ucontext_t coroutine;
  ucontext_t caller;

  allocate_deep_down (1000);
  allocate_deep_down (5000);

  getcontext (&coroutine);
  coroutine.uc_stack = (stack_t){ coroutine_stack, 0, sizeof coroutine_stack };
  coroutine.uc_link = &caller;
  makecontext (&coroutine, allocate_in_coroutine, 0);
  swapcontext (&caller, &coroutine);

  sigaltstack (&(stack_t){ signal_stack, 0, sizeof signal_stack }, NULL);
  sigaction (SIGUSR1,
             &(struct sigaction){ .sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK },
             NULL);
  raise (SIGUSR1);
}

SITE void walk (unsigned path, int depth);

/* Three kinds of frame: plain, larger, and one that needs the frame pointer. */
SITE void
turn_left (unsigned path, int depth)
{
  walk (path, depth);
  keep (NULL);
}

SITE void
turn_right (unsigned path, int depth)
{
  char padding[100];

  walk (path, depth);
  keep (padding);
}

SITE void
go_straight (unsigned path, int depth)
{
  static unsigned n_calls;

  keep (alloca ((size_t) 16 * (n_calls++ % 8)));
  walk (path, depth);
  keep (NULL);
}

static unsigned whole_path;

/* The digits of the path, in base 3, choose the calls. The block's size tells the path. */
SITE void
walk (unsigned path, int depth)
{
  static void (*const turns[]) (unsigned, int) = { turn_left, turn_right, go_straight };

  if (depth == 0)
    free (keep (malloc (whole_path)));
  else
    turns[path % 3](path / 3, depth - 1);
  keep (NULL);
}

static void
play_paths (char **arguments)
{
  for (unsigned i = 0; i < 40000; i++)
    {
      whole_path = (i * 2654435761U >> 8) % 243;
      walk (whole_path, 5);
    }
}

const Scene block_scenes[] = {
  { "known", play_known },
  { "churn", play_churn },
  { "realloc", play_realloc },
  { "variants", play_variants },
  { "jemalloc", play_jemalloc },
  { "biased", play_biased },
  { "ending", play_ending },
  { "plugins", play_plugins },
  { "stacks", play_stacks },
  { "paths", play_paths },
  { NULL },
};
