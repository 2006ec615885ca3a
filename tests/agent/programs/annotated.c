/* Uses the annotations of stoker.h. It is also compiled as C++. */
#include "agent/stoker.h"
#include "scenes.h"

#include <time.h>
#include <unistd.h>

static char *arena;
static size_t arena_used;

SITE void *
take_from_arena (size_t size)
{
  void *block = arena + arena_used;

  arena_used += size;
  STK_REPORT_ALLOCATION (block, size, 1);
  return block;
}

SITE void
give_to_arena (void *block)
{
  STK_REPORT_FREE (block, 1);
}

SITE void
make_arena (void)
{
  arena = (char *) keep (malloc (100000));
}

SITE void
fill_arena (void)
{
  for (int i = 0; i < 1000; i++)
    take_from_arena (7);
  keep (NULL);
}

SITE void
use_arena (void)
{
  give_to_arena (take_from_arena (100));
  take_from_arena (50);
  keep (NULL);
}

static long
read_clock_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

int
main (void)
{
  long before_ns = read_clock_ns ();
  uint64_t start = STK_NOW ();
  int n_evaluated = 0;

  usleep (20000);
  STK_MARK_SINCE (start, "frames", "draw", "the first");
  printf ("longest_ns=%ld\n", read_clock_ns () - before_ns);
  STK_MARK (NULL, "click", NULL);
  STK_COUNTER ("queue", "length", 2.5 + n_evaluated++);

  make_arena ();
  fill_arena ();
  use_arena ();
  STK_REPORT_FREE_RANGE (arena, 7 * 999, 0);

  CHECK (dlerror () == NULL);
  printf ("present=%d evaluated=%d\n", STK_IS_PRESENT (), n_evaluated);
  return 0;
}
