/* For programs that use the CPU in a known function, and time that themselves. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MS INT64_C (1000000)
#define NOINLINE __attribute__ ((noinline))
#define N_ELEMENTS(array) (sizeof (array) / sizeof *(array))

#define CHECK(condition) check (condition, #condition, __LINE__)

typedef struct
{
  const char *name;
  void (*run) (void);
} Scenario;

static inline void
check (int holds, const char *condition, int line)
{
  if (holds)
    return;
  fprintf (stderr, "line %d: not true: %s\n", line, condition);
  _Exit (1);
}

static inline int64_t
read_ns (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Returns the time that it took. Reading the thread's clock lets the scheduler end a time slice
 * between ticks, which on a busy machine hides the thread from them. So that is done seldom.
 */
static inline __attribute__ ((always_inline)) int64_t
spin (int64_t duration_ns)
{
  int64_t start_ns = read_ns (CLOCK_THREAD_CPUTIME_ID);
  int64_t used_ns = 0;

  while (used_ns < duration_ns)
    {
      int64_t end_ns = read_ns (CLOCK_MONOTONIC) + duration_ns - used_ns;

      while (read_ns (CLOCK_MONOTONIC) < end_ns)
        for (int i = 0; i < 20000; i++)
          __asm__ volatile("");
      used_ns = read_ns (CLOCK_THREAD_CPUTIME_ID) - start_ns;
    }
  return used_ns;
}

static inline void
run_scenario (const Scenario *scenarios, size_t n_scenarios, const char *name)
{
  size_t i = 0;

  while (i < n_scenarios && (name == NULL || strcmp (scenarios[i].name, name) != 0))
    i++;
  CHECK (i < n_scenarios);
  scenarios[i].run ();
}
