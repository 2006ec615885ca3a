#include "analysis/waits/back-pressure.h"

#define MIN_SLEPT_SHARE 0.75

typedef struct
{
  StkLaneWait *first;
  StkLaneWait *end;
} Sleeps;

static double
measure_overlap (const StkLaneWait *sleep, const StkLaneWait *write)
{
  return (double) MAX (MIN (sleep->end_ns, write->end_ns) - MAX (sleep->start_ns, write->start_ns),
                       0);
}

static gboolean
has_slept (const StkLaneWait *write, Sleeps sleeps)
{
  double slept_ns = 0;

  for (const StkLaneWait *sleep = sleeps.first; sleep < sleeps.end; sleep++)
    slept_ns += stk_lane_wait_is_single (sleep) && sleep->state != STK_STATE_DISK
                    ? measure_overlap (sleep, write)
                    : 0;
  return stk_lane_wait_is_single (write) && slept_ns > MIN_SLEPT_SHARE * (double) write->wait_ns;
}

static void
give_waker (const StkLaneWait *write, Sleeps sleeps)
{
  for (StkLaneWait *sleep = sleeps.first; sleep < sleeps.end; sleep++)
    if (sleep->state == STK_STATE_PIPE && (sleep->subject_flags & STK_SUBJECT_OUTPUT)
        && measure_overlap (sleep, write) > 0)
      {
        sleep->waker = write->waker;
        sleep->waker_stack = write->waker_stack;
        sleep->flags |= STK_WAKEUP_INFERRED;
      }
}

void
stk_lane_add_writes (StkLane *lane, const GArray *writes, GArray *sleeps)
{
  StkLaneWait *all = (StkLaneWait *) sleeps->data;
  Sleeps near = { all, all };

  for (guint i = 0; i < writes->len; i++)
    {
      const StkLaneWait *write = &g_array_index (writes, StkLaneWait, i);

      while (near.end < all + sleeps->len && near.end->start_ns < write->end_ns)
        near.end++;
      while (near.first < near.end && near.first->end_ns <= write->start_ns)
        near.first++;

      if (has_slept (write, near))
        g_array_append_val (lane->waits, *write);
      else
        give_waker (write, near);
    }
}
