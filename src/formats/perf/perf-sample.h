/* One sample of perf.data, and its stack. */
#pragma once

#include "formats/perf/perf-file.h"
#include "stacks/resolver.h"

typedef struct
{
  const StkPerfEvent *event;
  guint mode; /* PERF_RECORD_MISC_USER and so on */
  guint64 ip;
  gint32 pid;
  gint32 tid;
  guint64 period;

  /* These are empty if the sample lacks them. */
  StkCursor counts;
  StkCursor chain;
  StkCursor branches;
  StkCursor registers;
  StkCursor stack;
  gboolean is_64_bit;
} StkPerfSample;

/* Returns FALSE if the record is shorter than its event's fields. */
gboolean
stk_perf_sample_parse (StkPerfSample *self, const StkPerfEvent *event, const StkPerfRecord *record);

/* Takes the next of the counters that a group's leader read with its sample. */
gboolean stk_perf_sample_take_count (StkPerfSample *self, guint64 *id, guint64 *count);

/* Turns samples into stacks. */
typedef struct
{
  StkResolver *resolver;
  gboolean can_unwind; /* the file is from this architecture */
  gboolean has_skipped_unwinding;
  GArray *user;
  GArray *kernel;
} StkPerfStacks;

StkStackId stk_perf_stacks_intern (StkPerfStacks *self,
                                   const StkPerfSample *sample,
                                   StkThreadId thread,
                                   gint64 time_ns,
                                   gboolean *is_cut);
