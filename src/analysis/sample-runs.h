/* Finds the samples that a time range may touch. Samples stand roughly in time order, so the
 * earliest and latest time of each run of rows lets a query skip most runs.
 */
#pragma once

#include <gio/gio.h>

#include "analysis/scope.h"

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
} StkSampleRuns;

StkSampleRuns
stk_sample_runs_start (const StkProfile *profile, const StkScope *scope, GCancellable *cancellable);
/* FALSE after the last run, or once cancelled. */
gboolean stk_sample_runs_next (StkSampleRuns *self);
