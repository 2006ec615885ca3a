/* The wrappers of pthread spinlocks. */
#include "agent/locks/real.h"
#include "agent/locks/waits.h"

static __attribute__ ((noinline)) int
spin (pthread_spinlock_t *lock, const void *caller)
{
  StkWaitToken token = stk_wait_begin (lock, STK_SYNC_SPINLOCK, 0, 0, caller);
  int result = STK_REAL (pthread_spin_lock) (lock);

  stk_wait_end (token, stk_outcome_from_error (result));
  return result;
}

static int
note_holder (pthread_spinlock_t *lock, int result)
{
  if (STK_LIKELY (result == 0))
    stk_held_add (lock, 0);
  return result;
}

STK_EXPORT int
pthread_spin_lock (pthread_spinlock_t *lock)
{
  if (!stk_agent_records (STK_FEATURE_LOCKS))
    return STK_REAL (pthread_spin_lock) (lock);
  return note_holder (lock,
                      STK_REAL (pthread_spin_trylock) (lock) == 0 ? 0 : spin (lock, STK_CALLER));
}

STK_EXPORT int
pthread_spin_trylock (pthread_spinlock_t *lock)
{
  return note_holder (lock, STK_REAL (pthread_spin_trylock) (lock));
}

static __attribute__ ((noinline)) int
unlock_contended (pthread_spinlock_t *lock)
{
  StkContention *contention = stk_contention_find (lock);
  StkClaim claim = contention != NULL ? stk_contention_claim (contention) : (StkClaim){ 0 };
  int result = STK_REAL (pthread_spin_unlock) (lock);

  stk_claim_send (&claim, lock, STK_SYNC_SPINLOCK, 0);
  return result;
}

STK_EXPORT int
pthread_spin_unlock (pthread_spinlock_t *lock)
{
  stk_held_remove (lock);
  if (STK_UNLIKELY (stk_contention_may_exist (lock)))
    return unlock_contended (lock);
  return STK_REAL (pthread_spin_unlock) (lock);
}

STK_EXPORT int
pthread_spin_init (pthread_spinlock_t *lock, int pshared)
{
  return stk_origin_note_created (lock, STK_CALLER, STK_REAL (pthread_spin_init) (lock, pshared));
}

STK_EXPORT int
pthread_spin_destroy (pthread_spinlock_t *lock)
{
  return stk_origin_note_destroyed (lock, STK_REAL (pthread_spin_destroy) (lock));
}
