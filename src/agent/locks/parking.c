#include "agent/locks/parking.h"

/* A thread that woke at a timeout, and parks again within this time, has hardly had the lock. */
#define MAX_RETRY_GAP_NS 20000000

/* The calling thread's last wait, if that ended at a timeout. One of a monitor's waiters polls. */
static STK_THREAD_LOCAL struct
{
  uint64_t lock;
  uint64_t end_ns;
} last;

static StkRuntimeLock
identify_lock (const void *condition)
{
  StkWriter *writer = stk_agent_records (STK_FEATURE_LOCKS) ? stk_agent_enter () : NULL;
  StkWorkspace *workspace = writer != NULL ? stk_workspace_take () : NULL;
  StkRuntimeLock lock = { STK_RUNTIME_LOCK_NONE };

  if (workspace != NULL)
    {
      lock = workspace->view.runtime->klass->identify_lock (&workspace->view, (uintptr_t) condition,
                                                            0);
      stk_workspace_give (workspace);
    }
  if (writer != NULL)
    stk_agent_leave (writer);
  return lock;
}

bool
stk_parking_begin (StkParking *self, const void *condition, unsigned flags, const void *caller)
{
  StkRuntimeLock lock = identify_lock (condition);
  StkSyncKind kind =
      lock.kind == STK_RUNTIME_LOCK_PLAIN ? STK_SYNC_RUNTIME_LOCK : STK_SYNC_RUNTIME_RECURSIVE_LOCK;

  if (lock.kind == STK_RUNTIME_LOCK_NONE)
    return false;

  if (lock.address == last.lock && stk_contention_now_ns () - last.end_ns < MAX_RETRY_GAP_NS)
    flags |= STK_SYNC_RETRY;
  last.lock = lock.address;

  /* A sleeper keeps the entry from being taken over. */
  if ((self->parked = stk_contention_ensure (condition, kind)) != NULL)
    {
      self->parked->mutex = (const void *) lock.address;
      self->parked->sleepers++;
    }
  /* A monitor can't be given up, whatever timeout the JVM sleeps with. */
  if (lock.kind == STK_RUNTIME_LOCK_RECURSIVE)
    flags &= ~STK_SYNC_TIMED;
  self->token = stk_wait_begin ((const void *) lock.address, kind, flags, 0, caller);
  return true;
}

void
stk_parking_end (StkParking *self, StkOutcome outcome)
{
  uint64_t end_ns = stk_wait_end (self->token, outcome);

  last.end_ns = outcome == STK_OUTCOME_GAVE_UP ? end_ns : 0;
  if (self->parked != NULL)
    self->parked->sleepers--;
}

StkUnparking
stk_parking_release (const void *condition)
{
  StkContention *parked = stk_contention_find (condition);
  StkUnparking self = { 0 };
  StkContention *contention;

  if (parked == NULL || parked->sleepers == 0 || parked->kind == STK_SYNC_CONDITION)
    return self;

  self.lock = parked->mutex;
  self.kind = parked->kind;
  if ((contention = stk_contention_find (self.lock)) != NULL)
    self.claim = stk_contention_claim (contention);
  return self;
}
