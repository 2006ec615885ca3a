/* Events of all threads and processes must be put in order, by a clock that costs next to nothing
 * to read. This is that clock, in nanoseconds.
 *
 * Where the kernel trusts the time stamp counter, it is that counter, scaled. The scale is good to
 * about 0.01 %, so durations need no conversion. The recorder corrects the drift of points in time.
 */
#pragma once

#include "arch/arch.h"

#include <time.h>

typedef struct
{
  uint64_t ns_per_tick; /* with 32 bits of fraction; 0 to use CLOCK_MONOTONIC */
  uint64_t stopped_ns;  /* if not 0, what it says in place of CLOCK_MONOTONIC */
} StkClock;

static inline uint64_t
stk_clock_read_ticks (void)
{
  stk_arch_fence_ticks ();
  return stk_arch_read_ticks ();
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
    return self->stopped_ns != 0 ? self->stopped_ns : stk_clock_read_monotonic_ns ();
  return (uint64_t) ((unsigned __int128) stk_arch_read_ticks () * self->ns_per_tick >> 32);
}

static inline uint64_t
stk_clock_read_ns (const StkClock *self)
{
  stk_arch_fence_ticks ();
  return stk_clock_read_unfenced_ns (self);
}
