/* Applies the records of the recorder's main perf event to the session, as tasks, mappings and
 * samples. Any record may have been lost, so none relies on an earlier one.
 */
#pragma once

#include "perf/records.h"
#include "record/sources/perf/period.h"
#include "record/sources/perf/schedule.h"

typedef struct
{
  StkSession *session;
  StkTasks *tasks;
  StkResolver *resolver;
  StkSchedule *schedule;
  StkPeriod *period;
  StkPerfLayout layout;
  gsize stack_copy_size;
  GArray *kernel_chain; /* of the present sample */
  GArray *user_chain;
  gboolean has_switches;
} StkPerfDecoder;

void stk_perf_decode (const StkPerfDecoder *self, const StkPerfRecord *record);
