#include "agent/locks/rwlock.h"

#include "agent/locks/real.h"
#include "agent/locks/waits.h"

/* Since glibc 2.25 the readers are above three flags in the first word. Before, in the second. */
#define READER_SHIFT 3

_Static_assert(offsetof (pthread_rwlock_t, __data.__cur_writer) == STK_RWLOCK_WRITER_OFFSET, "");

static bool has_old_layout;

void
stk_rwlock_learn_layout (void)
{
  pthread_rwlock_t probe = PTHREAD_RWLOCK_INITIALIZER;

  STK_REAL (pthread_rwlock_rdlock) (&probe);
  has_old_layout = probe.__data.__readers >> READER_SHIFT != 1;
  STK_REAL (pthread_rwlock_unlock) (&probe);
}

/* For one of them. */
static uint32_t
count_readers (const pthread_rwlock_t *rwlock)
{
  uint32_t count = has_old_layout ? __atomic_load_n (&rwlock->__data.__writers, __ATOMIC_RELAXED)
                                  : __atomic_load_n (&rwlock->__data.__readers, __ATOMIC_RELAXED)
                                        >> READER_SHIFT;

  return count > 0 ? count : 1;
}

static int
get_writer (const pthread_rwlock_t *rwlock)
{
  return __atomic_load_n (&rwlock->__data.__cur_writer, __ATOMIC_RELAXED);
}

static int
note_reader (pthread_rwlock_t *rwlock, int result)
{
  StkContention *contention;

  if (STK_UNLIKELY (result != 0))
    return result;

  contention =
      STK_UNLIKELY (stk_contention_may_exist (rwlock)) ? stk_contention_find (rwlock) : NULL;
  stk_held_add (rwlock, contention != NULL
                            ? stk_contention_add_reader (contention, count_readers (rwlock))
                            : 0);
  return 0;
}

static int
lock_unobserved (pthread_rwlock_t *rwlock, bool is_shared, StkDeadline deadline)
{
  if (deadline.kind == STK_DEADLINE_NONE)
    return (is_shared ? STK_REAL (pthread_rwlock_rdlock)
                      : STK_REAL (pthread_rwlock_wrlock)) (rwlock);
  if (deadline.kind == STK_DEADLINE_TIMED)
    return (is_shared ? STK_REAL (pthread_rwlock_timedrdlock)
                      : STK_REAL (pthread_rwlock_timedwrlock)) (rwlock, deadline.time);
  return (is_shared
              ? STK_REAL (pthread_rwlock_clockrdlock)
              : STK_REAL (pthread_rwlock_clockwrlock)) (rwlock, deadline.clock, deadline.time);
}

static __attribute__ ((noinline)) int
wait_for_rwlock (pthread_rwlock_t *rwlock, bool is_shared, StkDeadline deadline, const void *caller)
{
  unsigned flags = stk_deadline_get_flags (deadline) | (is_shared ? STK_SYNC_SHARED : 0);
  StkWaitToken token = stk_wait_begin (rwlock, STK_SYNC_RWLOCK, flags, get_writer (rwlock), caller);
  int result = lock_unobserved (rwlock, is_shared, deadline);

  stk_wait_end (token, stk_outcome_from_error (result));
  return result;
}

static inline int
lock (pthread_rwlock_t *rwlock, bool is_shared, StkDeadline deadline, const void *caller)
{
  int result;

  if (!stk_agent_records (STK_FEATURE_LOCKS) || !stk_deadline_is_valid (deadline))
    return lock_unobserved (rwlock, is_shared, deadline);

  result = (is_shared ? STK_REAL (pthread_rwlock_tryrdlock)
                      : STK_REAL (pthread_rwlock_trywrlock)) (rwlock);
  if (STK_UNLIKELY (result != 0))
    result = wait_for_rwlock (rwlock, is_shared, deadline, caller);
  return is_shared ? note_reader (rwlock, result) : result;
}

STK_EXPORT int
pthread_rwlock_rdlock (pthread_rwlock_t *rwlock)
{
  return lock (rwlock, true, STK_FOREVER, STK_CALLER);
}

STK_EXPORT int
pthread_rwlock_wrlock (pthread_rwlock_t *rwlock)
{
  return lock (rwlock, false, STK_FOREVER, STK_CALLER);
}

STK_EXPORT int
pthread_rwlock_timedrdlock (pthread_rwlock_t *rwlock, const struct timespec *abstime)
{
  return lock (rwlock, true, STK_UNTIL (abstime), STK_CALLER);
}

STK_EXPORT int
pthread_rwlock_timedwrlock (pthread_rwlock_t *rwlock, const struct timespec *abstime)
{
  return lock (rwlock, false, STK_UNTIL (abstime), STK_CALLER);
}

STK_EXPORT_SINCE (pthread_rwlock_clockrdlock, "2.30");
STK_EXPORT_SINCE (pthread_rwlock_clockwrlock, "2.30");

int
versioned_pthread_rwlock_clockrdlock (pthread_rwlock_t *rwlock,
                                      clockid_t clock,
                                      const struct timespec *abstime)
{
  return lock (rwlock, true, STK_UNTIL_ON (clock, abstime), STK_CALLER);
}

int
versioned_pthread_rwlock_clockwrlock (pthread_rwlock_t *rwlock,
                                      clockid_t clock,
                                      const struct timespec *abstime)
{
  return lock (rwlock, false, STK_UNTIL_ON (clock, abstime), STK_CALLER);
}

STK_EXPORT int
pthread_rwlock_tryrdlock (pthread_rwlock_t *rwlock)
{
  return note_reader (rwlock, STK_REAL (pthread_rwlock_tryrdlock) (rwlock));
}

static __attribute__ ((noinline)) int
unlock_contended (pthread_rwlock_t *rwlock, uint64_t first_share_ns)
{
  StkContention *contention = stk_contention_find (rwlock);
  StkClaim claim = { 0 };
  int result;

  if (contention != NULL && get_writer (rwlock) != 0)
    claim = stk_contention_claim (contention);
  else if (contention != NULL)
    claim = stk_contention_claim_as_reader (contention, count_readers (rwlock), first_share_ns);

  result = STK_REAL (pthread_rwlock_unlock) (rwlock);
  stk_claim_send (&claim, rwlock, STK_SYNC_RWLOCK, 0);
  return result;
}

STK_EXPORT int
pthread_rwlock_unlock (pthread_rwlock_t *rwlock)
{
  uint64_t first_share_ns = stk_held_remove (rwlock);

  if (STK_UNLIKELY (stk_contention_may_exist (rwlock)))
    return unlock_contended (rwlock, first_share_ns);
  return STK_REAL (pthread_rwlock_unlock) (rwlock);
}

STK_EXPORT int
pthread_rwlock_init (pthread_rwlock_t *rwlock, const pthread_rwlockattr_t *attr)
{
  return stk_origin_note_created (rwlock, STK_CALLER,
                                  STK_REAL (pthread_rwlock_init) (rwlock, attr));
}

STK_EXPORT int
pthread_rwlock_destroy (pthread_rwlock_t *rwlock)
{
  return stk_origin_note_destroyed (rwlock, STK_REAL (pthread_rwlock_destroy) (rwlock));
}
