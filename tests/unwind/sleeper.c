/* Prints its own stack and goes to sleep in it, after leaving stale frames where a search for the
 * frame pointer might find them. The first argument names the way. */
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/generated-code.h"

#define OPAQUE __attribute__ ((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

/* The printed stack begins at the caller of the function that sleeps. */
#define PRINT_AND_SLEEP(should_sleep)                                                              \
  do                                                                                               \
    {                                                                                              \
      if (should_sleep)                                                                            \
        {                                                                                          \
          print_stack ();                                                                          \
          if (sleeps_in_leaf)                                                                      \
            syscall (SYS_ppoll, NULL, 0, NULL, NULL, 0);                                           \
          else                                                                                     \
            pause ();                                                                              \
        }                                                                                          \
      NO_TAIL_CALL ();                                                                             \
    }                                                                                              \
  while (0)

static void *frames[64];
/* Then, on aarch64, the innermost return address is only in a register. */
static int sleeps_in_leaf;

static OPAQUE void
print_stack (void)
{
  int n_frames = backtrace (frames, 64);

  for (int i = 2; i < n_frames; i++)
    printf ("%p ", frames[i]);
  printf ("asleep\n");
  fflush (stdout);
}

static OPAQUE void
use (void *data)
{
}

static OPAQUE void
litter (int depth, void (*next) (int))
{
  if (depth > 0)
    litter (depth - 1, next);
  else if (next != NULL)
    next (0);
  NO_TAIL_CALL ();
}

static OPAQUE void
with_locals (int should_sleep)
{
  char unwritten[4000];

  use (unwritten);
  PRINT_AND_SLEEP (should_sleep);
}

static OPAQUE void
with_aligned_locals (int should_sleep)
{
  char unwritten[4000] __attribute__ ((aligned (64)));

  use (unwritten);
  PRINT_AND_SLEEP (should_sleep);
}

static OPAQUE void
with_alloca (int should_sleep)
{
  /* These frames go through the PLT and through pointers, so their calls do not refute them. */
  qsort (frames, 4, sizeof frames[0], (__compar_fn_t) strcmp);
  use (alloca (should_sleep ? 8000 : 16));
  PRINT_AND_SLEEP (should_sleep);
}

static OPAQUE void
with_big_alloca_only (int should_sleep)
{
  use (alloca (should_sleep ? 8000 : 16));
  PRINT_AND_SLEEP (should_sleep);
}

/* Leaves a true call of the same function behind, further down. */
static OPAQUE void
call_from_deeper (void)
{
  char unwritten[1000];

  use (unwritten);
  with_big_alloca_only (0);
  NO_TAIL_CALL ();
}

static OPAQUE void
recurse_with_alloca (int depth)
{
  use (alloca (100 + depth));
  if (depth > 0)
    recurse_with_alloca (depth - 1);
  PRINT_AND_SLEEP (1);
}

/* As an interpreter does; this call would have grown the frame had it gone another way. */
static OPAQUE void
recurse_through_pointer (int depth)
{
  void (*volatile pointer) (int) = recurse_through_pointer;

  if (depth > 100)
    use (alloca (depth));
  if (depth > 0)
    pointer (depth - 1);
  PRINT_AND_SLEEP (1);
}

static OPAQUE void *
in_thread (void *data)
{
  litter (20, NULL);
  with_locals (1);
  return NULL;
}

/* The generated code keeps a frame pointer and calls pause. The stack that it has is this
 * function's, so print_stack's first frame, this one, is not compared. */
static OPAQUE void
in_generated_code (void)
{
  void *memory = map_code (CALL_WITH_FRAME_POINTER, sizeof CALL_WITH_FRAME_POINTER - 1);

  print_stack ();
  ((void (*) (int (*) (void))) memory) (pause);
  NO_TAIL_CALL ();
}

static OPAQUE void
run (const char *way)
{
  void (*volatile pointer) (int) = with_alloca;
  pthread_t thread;

  if (strcmp (way, "locals-by-pointer") == 0)
    pointer = with_locals;
  else if (strcmp (way, "aligned-by-pointer") == 0)
    pointer = with_aligned_locals;

  litter (30, with_locals);
  if (strcmp (way, "locals") == 0)
    with_locals (1);
  else if (strcmp (way, "alloca") == 0)
    with_alloca (1);
  else if (strstr (way, "-by-pointer") != NULL)
    pointer (1);
  else if (strcmp (way, "recursion") == 0)
    recurse_with_alloca (3);
  else if (strcmp (way, "interpreter") == 0)
    recurse_through_pointer (3);
  else if (strcmp (way, "generated") == 0)
    in_generated_code ();
  else if (strcmp (way, "thread") == 0 && pthread_create (&thread, NULL, in_thread, NULL) == 0)
    pthread_join (thread, NULL);

  call_from_deeper ();
  with_big_alloca_only (1);
  NO_TAIL_CALL ();
}

/* The dynamic loader calls this, from start-up code that has no CFI. */
static void
before_main (int argc, char **argv, char **environment)
{
  if (argc > 1 && strcmp (argv[1], "loader") == 0)
    with_locals (1);
  NO_TAIL_CALL ();
}

static __attribute__ ((used, section (".preinit_array"))) __typeof__ (before_main) *early_call =
    before_main;

int
main (int argc, char **argv)
{
  sleeps_in_leaf = argc > 2;
  run (argc > 1 ? argv[1] : "");
  return 0;
}
