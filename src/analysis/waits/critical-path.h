/* A busy thread may delay nothing, and a sleeping one everything. What decides when a run ends is
 * its critical path: walk back from the end, and at each wake-up change to the waker.
 */
#pragma once

#include "analysis/waits/shares.h"

/* A stretch in which the path is on one thread. */
typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
  StkThreadId thread;
} StkPathStep;

/* A wait at which the path changes to the waker. */
typedef struct
{
  StkThreadId thread;
  const StkLaneWait *wait;
} StkPathTurn;

typedef struct
{
  const StkLane *lanes;
  StkThreadId last_thread; /* where the walk starts */
  GArray *steps;           /* StkPathStep, in the order of time; they cover the range with no gap */
  GArray *turns;           /* StkPathTurn */
} StkCriticalPath;

/* The scope's threads only choose where the path ends. It must not outlive @profile. */
StkCriticalPath *stk_critical_path_new (const StkProfile *profile, const StkScope *scope);
void stk_critical_path_free (StkCriticalPath *self);

/* Tells what each step's time went to. */
void stk_critical_path_share_out (const StkCriticalPath *self, StkShareFunc func, gpointer data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCriticalPath, stk_critical_path_free)
