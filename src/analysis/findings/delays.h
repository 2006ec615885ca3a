/* Running, sleeping and waiting for a lock compete for the first place among findings, so they need
 * one measure: the time by which each stack held the program up.
 *
 * In a run that ends by itself that is the critical path, except that a helper process's time
 * stays with the function that ran it. A server has no end to hurry, so there all work and all
 * blocking count.
 */
#pragma once

#include "analysis/findings/culprits.h"
#include "analysis/waits/lane.h"

typedef enum
{
  STK_BASIS_PATH,
  STK_BASIS_BUSY,
  STK_BASIS_RUNNING, /* the profile does not know of waits */
} StkBasis;

typedef struct
{
  gint64 value;
  gint64 asleep; /* of that, on a timer */
} StkCommandDelay;

typedef struct
{
  StkBasis basis;
  const char *running_metric;
  const char *waiting_metric;
  gboolean is_timed; /* values are nanoseconds */
  gint64 total;      /* with what no stack can be blamed for */

  /* By stack. Waiting for a CPU is left out, as it depends on what else the machine does. */
  gint64 *values;
  gint64 *waiting;   /* a part of the value */
  guint32 *states;   /* of the waits in that part, a bit for each */
  gint64 *delegated; /* another part: what a runtime's threads did for the stack */
  gint64 *serving;   /* and what came after its process's first request from outside */
  gint64 all_serving;
  guint8 *works; /* StkWork */
  guint8 *is_idle;

  StkCommandDelay *of_process; /* for drivers and their commands, in place of their stacks */
} StkDelays;

/* Returns NULL if the profile has no measure of time or work. */
StkDelays *stk_delays_new (const StkProfile *profile,
                           const StkSelection *selection,
                           GCancellable *cancellable);
void stk_delays_free (StkDelays *self);

static inline StkEvidence
stk_delays_get_evidence (const StkDelays *self)
{
  return (StkEvidence){ self->values, self->works, .is_idle = self->is_idle };
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDelays, stk_delays_free)
