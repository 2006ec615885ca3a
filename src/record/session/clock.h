#pragma once

#include <glib.h>
#include <time.h>

#define STK_MICROSECOND G_GINT64_CONSTANT (1000)
#define STK_MILLISECOND G_GINT64_CONSTANT (1000000)
#define STK_SECOND G_GINT64_CONSTANT (1000000000)

/* Returns -1 if the clock is gone, as a process's CPU clock may be. */
static inline gint64
stk_clock_read (clockid_t clock)
{
  struct timespec now;

  return clock_gettime (clock, &now) == 0 ? now.tv_sec * STK_SECOND + now.tv_nsec : -1;
}

/* CLOCK_MONOTONIC as perf stamps it, which knows nothing of a time namespace. */
gint64 stk_clock_read_kernel (void);

static inline gint64
stk_clock_get_scheduler_tick (void)
{
  struct timespec resolution = { 0 };

  clock_getres (CLOCK_MONOTONIC_COARSE, &resolution);
  return resolution.tv_nsec;
}
