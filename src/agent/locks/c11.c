/* The wrappers of <threads.h>. glibc's mtx_t and cnd_t are its pthread types, and its functions
 * call the pthread ones directly, past the agent.
 */
#include "agent/locks/condition.h"
#include "agent/locks/mutex.h"

#include <errno.h>

STK_EXPORT_SINCE (mtx_init, "2.28");
STK_EXPORT_SINCE (mtx_destroy, "2.28");
STK_EXPORT_SINCE (mtx_lock, "2.28");
STK_EXPORT_SINCE (mtx_timedlock, "2.28");
STK_EXPORT_SINCE (mtx_unlock, "2.28");
STK_EXPORT_SINCE (cnd_init, "2.28");
STK_EXPORT_SINCE (cnd_destroy, "2.28");
STK_EXPORT_SINCE (cnd_wait, "2.28");
STK_EXPORT_SINCE (cnd_timedwait, "2.28");
STK_EXPORT_SINCE (cnd_signal, "2.28");
STK_EXPORT_SINCE (cnd_broadcast, "2.28");

static int
convert_error (int error)
{
  switch (error)
    {
    case 0:
      return thrd_success;
    case EBUSY:
      return thrd_busy;
    case ENOMEM:
      return thrd_nomem;
    case ETIMEDOUT:
      return thrd_timedout;
    default:
      return thrd_error;
    }
}

int
versioned_mtx_init (mtx_t *mutex, int type)
{
  return stk_origin_note_created (mutex, STK_CALLER, STK_REAL (mtx_init) (mutex, type));
}

void
versioned_mtx_destroy (mtx_t *mutex)
{
  stk_origin_note_destroyed (mutex, STK_REAL (pthread_mutex_destroy) ((pthread_mutex_t *) mutex));
}

int
versioned_mtx_lock (mtx_t *mutex)
{
  return convert_error (stk_mutex_lock ((pthread_mutex_t *) mutex, STK_FOREVER, STK_CALLER));
}

int
versioned_mtx_timedlock (mtx_t *mutex, const struct timespec *time)
{
  return convert_error (stk_mutex_lock ((pthread_mutex_t *) mutex, STK_UNTIL (time), STK_CALLER));
}

int
versioned_mtx_unlock (mtx_t *mutex)
{
  return convert_error (stk_mutex_unlock ((pthread_mutex_t *) mutex));
}

int
versioned_cnd_init (cnd_t *cond)
{
  int error = STK_REAL (pthread_cond_init) ((pthread_cond_t *) cond, NULL);

  return convert_error (stk_origin_note_created (cond, STK_CALLER, error));
}

void
versioned_cnd_destroy (cnd_t *cond)
{
  stk_origin_note_destroyed (cond, STK_REAL (pthread_cond_destroy) ((pthread_cond_t *) cond));
}

static int
wait_until (cnd_t *cond, mtx_t *mutex, StkDeadline deadline, const void *caller)
{
  return convert_error (stk_condition_wait ((pthread_cond_t *) cond, (pthread_mutex_t *) mutex,
                                            deadline, STK_ABI_CURRENT, caller));
}

int
versioned_cnd_wait (cnd_t *cond, mtx_t *mutex)
{
  return wait_until (cond, mutex, STK_FOREVER, STK_CALLER);
}

int
versioned_cnd_timedwait (cnd_t *cond, mtx_t *mutex, const struct timespec *time)
{
  return wait_until (cond, mutex, STK_UNTIL (time), STK_CALLER);
}

int
versioned_cnd_signal (cnd_t *cond)
{
  stk_condition_note_wake ((pthread_cond_t *) cond, STK_ABI_CURRENT, false, STK_CALLER);
  return convert_error (STK_REAL (pthread_cond_signal) ((pthread_cond_t *) cond));
}

int
versioned_cnd_broadcast (cnd_t *cond)
{
  stk_condition_note_wake ((pthread_cond_t *) cond, STK_ABI_CURRENT, true, STK_CALLER);
  return convert_error (STK_REAL (pthread_cond_broadcast) ((pthread_cond_t *) cond));
}
