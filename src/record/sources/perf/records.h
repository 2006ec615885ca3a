/* Turns the records of the recorder's main perf event into tasks, mappings and samples. */
#pragma once

#include <linux/perf_event.h>

#include "record/sources/perf/schedule.h"

typedef struct
{
  StkSession *session;
  StkTasks *tasks;
  StkResolver *resolver;
  StkSchedule *schedule;
  gboolean has_kernel_stacks;
  gboolean has_switches;
} StkPerfDecoder;

void stk_perf_decode (const StkPerfDecoder *self, const struct perf_event_header *record);
