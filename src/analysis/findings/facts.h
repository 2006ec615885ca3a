/* Advice is worth reading only if it follows from what the program did. This gathers what a
 * recording holds about one culprit: what its time went to, its waits, its blocks and its calls.
 */
#pragma once

#include "analysis/findings/activity.h"
#include "analysis/findings/company.h"
#include "analysis/findings/delays.h"
#include "analysis/findings/findings-private.h"

typedef enum
{
  STK_STALL_TIMER,
  STK_STALL_DISK,
  STK_STALL_REPLY,
  STK_STALL_CHILD,
  STK_STALL_LOCK,
  STK_STALL_OTHER,
  STK_N_STALLS
} StkStall;

typedef struct
{
  double share; /* of the culprit's delay */
  gint64 count; /* of the waits that were counted; sampled ones are not */
  gint64 wait_ns;
  gint64 uncounted_ns; /* of that, in the others */
  const StkLaneWait *longest;
} StkStallSum;

typedef struct
{
  /* These are shares of the culprit's delay. */
  double waiting;
  double delegated;
  double in_event_loop;
  double alone; /* while the run had CPUs to spare */
  double activities[STK_N_ACTIVITIES];

  StkStallSum stalls[STK_N_STALLS];
  guint32 states; /* 1 << StkThreadState, of its main waits */
  guint n_children;
  StkCompany company;
  StkProcessId process; /* that most of its samples are of */
  gint64 n_samples;     /* G_MAXINT64 if the profile has no counts */

  StkFunctionId callee; /* of another's code, in which most of the time lies; or 0 */
} StkFacts;

StkFacts stk_facts_gather (const StkFinder *finder,
                           const StkOwnTree *tree,
                           const StkDelays *delays,
                           const StkCulprit *culprit);

/* The sum of a metric over the culprit's stacks. */
gint64 stk_facts_weigh (const StkFinder *finder, const StkCulprit *culprit, const char *metric);

/* The culprit's part of what a process's counter of a rate adds up to. It is 0 unless the culprit
 * has most of the process's time in @activity, or with STK_ACTIVITY_NONE most of all its CPU time.
 */
gint64 stk_facts_count (const StkFinder *finder,
                        const StkCulprit *culprit,
                        StkProcessId process,
                        StkActivity activity,
                        const char *counter);
