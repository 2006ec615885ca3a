#include "agent/locks/condition.h"

#include "agent/locks/mutex.h"
#include "agent/locks/parking.h"
#include "agent/locks/runtime-locks.h"
#include "agent/wakeups/wakeups.h"

#include <errno.h>
#include <linux/futex.h>

#define ONE_WOKEN (UINT64_C (1) << 32)
#define ONE_WAITER 8 /* in glibc's count */

typedef struct
{
  pthread_mutex_t *mutex;
  StkContention *contention; /* the condition's, or NULL */
  StkWaitToken token;
} Sleeper;

static uint32_t
count_woken (uint64_t sleepers)
{
  return sleepers / ONE_WOKEN;
}

static uint32_t
count_unwoken (uint64_t sleepers)
{
  return (uint32_t) sleepers - count_woken (sleepers);
}

/* glibc has a word whose lowest bit says that processes share the condition, and whose higher bits
 * count its waiters. Its place differs between versions. Returns its index, or -1.
 */
static __attribute__ ((cold)) int
find_waiters_word (void)
{
  const pthread_condattr_t shared = { .__align = 1 };
  union
  {
    pthread_cond_t condition;
    uint32_t words[sizeof (pthread_cond_t) / sizeof (uint32_t)];
  } trial = { 0 };

  STK_REAL_OF_ABI (pthread_cond_init, STK_ABI_CURRENT) (&trial.condition, &shared);
  for (int i = 0; i < (int) STK_N_ELEMENTS (trial.words); i++)
    if (trial.words[i] == 1)
      return i;
  return -1;
}

/* Waiters in other processes are in no table of this one. Returns whether there may be any. */
static bool
post_if_shared (const pthread_cond_t *condition,
                StkConditionAbi abi,
                bool wakes_all,
                const void *caller)
{
  static _Atomic int place; /* the index plus 2, once it is known */
  uint32_t word;

  if (abi != STK_ABI_CURRENT || !stk_agent_records (STK_FEATURE_WAKEUPS))
    return false;
  if (STK_UNLIKELY (place == 0))
    place = find_waiters_word () + 2;
  if (place < 2)
    return false;

  word = __atomic_load_n ((const uint32_t *) condition + place - 2, __ATOMIC_RELAXED);
  if ((word & 1) && word >= ONE_WAITER)
    stk_wakeups_post ((uintptr_t) condition, STK_POST_SHARED | (wakes_all ? STK_POST_TO_ALL : 0),
                      caller);
  return word & 1;
}

void
stk_condition_note_wake (const pthread_cond_t *condition,
                         StkConditionAbi abi,
                         bool wakes_all,
                         const void *caller)
{
  bool is_shared = post_if_shared (condition, abi, wakes_all, caller);
  StkContention *contention = stk_contention_find (condition);
  const void *mutex;
  uint64_t sleepers;
  uint32_t n_woken;

  if (contention == NULL)
    return;

  if (!is_shared && count_unwoken (contention->sleepers) > 0)
    stk_wakeups_post ((uintptr_t) condition, wakes_all ? STK_POST_TO_ALL : 0, caller);
  sleepers = contention->sleepers;
  do
    {
      if (count_unwoken (sleepers) == 0)
        return;
      n_woken = wakes_all ? count_unwoken (sleepers) : 1;
      mutex = contention->mutex;
    }
  while (!atomic_compare_exchange_weak (&contention->sleepers, &sleepers,
                                        sleepers + n_woken * ONE_WOKEN));

  if (!stk_agent_is_machine_caller (caller)
      && (contention = stk_contention_ensure (mutex, STK_SYNC_MUTEX)) != NULL)
    {
      contention->signal_ns = stk_contention_now_ns ();
      contention->woken += n_woken;
    }
}

/* Returns whether the sleeper counts as one of the woken. It does if no other is left to. */
static bool
stop_sleeping (StkContention *contention, bool was_signalled)
{
  uint64_t sleepers = contention->sleepers;
  bool is_woken;

  do
    {
      if (sleepers == 0)
        return false;
      is_woken = count_woken (sleepers) > 0 && (was_signalled || count_unwoken (sleepers) == 0);
    }
  while (!atomic_compare_exchange_weak (&contention->sleepers, &sleepers,
                                        sleepers - 1 - is_woken * ONE_WOKEN));
  return is_woken;
}

static void
wake_up (const Sleeper *self, StkOutcome outcome)
{
  bool is_woken =
      self->contention != NULL && stop_sleeping (self->contention, outcome == STK_OUTCOME_ACQUIRED);
  StkContention *contention = stk_contention_find (self->mutex);
  uint64_t end_ns;

  if (is_woken && contention != NULL && contention->n_blocked > 0)
    {
      contention->n_blocked--;
      stk_wait_turn_to_mutex (outcome == STK_OUTCOME_ABANDONED ? 0 : self->token, self->mutex,
                              contention, contention->blocked_since_ns);
      stk_wait_end (self->token, outcome);
      return;
    }

  end_ns = stk_wait_end (self->token, outcome);
  if (contention != NULL && is_woken)
    contention->woken--;
  if (contention != NULL && end_ns != 0)
    contention->handed_ns = end_ns;
}

static void
on_cancelled (void *data)
{
  wake_up (data, STK_OUTCOME_ABANDONED);
}

static int
wait_unobserved (pthread_cond_t *condition,
                 pthread_mutex_t *mutex,
                 StkDeadline deadline,
                 StkConditionAbi abi)
{
  if (deadline.kind == STK_DEADLINE_NONE)
    return STK_REAL_OF_ABI (pthread_cond_wait, abi) (condition, mutex);
  if (deadline.kind == STK_DEADLINE_TIMED)
    return STK_REAL_OF_ABI (pthread_cond_timedwait, abi) (condition, mutex, deadline.time);
  return STK_REAL (pthread_cond_clockwait) (condition, mutex, deadline.clock, deadline.time);
}

static int
wait_observed (pthread_cond_t *condition,
               pthread_mutex_t *mutex,
               StkDeadline deadline,
               StkConditionAbi abi,
               const void *caller)
{
  Sleeper sleeper = {
    .mutex = mutex,
    .token = stk_wait_begin (condition, STK_SYNC_CONDITION, stk_deadline_get_flags (deadline), 0,
                             caller),
  };
  struct _pthread_cleanup_buffer cleanup;
  StkClaim claim;
  int result;

  if (sleeper.token == 0)
    return wait_unobserved (condition, mutex, deadline, abi);

  stk_wait_note_mutex (mutex);
  claim = stk_mutex_claim (mutex);
  stk_claim_send (&claim, mutex, STK_SYNC_MUTEX, sleeper.token);
  if ((sleeper.contention = stk_contention_ensure (condition, STK_SYNC_CONDITION)) != NULL)
    {
      sleeper.contention->mutex = mutex;
      sleeper.contention->is_told = true;
      sleeper.contention->busy_since_ns = sleeper.token;
      sleeper.contention->sleepers++;
    }

  _pthread_cleanup_push (&cleanup, on_cancelled, &sleeper);
  result = wait_unobserved (condition, mutex, deadline, abi);
  _pthread_cleanup_pop (&cleanup, false);
  wake_up (&sleeper, stk_outcome_from_error (result));
  return result;
}

int
stk_condition_wait (pthread_cond_t *condition,
                    pthread_mutex_t *mutex,
                    StkDeadline deadline,
                    StkConditionAbi abi,
                    const void *caller)
{
  StkParking parking;
  int result;

  if (stk_may_be_parking (caller)
      && stk_parking_begin (&parking, condition, stk_deadline_get_flags (deadline), caller))
    {
      result = wait_unobserved (condition, mutex, deadline, abi);
      stk_parking_end (&parking, stk_outcome_from_error (result));
      return result;
    }
  if (!stk_is_global_lock_condition (condition))
    return wait_observed (condition, mutex, deadline, abi, caller);

  stk_global_lock_before_wait (condition, caller);
  result = wait_unobserved (condition, mutex, deadline, abi);
  stk_global_lock_after_wait (condition);
  return result;
}

STK_EXPORT_SINCE (pthread_cond_clockwait, "2.30");

int
versioned_pthread_cond_clockwait (pthread_cond_t *cond,
                                  pthread_mutex_t *mutex,
                                  clockid_t clock,
                                  const struct timespec *abstime)
{
  return stk_condition_wait (cond, mutex, STK_UNTIL_ON (clock, abstime), STK_ABI_CURRENT,
                             STK_CALLER);
}

static int
call_wait (StkConditionAbi abi, const void *caller, pthread_cond_t *cond, pthread_mutex_t *mutex)
{
  return stk_condition_wait (cond, mutex, STK_FOREVER, abi, caller);
}

static int
call_timedwait (StkConditionAbi abi,
                const void *caller,
                pthread_cond_t *cond,
                pthread_mutex_t *mutex,
                const struct timespec *abstime)
{
  return stk_condition_wait (cond, mutex, STK_UNTIL (abstime), abi, caller);
}

static int
call_signal (StkConditionAbi abi, const void *caller, pthread_cond_t *cond)
{
  StkUnparking unparking;
  int result;

  if (stk_may_be_parking (caller) && (unparking = stk_parking_release (cond)).lock != NULL)
    {
      result = STK_REAL_OF_ABI (pthread_cond_signal, abi) (cond);
      stk_claim_send (&unparking.claim, unparking.lock, unparking.kind, 0);
      return result;
    }
  if (stk_is_global_lock_condition (cond))
    stk_global_lock_release (cond);
  else
    stk_condition_note_wake (cond, abi, false, caller);
  return STK_REAL_OF_ABI (pthread_cond_signal, abi) (cond);
}

static int
call_broadcast (StkConditionAbi abi, const void *caller, pthread_cond_t *cond)
{
  stk_condition_note_wake (cond, abi, true, caller);
  return STK_REAL_OF_ABI (pthread_cond_broadcast, abi) (cond);
}

static int
call_init (StkConditionAbi abi,
           const void *caller,
           pthread_cond_t *cond,
           const pthread_condattr_t *attr)
{
  return stk_origin_note_created (cond, caller,
                                  STK_REAL_OF_ABI (pthread_cond_init, abi) (cond, attr));
}

static int
call_destroy (StkConditionAbi abi, const void *caller, pthread_cond_t *cond)
{
  return stk_origin_note_destroyed (cond, STK_REAL_OF_ABI (pthread_cond_destroy, abi) (cond));
}

#define EXPORT_VERSION(name, abi, version, parameters, ...)                                        \
  STK_EXPORT int versioned_##name##_##abi parameters;                                              \
  int versioned_##name##_##abi parameters { return call_##name (abi, STK_CALLER, __VA_ARGS__); }   \
  __asm__(".symver versioned_" #name "_" #abi ",pthread_cond_" #name version)

#if STK_ARCH_HAS_OLD_VERSIONS
/* With only one of them, a caller that names no version would mix ours with glibc's other one. */
#define EXPORT_BOTH_VERSIONS(name, parameters, ...)                                                \
  EXPORT_VERSION (name, STK_ABI_OLD, "@" STK_ARCH_FIRST_GLIBC, parameters, __VA_ARGS__);           \
  EXPORT_VERSION (name, STK_ABI_CURRENT, "@@GLIBC_2.3.2", parameters, __VA_ARGS__)
#else
#define EXPORT_BOTH_VERSIONS(name, parameters, ...)                                                \
  EXPORT_VERSION (name, STK_ABI_CURRENT, "@@" STK_ARCH_FIRST_GLIBC, parameters, __VA_ARGS__)
#endif

EXPORT_BOTH_VERSIONS (wait, (pthread_cond_t * cond, pthread_mutex_t *mutex), cond, mutex);
EXPORT_BOTH_VERSIONS (timedwait,
                      (pthread_cond_t * cond, pthread_mutex_t *mutex, const struct timespec *time),
                      cond,
                      mutex,
                      time);
EXPORT_BOTH_VERSIONS (signal, (pthread_cond_t * cond), cond);
EXPORT_BOTH_VERSIONS (broadcast, (pthread_cond_t * cond), cond);
EXPORT_BOTH_VERSIONS (init, (pthread_cond_t * cond, const pthread_condattr_t *attr), cond, attr);
EXPORT_BOTH_VERSIONS (destroy, (pthread_cond_t * cond), cond);
