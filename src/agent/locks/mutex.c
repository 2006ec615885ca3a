/* The wrappers of pthread mutexes. Each tries the lock first, and only a failed try is a wait. */
#include "agent/locks/mutex.h"

#include "agent/locks/condition.h"

#include <errno.h>
#include <string.h>

/* Parts of glibc's kind of a mutex. */
#define KIND_TYPE_MASK 3
#define KIND_ROBUST 16
#define KIND_PROCESS_SHARED 128
#define KIND_NO_ELISION 512

_Static_assert(offsetof (pthread_mutex_t, __data.__owner) == STK_MUTEX_OWNER_OFFSET, "");

/* Both stay false until the program starts its second thread. */
static bool has_rivals;
static bool may_take_directly;

static bool is_layout_known;

static int
get_kind (const pthread_mutex_t *mutex)
{
  return __atomic_load_n (&mutex->__data.__kind, __ATOMIC_RELAXED);
}

static int
get_owner (const pthread_mutex_t *mutex)
{
  return __atomic_load_n (&mutex->__data.__owner, __ATOMIC_RELAXED);
}

static int
lock_unobserved (pthread_mutex_t *mutex, StkDeadline deadline)
{
  if (deadline.kind == STK_DEADLINE_NONE)
    return STK_REAL (pthread_mutex_lock) (mutex);
  if (deadline.kind == STK_DEADLINE_TIMED)
    return STK_REAL (pthread_mutex_timedlock) (mutex, deadline.time);
  return STK_REAL (pthread_mutex_clocklock) (mutex, deadline.clock, deadline.time);
}

static __attribute__ ((noinline)) int
wait_for_mutex (pthread_mutex_t *mutex, StkDeadline deadline, const void *caller)
{
  StkWaitToken token = stk_wait_begin (mutex, STK_SYNC_MUTEX, stk_deadline_get_flags (deadline),
                                       get_owner (mutex), caller);
  int result = lock_unobserved (mutex, deadline);

  stk_wait_end (token, stk_outcome_from_error (result));
  return result;
}

/* glibc's trylock leaves a robust mutex locked for ever if it finds it unrecoverable. */
static int
try_lock (pthread_mutex_t *mutex)
{
  static const struct timespec long_ago;

  if (get_kind (mutex) & KIND_ROBUST)
    return STK_REAL (pthread_mutex_timedlock) (mutex, &long_ago);
  return STK_REAL (pthread_mutex_trylock) (mutex);
}

int
stk_mutex_lock (pthread_mutex_t *mutex, StkDeadline deadline, const void *caller)
{
  int result;

  if (!stk_agent_records (STK_FEATURE_LOCKS) || !stk_deadline_has_valid_clock (deadline))
    return lock_unobserved (mutex, deadline);

  result = try_lock (mutex);
  return result == EBUSY || result == ETIMEDOUT ? wait_for_mutex (mutex, deadline, caller) : result;
}

/* What glibc does to a default mutex that is free. Its trylock costs 4 ns more. */
static inline bool
take_directly (pthread_mutex_t *mutex)
{
  int unlocked = 0;

  if (!__atomic_compare_exchange_n (&mutex->__data.__lock, &unlocked, 1, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
    return false;

  mutex->__data.__owner = stk_agent_thread.tid;
  mutex->__data.__nusers++;
  return true;
}

/* Another preloaded library, such as a sanitizer's, must see every lock. */
void
stk_mutex_learn_layout (void)
{
  pthread_mutex_t ours = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_t theirs = PTHREAD_MUTEX_INITIALIZER;

  if (!stk_real_is_glibc_mutex)
    return;

  take_directly (&ours);
  STK_REAL (pthread_mutex_lock) (&theirs);
  is_layout_known = memcmp (ours.__size, theirs.__size, sizeof ours.__size) == 0;
  STK_REAL (pthread_mutex_unlock) (&theirs);
}

void
stk_mutex_expect_rivals (void)
{
  has_rivals = true;
  may_take_directly = is_layout_known;
}

STK_EXPORT int
pthread_mutex_lock (pthread_mutex_t *mutex)
{
  __typeof__ (pthread_mutex_lock) *real = stk_real[STK_REAL_pthread_mutex_lock];
  int kind = get_kind (mutex);

  if (STK_LIKELY (may_take_directly && (kind & ~KIND_NO_ELISION) == 0 && stk_agent_thread.tid != 0))
    return STK_LIKELY (take_directly (mutex)) ? 0 : wait_for_mutex (mutex, STK_FOREVER, STK_CALLER);

  /* In a process with one thread glibc's lock needs no atomic instruction, but its trylock does. */
  if (STK_LIKELY (!has_rivals && real != NULL && !(kind & KIND_PROCESS_SHARED)
                  && __atomic_load_n (&mutex->__data.__lock, __ATOMIC_RELAXED) == 0))
    return real (mutex);
  return stk_mutex_lock (mutex, STK_FOREVER, STK_CALLER);
}

STK_EXPORT int
pthread_mutex_timedlock (pthread_mutex_t *mutex, const struct timespec *abstime)
{
  return stk_mutex_lock (mutex, STK_UNTIL (abstime), STK_CALLER);
}

STK_EXPORT_SINCE (pthread_mutex_clocklock, "2.30");

int
versioned_pthread_mutex_clocklock (pthread_mutex_t *mutex,
                                   clockid_t clock,
                                   const struct timespec *abstime)
{
  return stk_mutex_lock (mutex, STK_UNTIL_ON (clock, abstime), STK_CALLER);
}

static bool
would_unlock_free_it (const pthread_mutex_t *mutex)
{
  switch (get_kind (mutex) & KIND_TYPE_MASK)
    {
    case PTHREAD_MUTEX_RECURSIVE:
      return get_owner (mutex) == stk_agent_thread.tid && mutex->__data.__count == 1;
    case PTHREAD_MUTEX_ERRORCHECK:
      return get_owner (mutex) == stk_agent_thread.tid;
    default:
      return true;
    }
}

StkClaim
stk_mutex_claim (pthread_mutex_t *mutex)
{
  StkWatch *watch = stk_watch_find (mutex);

  if (watch == NULL || !would_unlock_free_it (mutex))
    return (StkClaim){ 0 };

  if (atomic_load_explicit (&watch->woken, memory_order_relaxed) > 0)
    stk_condition_find_blocked (mutex, watch);
  return stk_watch_claim (watch);
}

/* Once it is unlocked, another thread may free the mutex: only its address is used from then on. */
static __attribute__ ((noinline)) int
unlock_watched (pthread_mutex_t *mutex)
{
  StkClaim claim = stk_mutex_claim (mutex);
  int result;

  if (claim.wait_ns == 0)
    return STK_REAL (pthread_mutex_unlock) (mutex);

  result = STK_REAL (pthread_mutex_unlock) (mutex);
  stk_claim_send (&claim, mutex, STK_SYNC_MUTEX, 0);
  return result;
}

int
stk_mutex_unlock (pthread_mutex_t *mutex)
{
  __typeof__ (pthread_mutex_unlock) *real = stk_real[STK_REAL_pthread_mutex_unlock];

  if (STK_UNLIKELY (stk_watch_may_exist (mutex) || real == NULL))
    return unlock_watched (mutex);
  return real (mutex);
}

STK_EXPORT int pthread_mutex_unlock (pthread_mutex_t *mutex)
    __attribute__ ((alias ("stk_mutex_unlock")));

STK_EXPORT int
pthread_mutex_init (pthread_mutex_t *mutex, const pthread_mutexattr_t *mutexattr)
{
  return stk_origin_note_created (mutex, STK_CALLER,
                                  STK_REAL (pthread_mutex_init) (mutex, mutexattr));
}

STK_EXPORT int
pthread_mutex_destroy (pthread_mutex_t *mutex)
{
  return stk_origin_note_destroyed (mutex, STK_REAL (pthread_mutex_destroy) (mutex));
}
