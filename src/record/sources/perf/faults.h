/* Memory outside malloc has no call to wrap, but every page of it begins with a fault. This samples
 * those, as a second event in the main one's rings. Its samples are the ones with an address.
 */
#pragma once

#include "perf/records.h"
#include "record/session/session.h"
#include "record/sources/perf/events.h"

/* It is prime, so that no pattern of the program's keeps in step with it. */
#define STK_FAULTS_PER_SAMPLE 127

typedef struct
{
  gint64 time_ns;
  guint64 address;
  StkStackId stack;
  StkThreadId thread;
} StkFault;

/* If faults are wanted and the rings have room, gives @leader the fields that they need, and the
 * session a sampler. Whoever takes its faults starts it and frees it, while @events last.
 */
void stk_fault_sampler_offer (StkSession *session,
                              StkPerfEvents *events,
                              struct perf_event_attr *leader);
/* For all known threads, and what they start. */
void stk_fault_sampler_start (StkFaultSampler *self);
void stk_fault_sampler_free (StkFaultSampler *self);

/* A huge page is one fault in place of hundreds, and is hardly ever sampled. This samples a
 * process's faults by time as well, until the returned descriptors are freed.
 */
GArray *stk_fault_sampler_follow_closely (StkFaultSampler *self, const StkTrackedProcess *process);

/* Says whether @record was a fault's. @self may be NULL. */
gboolean stk_fault_sampler_add (StkFaultSampler *self, const StkPerfSample *record, gint64 time_ns);

/* A fault's own stack shows only a script's interpreter. But the script runs while it touches
 * memory, so its CPU sample that is nearest in time tells where it was. @self may be NULL.
 */
void stk_fault_sampler_add_script (StkFaultSampler *self,
                                   StkThreadId thread,
                                   gint64 time_ns,
                                   StkStackId stack);
gboolean stk_fault_sampler_has_scripts (StkFaultSampler *self);
/* Leaves @stack alone unless one of the last second's samples is near. */
void stk_fault_sampler_find_script (StkFaultSampler *self,
                                    StkThreadId thread,
                                    gint64 time_ns,
                                    StkStackId *stack);

/* The StkFault so far, for the caller to remove. */
GArray *stk_fault_sampler_get_faults (StkFaultSampler *self);
