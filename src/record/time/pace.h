/* Short sleeps are seen only by frequent looks, but each look wakes the recorder. This sets how
 * often threads are looked at, and how often their unfinished sleeps are written.
 */
#pragma once

#include "record/session/clock.h"

#define STK_PACE_QUICK_TICK STK_MILLISECOND
#define STK_PACE_MAX_TICK (16 * STK_MILLISECOND)
#define STK_PACE_MAX_HURRY (100 * STK_MILLISECOND)
/* After so many quick ticks, they come only this often. A short run keeps its detail, and a long
 * one gathers enough looks anyway.
 */
#define STK_PACE_QUICK_BURST 500
#define STK_PACE_LASTING_TICK (4 * STK_MILLISECOND)
/* After so many slow ticks with no cause to hurry, they come half as often. */
#define STK_PACE_CALM_TICKS 64
#define STK_PACE_THREADS_PER_CHUNK 64

/* Ticks are quick only while there are short sleeps to probe, as each costs a wake-up. */
typedef struct
{
  gint64 quick_until_ns;
  gint64 earned_ns; /* when the ticks so far would have been due at the lasting pace */
  guint32 random;
  guint n_flushes;
} StkPace;

static inline void
stk_pace_hurry (StkPace *self, gint64 now_ns, gint64 for_ns)
{
  self->quick_until_ns =
      MIN (MAX (self->quick_until_ns, now_ns) + for_ns, now_ns + STK_PACE_MAX_HURRY);
}

/* Thinning slows both kinds. The jitter keeps ticks out of step with a periodic program. */
static inline gint64
stk_pace_get_tick (StkPace *self, gint64 now_ns, gint64 slow_tick_ns, guint thinning)
{
  gint64 tick_ns =
      slow_tick_ns * (now_ns - self->quick_until_ns > STK_PACE_CALM_TICKS * slow_tick_ns ? 2 : 1);

  if (now_ns < self->quick_until_ns
      && self->earned_ns - now_ns > STK_PACE_QUICK_BURST * STK_PACE_LASTING_TICK)
    tick_ns = MIN (STK_PACE_LASTING_TICK, slow_tick_ns);
  else if (now_ns < self->quick_until_ns)
    tick_ns = STK_PACE_QUICK_TICK;
  if (now_ns < self->quick_until_ns)
    self->earned_ns = MIN (MAX (self->earned_ns, now_ns) + STK_PACE_LASTING_TICK,
                           now_ns + 2 * STK_PACE_QUICK_BURST * STK_PACE_LASTING_TICK);

  tick_ns = MIN (tick_ns * thinning, STK_PACE_MAX_TICK);
  self->random = self->random * 1664525 + 1013904223;
  return tick_ns / 2 + (tick_ns * (self->random >> 16) >> 16);
}

/* Call it once for each chunk. Many idle threads would fill a capture with the pieces of their
 * sleeps, so the more there are, the longer the pieces.
 */
static inline gboolean
stk_pace_should_write_sleeps (StkPace *self, guint n_threads)
{
  return self->n_flushes++ % (1 + n_threads / STK_PACE_THREADS_PER_CHUNK) == 0;
}
