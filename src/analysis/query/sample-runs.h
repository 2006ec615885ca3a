/* Finds the samples that a time range may touch. Samples stand roughly in time order, so the
 * earliest and latest time of each run of rows lets a query skip most runs.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/query/scope.h"
#include "base/parallel.h"

typedef struct
{
  const StkSample *begin; /* the current run */
  const StkSample *end;
  gboolean is_inside; /* all of it lies in the range */

  const StkProfile *profile;
  const StkScope *scope;
  GCancellable *cancellable;
  const gint64 *bounds;
  guint32 next;
  guint32 stride;
} StkSampleRuns;

StkSampleRuns
stk_sample_runs_start (const StkProfile *profile, const StkScope *scope, GCancellable *cancellable);
/* Leaves the other runs to the other parts. */
void stk_sample_runs_keep_part (StkSampleRuns *self, StkPart part);
/* FALSE after the last run, or once cancelled. */
gboolean stk_sample_runs_next (StkSampleRuns *self);

/* Builds the index now, which the first range would otherwise wait for. */
void stk_sample_runs_prepare (const StkProfile *profile);
