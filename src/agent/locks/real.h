/* Locks are used before the agent has started, and most programs use few of their functions. So
 * each real one is found by itself, at its first use. */
#pragma once

#include "agent/agent.h"

#include <semaphore.h>
#include <threads.h>
#include <unistd.h>

#define STK_REAL_FUNCTIONS(X)                                                                      \
  X (pthread_mutex_lock)                                                                           \
  X (pthread_mutex_trylock)                                                                        \
  X (pthread_mutex_unlock)                                                                         \
  X (pthread_mutex_timedlock)                                                                      \
  X (pthread_mutex_init)                                                                           \
  X (pthread_mutex_destroy)                                                                        \
  X (pthread_rwlock_rdlock)                                                                        \
  X (pthread_rwlock_wrlock)                                                                        \
  X (pthread_rwlock_tryrdlock)                                                                     \
  X (pthread_rwlock_trywrlock)                                                                     \
  X (pthread_rwlock_timedrdlock)                                                                   \
  X (pthread_rwlock_timedwrlock)                                                                   \
  X (pthread_rwlock_unlock)                                                                        \
  X (pthread_rwlock_init)                                                                          \
  X (pthread_rwlock_destroy)                                                                       \
  X (pthread_spin_lock)                                                                            \
  X (pthread_spin_trylock)                                                                         \
  X (pthread_spin_unlock)                                                                          \
  X (pthread_spin_init)                                                                            \
  X (pthread_spin_destroy)                                                                         \
  X (pthread_barrier_wait)                                                                         \
  X (pthread_barrier_init)                                                                         \
  X (sem_wait)                                                                                     \
  X (sem_trywait)                                                                                  \
  X (sem_timedwait)                                                                                \
  X (sem_post)                                                                                     \
  X (sem_init)                                                                                     \
  X (syscall)                                                                                      \
  X (pthread_mutex_clocklock)                                                                      \
  X (pthread_rwlock_clockrdlock)                                                                   \
  X (pthread_rwlock_clockwrlock)                                                                   \
  X (pthread_cond_clockwait)                                                                       \
  X (sem_clockwait)                                                                                \
  X (mtx_init)

/* glibc has these in two versions, whose condition variables are laid out differently. */
#define STK_REAL_CONDITION_FUNCTIONS(X)                                                            \
  X (pthread_cond_wait)                                                                            \
  X (pthread_cond_timedwait)                                                                       \
  X (pthread_cond_signal)                                                                          \
  X (pthread_cond_broadcast)                                                                       \
  X (pthread_cond_init)                                                                            \
  X (pthread_cond_destroy)

#define STK_REAL_ID(name) STK_REAL_##name,
#define STK_REAL_IDS(name) STK_REAL_##name, STK_REAL_OLD_##name,

typedef enum
{
  STK_REAL_CONDITION_FUNCTIONS (STK_REAL_IDS) STK_REAL_FUNCTIONS (STK_REAL_ID) STK_N_REAL
} StkRealId;

typedef enum
{
  STK_ABI_CURRENT,
  STK_ABI_OLD,
} StkConditionAbi;

#pragma GCC visibility push(hidden)

extern void *stk_real[STK_N_REAL];

void stk_real_start (void);
/* Whether no other library wraps pthread_mutex_lock(). */
bool stk_real_is_glibc_mutex (void);
/* It does not start the agent, as the caller may be an allocator that is half set up. */
__attribute__ ((cold)) void *stk_real_resolve (StkRealId id);

static inline void *
stk_real_get (StkRealId id)
{
  return STK_LIKELY (stk_real[id] != NULL) ? stk_real[id] : stk_real_resolve (id);
}

#pragma GCC visibility pop

#define STK_REAL(name) ((__typeof__ (name) *) stk_real_get (STK_REAL_##name))
#define STK_REAL_OF_ABI(name, abi) ((__typeof__ (name) *) stk_real_get (STK_REAL_##name + (abi)))

/* Declares the wrapper versioned_NAME of a function that came with glibc @version. Only callers
 * that were linked against glibc's reach it. Those that probe for the name on an older glibc, or
 * take it from a library of their own, don't.
 */
#define STK_EXPORT_SINCE(name, version)                                                            \
  STK_EXPORT __typeof__ (name) versioned_##name;                                                   \
  __asm__(".symver versioned_" #name "," #name "@GLIBC_" version);                                 \
  __asm__(".symver versioned_" #name "," #name "@GLIBC_2.34")

typedef enum
{
  STK_DEADLINE_NONE,
  STK_DEADLINE_TIMED,
  STK_DEADLINE_CLOCK,
} StkDeadlineKind;

/* Which of a function's three variants was called, and with what. */
typedef struct
{
  StkDeadlineKind kind;
  clockid_t clock;
  const struct timespec *time;
} StkDeadline;

#define STK_FOREVER ((StkDeadline){ STK_DEADLINE_NONE, CLOCK_REALTIME, NULL })
#define STK_UNTIL(time) ((StkDeadline){ STK_DEADLINE_TIMED, CLOCK_REALTIME, time })
#define STK_UNTIL_ON(clock, time) ((StkDeadline){ STK_DEADLINE_CLOCK, clock, time })

/* glibc may reject a bad deadline even though the lock is free, so then it must not be tried. */
static inline bool
stk_deadline_has_valid_clock (StkDeadline self)
{
  return self.clock == CLOCK_REALTIME || self.clock == CLOCK_MONOTONIC;
}

static inline bool
stk_deadline_is_valid (StkDeadline self)
{
  return stk_deadline_has_valid_clock (self)
         && (self.time == NULL || (unsigned long) self.time->tv_nsec < 1000000000);
}

static inline unsigned
stk_deadline_get_flags (StkDeadline self)
{
  return self.time != NULL ? STK_SYNC_TIMED : 0;
}
