/* Turns the samples of perf's events into metrics, alike for perf.data and its text.
 *
 * The first clock to have a sample gives "cpu". Every other event is a metric of its own, so
 * different events are never added up. "samples" counts one event. The text doesn't say in which
 * order they were asked for, so it is chosen by name: the clock, else cycles, else the first in the
 * alphabet.
 */
#pragma once

#include "profile/builder.h"

typedef struct
{
  StkStringId name; /* 0 if it is not known */
  gboolean is_clock;
  gboolean is_time;

  /* The rest is the tally's. */
  gboolean has_samples;
  gboolean is_cpu;
  StkColumnId column;
  guint choice; /* the last under which it was counted */
} StkTalliedEvent;

/* Start with the builder and zeros. */
typedef struct
{
  StkBuilder *builder;

  /*< private >*/
  gboolean has_cpu;
  guint choice; /* how often an event has been chosen for counting */
  guint n_counted;
  int rank;
  StkStringId counted_name;
  guint32 first_counted_row;
} StkPerfTally;

/* A @period of -1 is not known. */
void stk_perf_tally_add (
    StkPerfTally *self, StkTalliedEvent *event, StkSample sample, gint64 period, gboolean is_cut);

/* Periods vary, so without a clock to weigh the samples, the profile opens on the sum of @event's,
 * which may be NULL. Where kinds of core share the counting, only "samples" covers them all.
 */
void stk_perf_tally_choose_default (StkPerfTally *self, const StkTalliedEvent *event);
