/* Recording every allocation is too slow, and recording every nth is biased. This decides which are
 * sampled.
 *
 * Sample points fall on each thread's allocated bytes as a Poisson process, so no pattern in the
 * program can keep in step with them. The recorder and the program's own profiler have separate
 * points; the fast path counts down to the nearer one. All arithmetic is in integers, which leaves
 * the program's floating-point flags alone.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  uint64_t bytes_left;
  uint32_t interval; /* with which the gap was drawn */
  bool is_running;
} StkGap;

typedef struct
{
  uint64_t bytes_left; /* an allocation that costs less takes the fast path */
  uint64_t bytes_granted;
  uint64_t random;
  StkGap recorder;
  StkGap profiler;
} StkCountdown;

typedef struct
{
  uint64_t profiler_total; /* the bytes that it stands for; 0 if the profiler does not want it */
  uint32_t interval;
  bool is_for_recorder;
} StkChoice;

typedef struct
{
  _Atomic uint32_t n_starts;
  _Atomic uint32_t interval;
  _Atomic bool is_fixed;
  _Atomic bool has_started;
} StkProfilerSettings;

extern StkProfilerSettings stk_profiler_settings;
extern STK_THREAD_LOCAL StkCountdown stk_countdown;

/* Returns false, and counts nothing, if stk_countdown_choose() has to be asked. */
static inline bool
stk_countdown_passes (size_t size)
{
  uint64_t cost = stk_heap_get_cost (size);

  if (STK_UNLIKELY (cost >= stk_countdown.bytes_left))
    return false;
  stk_countdown.bytes_left -= cost;
  return true;
}

/* Whether nothing was counted since the last choice. */
static inline bool
stk_countdown_is_untouched (void)
{
  return stk_countdown.bytes_left == stk_countdown.bytes_granted;
}

StkChoice stk_countdown_choose (size_t size);

/* Makes this thread draw new gaps. */
void stk_countdown_reset (void);

/* After each sample that the recorder got: keeps their cost near its aim, if that was asked for.
 * @work is 1 for a sample with a shallow stack that was known.
 */
void stk_countdown_steer (uint32_t work);
/* A script makes a block for every value, and its stacks cost more. So from now on this process
 * steers an interval of its own, and never records every block.
 */
void stk_countdown_steer_for_script (void);

#pragma GCC visibility pop
