/* The wrappers of pthread mutexes. Each tries the lock first, and only a failed try is a wait.
 *
 * A default mutex is locked and unlocked here, by glibc's protocol. That leaves room for the
 * recording outside the critical section, where it makes nobody else wait. Stacks show the exported
 * functions whose names end in pthread_mutex_lock or pthread_mutex_unlock as the program's own
 * work, so those reach each other and glibc's only by a tail call.
 */
#include "agent/locks/mutex.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>

/* Parts of glibc's kind of a mutex. */
#define KIND_TYPE_MASK 3
#define KIND_ROBUST 16
#define KIND_PROCESS_SHARED 128
#define KIND_NO_ELISION 512

/* A shorter hold may well be over before a woken thread even runs. */
#define MIN_BLOCKING_HOLD_NS 100000

#define ALWAYS_INLINE inline __attribute__ ((always_inline))
/* Exported only so that the name outlives stripping. */
#define STAND_IN __attribute__ ((visibility ("protected"), noinline))

/* The values of a default mutex's futex. */
enum
{
  UNLOCKED,
  LOCKED,
  CONTENDED,
};

_Static_assert(offsetof (pthread_mutex_t, __data.__owner) == STK_MUTEX_OWNER_OFFSET, "");

STAND_IN int stoker_as_pthread_mutex_lock (pthread_mutex_t *mutex, int state, const void *caller);
STAND_IN int stoker_as_pthread_mutex_unlock (pthread_mutex_t *mutex);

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

static bool
has_been_tried (const pthread_mutex_t *mutex)
{
  unsigned word = __atomic_load_n (&mutex->__data.__lock, __ATOMIC_RELAXED);

  return word == 2 || (word & FUTEX_WAITERS);
}

/* For the holder of a mutex that threads woken by a condition need, as it lets go. */
static void
find_blocked (const pthread_mutex_t *mutex, StkContention *contention)
{
  uint64_t since_ns =
      contention->signal_ns > contention->handed_ns ? contention->signal_ns : contention->handed_ns;
  uint64_t now_ns = stk_contention_now_ns ();
  int32_t n_woken = contention->woken;

  if (n_woken > 0 && now_ns >= since_ns + MIN_BLOCKING_HOLD_NS && has_been_tried (mutex))
    {
      int64_t later_ns = contention->n_blocked > 0 ? since_ns - contention->blocked_since_ns : 0;

      contention->woken -= n_woken;
      contention->blocked_since_ns = since_ns
                                     - later_ns / (int64_t) (contention->n_blocked + n_woken)
                                           * (int64_t) contention->n_blocked;
      contention->n_blocked += n_woken;
      stk_contention_join (contention, n_woken, since_ns);
    }
  contention->handed_ns = now_ns;
}

static ALWAYS_INLINE bool
may_handle_directly (int kind)
{
  return may_take_directly && (kind & ~KIND_NO_ELISION) == 0 && stk_agent_thread.tid != 0;
}

static ALWAYS_INLINE int
swap_state (pthread_mutex_t *mutex, int state)
{
  return __atomic_exchange_n (&mutex->__data.__lock, state, __ATOMIC_ACQ_REL);
}

static ALWAYS_INLINE void
become_owner (pthread_mutex_t *mutex)
{
  mutex->__data.__owner = stk_agent_thread.tid;
  mutex->__data.__nusers++;
}

/* Goes on after the mutex was found in @state. */
int
stoker_as_pthread_mutex_lock (pthread_mutex_t *mutex, int state, const void *caller)
{
  StkWaitToken token;

  if (state != CONTENDED && swap_state (mutex, CONTENDED) == UNLOCKED)
    {
      become_owner (mutex);
      return 0;
    }

  token = stk_wait_begin (mutex, STK_SYNC_MUTEX, 0, get_owner (mutex), caller);
  for (;;)
    {
      stk_syscall (SYS_futex, &mutex->__data.__lock, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
      stk_wait_pause (token);
      if (swap_state (mutex, CONTENDED) == UNLOCKED)
        break;
      stk_wait_resume (token);
    }
  become_owner (mutex);
  stk_wait_end (token, STK_OUTCOME_ACQUIRED);
  return 0;
}

static ALWAYS_INLINE int
lock_directly (pthread_mutex_t *mutex, const void *caller)
{
  int state = UNLOCKED;

  if (STK_UNLIKELY (!__atomic_compare_exchange_n (&mutex->__data.__lock, &state, LOCKED, false,
                                                  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
    return stoker_as_pthread_mutex_lock (mutex, state, caller);

  become_owner (mutex);
  return 0;
}

/* Another preloaded library, such as a sanitizer's, must see every lock. */
void
stk_mutex_learn_layout (void)
{
  pthread_mutex_t ours = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_t theirs = PTHREAD_MUTEX_INITIALIZER;

  if (!stk_real_is_glibc_mutex ())
    return;

  lock_directly (&ours, NULL);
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

  if (STK_LIKELY (may_handle_directly (kind)))
    return lock_directly (mutex, STK_CALLER);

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
  StkContention *contention = stk_contention_find (mutex);

  if (contention == NULL || !would_unlock_free_it (mutex))
    return (StkClaim){ 0 };

  if (atomic_load_explicit (&contention->woken, memory_order_relaxed) > 0)
    find_blocked (mutex, contention);
  return stk_contention_claim (contention);
}

/* Once it is unlocked, another thread may free the mutex: only its address is used from then on. */
static __attribute__ ((noinline)) int
unlock_contended (pthread_mutex_t *mutex)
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
stoker_as_pthread_mutex_unlock (pthread_mutex_t *mutex)
{
  StkContention *contention = stk_contention_find (mutex);
  bool has_sleepers;
  StkClaim claim;

  if (contention == NULL || !may_handle_directly (get_kind (mutex)))
    return unlock_contended (mutex);
  if (atomic_load_explicit (&contention->woken, memory_order_relaxed) > 0)
    find_blocked (mutex, contention);

  mutex->__data.__owner = 0;
  mutex->__data.__nusers--;
  has_sleepers = swap_state (mutex, UNLOCKED) == CONTENDED;
  claim = stk_contention_claim (contention);
  if (has_sleepers)
    stk_syscall (SYS_futex, &mutex->__data.__lock, FUTEX_WAKE_PRIVATE, 1);
  if (claim.wait_ns != 0)
    stk_claim_send (&claim, mutex, STK_SYNC_MUTEX, 0);
  return 0;
}

int
stk_mutex_unlock (pthread_mutex_t *mutex)
{
  __typeof__ (pthread_mutex_unlock) *real = stk_real[STK_REAL_pthread_mutex_unlock];

  if (STK_UNLIKELY (stk_contention_may_exist (mutex) || real == NULL))
    return stoker_as_pthread_mutex_unlock (mutex);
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
