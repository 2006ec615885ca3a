/* Applies the records of the recorder's main perf event to the session, as tasks, mappings and
 * samples. Any record may have been lost, so none relies on an earlier one.
 */
#pragma once

#include "perf/records.h"
#include "record/sources/perf/events.h"
#include "record/sources/perf/period.h"
#include "record/sources/perf/schedule.h"
#include "record/sources/perf/swaps.h"

typedef struct
{
  StkSession *session;
  StkTasks *tasks;
  StkResolver *resolver;
  StkSchedule *schedule;
  StkPerfEvents *events;
  gboolean may_lack_names; /* the kernel has lost records since they were last read */
  /* While attaching: by tid, since when all that a thread starts inherits all of its events, on the
   * kernel's clock in microseconds.
   */
  GHashTable *covered_us;
  StkSwapGuard *swaps; /* NULL where there are none */
  StkPeriod *period;
  StkPerfLayout layout;
  gsize stack_copy_size;
  GArray *kernel_chain; /* of the present sample */
  GArray *user_chain;
  gboolean has_switches;
  guint64 n_samples;
  guint64 n_runs; /* switches to a thread */
  gboolean has_seen_gap;
} StkPerfDecoder;

void stk_perf_decode (StkPerfDecoder *self, const StkPerfRecord *record);
/* Reads from /proc what lost records would have told of the tasks that still live. */
void stk_perf_recover_names (StkPerfDecoder *self);
