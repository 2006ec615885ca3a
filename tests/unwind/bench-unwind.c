/* Times a live stack of about 20 frames beside libunwind's unw_backtrace. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stdio.h>
#include <time.h>

#include "space.h"

#define N_ROUNDS 200
#define N_STACKS 2000

static StkUnwindCache cache;
static StkUnwinder unwinder;
static StkUnwindStack stack;
static uint64_t our_frames[MAX_FRAMES];
static void *their_frames[MAX_FRAMES];

static __attribute__ ((noipa)) int
unwind_with_stoker (void)
{
  StkUnwindRegisters registers;

  stk_unwind_registers_from_here (&registers);
  return stk_unwind (&unwinder, &registers, &stack, our_frames, MAX_FRAMES).n_frames;
}

static int
unwind_with_empty_cache (void)
{
  unwinder.generation++;
  return unwind_with_stoker ();
}

static __attribute__ ((noipa)) int
unwind_with_libunwind (void)
{
  int n_frames = unw_backtrace (their_frames, MAX_FRAMES);

  /* Not a tail call, so that this frame counts as its counterpart does. */
  __asm__ volatile("");
  return n_frames;
}

static double
now_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static inline __attribute__ ((always_inline)) void
keep_best_time (int (*unwind) (void), int n_stacks, double *best_ns)
{
  double start_ns = now_ns (), time_ns;

  for (int i = 0; i < n_stacks; i++)
    unwind ();
  time_ns = (now_ns () - start_ns) / n_stacks;
  *best_ns = MIN (*best_ns, time_ns);
}

static __attribute__ ((noipa)) void
measure (void)
{
  double ours_ns = G_MAXDOUBLE, theirs_ns = G_MAXDOUBLE, cold_ns = G_MAXDOUBLE;
  int n_frames = unwind_with_stoker ();

  g_assert_cmpint (n_frames, ==, unwind_with_libunwind ());
  /* The first two differ in where they were called. Ours lie inside the calls. */
  for (int i = 2; i < n_frames; i++)
    g_assert_cmphex (our_frames[i] + 1, ==, (uintptr_t) their_frames[i]);
  for (int i = 0; i < N_ROUNDS; i++)
    {
      keep_best_time (unwind_with_stoker, N_STACKS, &ours_ns);
      keep_best_time (unwind_with_libunwind, N_STACKS, &theirs_ns);
    }
  keep_best_time (unwind_with_empty_cache, N_STACKS, &cold_ns);

  printf ("frames=%d stoker_ns=%.0f empty_cache_ns=%.0f unw_backtrace_ns=%.0f\n", n_frames, ours_ns,
          cold_ns, theirs_ns);
}

/* Each frame has a function and a size of its own, as in a real program. */
#define LEVEL(name, next, size)                                                                    \
  static __attribute__ ((noipa)) void name (void)                                                  \
  {                                                                                                \
    char locals[size];                                                                             \
                                                                                                   \
    next ();                                                                                       \
    __asm__ volatile("" : : "r"(locals));                                                          \
  }
#define SEVEN_LEVELS(name, next)                                                                   \
  LEVEL (name##_1, next, 8)                                                                        \
  LEVEL (name##_2, name##_1, 40)                                                                   \
  LEVEL (name##_3, name##_2, 200)                                                                  \
  LEVEL (name##_4, name##_3, 24)                                                                   \
  LEVEL (name##_5, name##_4, 72) LEVEL (name##_6, name##_5, 500) LEVEL (name, name##_6, 56)

SEVEN_LEVELS (inner, measure)
SEVEN_LEVELS (outer, inner)

int
main (void)
{
  unwinder = live_unwinder (&cache);
  stack = live_stack ();
  outer ();
  return 0;
}
