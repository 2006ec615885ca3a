/* The agent's clock: nanoseconds that all threads and processes of a recording agree on.
 *
 * Where the kernel trusts the time stamp counter, it is that counter, scaled. The scale is good to
 * about 0.01 %, so durations need no conversion. The recorder corrects the drift of points in time.
 */
#pragma once

#include <stdint.h>
#include <time.h>

typedef struct
{
  uint64_t ns_per_tick; /* with 32 bits of fraction; 0 to use CLOCK_MONOTONIC */
} StkClock;

/* Keeps a reading of the counter in order with loads, so that effects are later than their causes.
 */
static inline void
stk_clock_fence (void)
{
  __builtin_ia32_lfence ();
}

static inline uint64_t
stk_clock_read_ticks (void)
{
  stk_clock_fence ();
  return __builtin_ia32_rdtsc ();
}

static inline uint64_t
stk_clock_read_monotonic_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (uint64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

/* The reading may be some hundred nanoseconds early. */
static inline uint64_t
stk_clock_read_unfenced_ns (const StkClock *self)
{
  if (self->ns_per_tick == 0)
    return stk_clock_read_monotonic_ns ();
  return (uint64_t) ((unsigned __int128) __builtin_ia32_rdtsc () * self->ns_per_tick >> 32);
}

static inline uint64_t
stk_clock_read_ns (const StkClock *self)
{
  stk_clock_fence ();
  return stk_clock_read_unfenced_ns (self);
}
