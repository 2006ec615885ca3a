/* It is known exactly when a thread was on the critical path, but what it did then is only sampled,
 * and a short stretch has no sample at all. So the length of a thread's stretches is shared among
 * the pieces that fall in them. A share that falls to merged waits goes on to their waker.
 */
#pragma once

#include "analysis/waits/overlaps.h"

typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  gint64 value_ns;
  StkThreadId thread;
  const StkPiece *piece; /* NULL if nothing at all is known of the thread */
  gboolean is_passed_on; /* to the piece's waker, whose shares follow */
} StkShare;

typedef void (*StkShareFunc) (const StkShare *share, gpointer user_data);

/* Gives out exactly the length of @stretches, which ascend and don't overlap, not counting shares
 * that are passed on.
 */
void stk_lanes_share_out (const StkLane *lanes,
                          StkThreadId thread,
                          const StkInterval *stretches,
                          guint n_stretches,
                          StkShareFunc func,
                          gpointer user_data);

/* The same for one stretch, but round trips too go on to their waker. */
void stk_lanes_trace_causes (const StkLane *lanes,
                             StkThreadId thread,
                             StkInterval stretch,
                             StkShareFunc func,
                             gpointer user_data);
