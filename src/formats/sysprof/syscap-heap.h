/* Pairs the allocations and frees of a Sysprof capture.
 *
 * Sysprof stamps a free after it has made it, so another thread's allocation at that address may
 * seem to come first. Such a free is recognised by being its thread's very next event.
 */
#pragma once

#include "profile/builder.h"

typedef struct
{
  gint64 time_ns;
  guint64 address;
  guint64 size; /* 0 for a free */
  StkStackId stack;
  StkThreadId thread;
} StkHeapEvent;

/* @events are in time order. */
void stk_syscap_pair_blocks (StkBuilder *builder, const StkHeapEvent *events, guint n_events);
