/* The JVM gives each thread a condition variable of its own, and parks it there whatever it waits
 * for: a monitor, a java.util.concurrent lock, a queue or the clock. Only the runtime knows which.
 *
 * So the wrappers of conditions ask here. A wait for a lock is recorded as that, and whoever
 * signals the condition is the holder that lets go.
 */
#pragma once

#include "agent/locks/waits.h"
#include "agent/runtime/runtime.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  StkContention *parked; /* the condition's entry, or NULL */
  StkWaitToken token;
} StkParking;

typedef struct
{
  const void *lock; /* NULL if nobody waits for one there */
  StkSyncKind kind;
  StkClaim claim;
} StkUnparking;

static inline bool
stk_may_be_parking (const void *caller)
{
  const StkRuntime *runtime = stk_agent_runtime;

  return STK_UNLIKELY (runtime != NULL) && runtime->klass->parks_on_conditions
         && stk_runtime_contains (runtime, (uintptr_t) caller);
}

/* Returns whether the thread is about to wait for a lock. @flags are StkSyncFlags. */
bool
stk_parking_begin (StkParking *self, const void *condition, unsigned flags, const void *caller);
void stk_parking_end (StkParking *self, StkOutcome outcome);

/* Just before @condition is signalled. Send the claim afterwards. */
StkUnparking stk_parking_release (const void *condition);

#pragma GCC visibility pop
