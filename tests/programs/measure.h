/* For programs that know their own answer: work, clocks, and printing what they measured. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MILLISECOND INT64_C (1000000)

/* A function that keeps its own name and frame. */
#define KEPT __attribute__ ((noipa)) static

static inline int64_t
read_clock (clockid_t clock)
{
  struct timespec now;

  clock_gettime (clock, &now);
  return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static inline int64_t
cpu_ns (void)
{
  return read_clock (CLOCK_THREAD_CPUTIME_ID);
}

static inline int64_t
wall_ns (void)
{
  return read_clock (CLOCK_MONOTONIC);
}

#ifdef __x86_64__
#define MULTIPLY() __asm__ volatile("imul %%eax, %%eax; imul %%eax, %%eax" ::: "eax", "cc")
#else
#define MULTIPLY() __asm__ volatile("mul w9, w9, w9; mul w9, w9, w9" ::: "x9")
#endif

/* A macro, so that the time is the caller's own, with no inlined function to take it. */
#define SPIN(n_rounds)                                                                             \
  for (int round = 0; round < (n_rounds); round++)                                                 \
  MULTIPLY ()

#define WORK(duration_ns)                                                                          \
  for (int64_t work_end_ns = cpu_ns () + (duration_ns); cpu_ns () < work_end_ns;)                  \
  SPIN (150000)

static inline void
nap (int64_t duration_ns)
{
  struct timespec length = { duration_ns / (1000 * MILLISECOND),
                             duration_ns % (1000 * MILLISECOND) };

  if (nanosleep (&length, NULL) != 0)
    abort ();
}

static inline void
tell (const char *key, int64_t value)
{
  printf ("%s=%lld\n", key, (long long) value);
  fflush (stdout);
}

/* Runs a call, and tells how long it took on the given clock. */
#define TIMED(clock, key, call)                                                                    \
  do                                                                                               \
    {                                                                                              \
      int64_t start_ns = clock ();                                                                 \
      call;                                                                                        \
      tell (key, clock () - start_ns);                                                             \
    }                                                                                              \
  while (0)

/* A program is a set of scenes, of which its first argument chooses one. */
typedef struct
{
  const char *name;
  void (*play) (void);
} Scene;

#define SCENES(...)                                                                                \
  int main (int argc, char **argv)                                                                 \
  {                                                                                                \
    static const Scene scenes[] = { __VA_ARGS__ };                                                 \
                                                                                                   \
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++)                        \
      if (strcmp (argv[1], scenes[i].name) == 0)                                                   \
        {                                                                                          \
          scenes[i].play ();                                                                       \
          return 0;                                                                                \
        }                                                                                          \
    return 2;                                                                                      \
  }
