/* The wrappers of semaphores and barriers. They have no holder, and waiting for them is idling,
 * unless a runtime has made a lock of one.
 */
#include "agent/locks/real.h"
#include "agent/locks/runtime-locks.h"
#include "agent/wakeups/wakeups.h"

#include <errno.h>

static int
wait_unobserved (sem_t *semaphore, StkDeadline deadline)
{
  if (deadline.kind == STK_DEADLINE_NONE)
    return STK_REAL (sem_wait) (semaphore);
  if (deadline.kind == STK_DEADLINE_TIMED)
    return STK_REAL (sem_timedwait) (semaphore, deadline.time);
  return STK_REAL (sem_clockwait) (semaphore, deadline.clock, deadline.time);
}

static void
on_cancelled (void *token)
{
  stk_wait_end (*(StkWaitToken *) token, STK_OUTCOME_ABANDONED);
}

static int
wait_for_semaphore (sem_t *semaphore, StkDeadline deadline, const void *caller)
{
  struct _pthread_cleanup_buffer cleanup;
  int saved_errno = errno;
  StkWaitToken token;
  int result;

  if (!stk_agent_records (STK_FEATURE_LOCKS) || !stk_deadline_is_valid (deadline))
    return wait_unobserved (semaphore, deadline);

  /* In glibc these two act on a cancellation even if they need not wait. */
  if (deadline.kind != STK_DEADLINE_CLOCK)
    pthread_testcancel ();
  if (STK_REAL (sem_trywait) (semaphore) == 0)
    return 0;
  errno = saved_errno;

  token = stk_agent_is_in_runtime (caller)
              ? stk_runtime_lock_begin_wait (semaphore, stk_deadline_get_flags (deadline), caller)
              : stk_wait_begin (semaphore, STK_SYNC_SEMAPHORE, stk_deadline_get_flags (deadline), 0,
                                caller);
  _pthread_cleanup_push (&cleanup, on_cancelled, &token);
  result = wait_unobserved (semaphore, deadline);
  _pthread_cleanup_pop (&cleanup, false);
  stk_wait_end (token, stk_outcome_from_error (result == 0 ? 0 : errno));
  return result;
}

STK_EXPORT int
sem_wait (sem_t *sem)
{
  return wait_for_semaphore (sem, STK_FOREVER, STK_CALLER);
}

STK_EXPORT int
sem_timedwait (sem_t *sem, const struct timespec *abstime)
{
  return wait_for_semaphore (sem, STK_UNTIL (abstime), STK_CALLER);
}

STK_EXPORT_SINCE (sem_clockwait, "2.30");

int
versioned_sem_clockwait (sem_t *sem, clockid_t clock, const struct timespec *abstime)
{
  return wait_for_semaphore (sem, STK_UNTIL_ON (clock, abstime), STK_CALLER);
}

/* glibc's semaphore is its value, the number of its waiters, and whether processes share it. */
static void
note_post (const sem_t *sem, const void *caller)
{
  const uint32_t *words = (const uint32_t *) sem;

  if (__atomic_load_n (&words[1], __ATOMIC_RELAXED) != 0)
    stk_wakeups_post ((uintptr_t) sem, words[2] != 0 ? STK_POST_SHARED : 0, caller);
}

STK_EXPORT int
sem_post (sem_t *sem)
{
  const void *lock;
  StkContention *contention =
      stk_agent_is_in_runtime (STK_CALLER) ? stk_runtime_lock_find_contention (sem, &lock) : NULL;
  StkSyncKind kind;
  StkClaim claim;
  int result;

  if (contention == NULL)
    {
      note_post (sem, STK_CALLER);
      return STK_REAL (sem_post) (sem);
    }

  kind = contention->kind;
  claim = stk_contention_claim (contention);
  result = STK_REAL (sem_post) (sem);
  stk_claim_send (&claim, lock, kind, 0);
  return result;
}

STK_EXPORT int
sem_init (sem_t *sem, int pshared, unsigned value)
{
  return stk_origin_note_created (sem, STK_CALLER, STK_REAL (sem_init) (sem, pshared, value));
}

/* glibc gives the special result to the last thread to arrive, which has not waited. Its
 * barrier's fourth word says whether processes share it.
 */
STK_EXPORT int
pthread_barrier_wait (pthread_barrier_t *barrier)
{
  bool is_shared = ((const uint32_t *) barrier)[3] != 0;
  StkWaitToken token = stk_wait_begin (barrier, STK_SYNC_BARRIER,
                                       is_shared ? STK_SYNC_BETWEEN_PROCESSES : 0, 0, STK_CALLER);
  int result = STK_REAL (pthread_barrier_wait) (barrier);

  stk_wait_end (token, result == 0 ? STK_OUTCOME_ACQUIRED : STK_OUTCOME_REFUSED);
  if (result == PTHREAD_BARRIER_SERIAL_THREAD)
    stk_wakeups_post_at ((uintptr_t) barrier, STK_POST_TO_ALL | (is_shared ? STK_POST_SHARED : 0),
                         STK_CALLER, token);
  return result;
}

STK_EXPORT int
pthread_barrier_init (pthread_barrier_t *barrier, const pthread_barrierattr_t *attr, unsigned count)
{
  return stk_origin_note_created (barrier, STK_CALLER,
                                  STK_REAL (pthread_barrier_init) (barrier, attr, count));
}
