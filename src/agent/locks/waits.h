/* What every wrapper does around a call that blocks, and after one that lets go of a lock.
 *
 * A waiter takes its stack before it blocks, while it has nothing better to do, and a holder after
 * it has let go. So neither makes the next waiter wait noticeably longer.
 */
#pragma once

#include "agent/locks/contention.h"
#include "agent/locks/sites.h"

/* Stands for the thread's open wait; 0 if that is not recorded. */
typedef uint64_t StkWaitToken;

typedef enum
{
  STK_OUTCOME_ACQUIRED,
  STK_OUTCOME_GAVE_UP,
  STK_OUTCOME_ABANDONED, /* the waiting call has not returned, so the stack is no longer its own */
  STK_OUTCOME_REFUSED,   /* the call failed without waiting */
} StkOutcome;

/* Locks that the thread holds and that have no field for their holder. */
typedef struct
{
  uint32_t count;
  const volatile void *locks[STK_MAX_HELD_LOCKS];
  uint64_t first_shares_ns[STK_MAX_HELD_LOCKS]; /* of a reader */
} StkHeldLocks;

#pragma GCC visibility push(hidden)

extern STK_THREAD_LOCAL StkHeldLocks stk_held;

/* @flags are StkSyncFlags. @holder is a thread id, or 0. */
StkWaitToken stk_wait_begin (const volatile void *lock,
                             StkSyncKind kind,
                             unsigned flags,
                             int32_t holder,
                             const void *caller);
/* Returns the time, or 0 if the wait was not recorded. */
uint64_t stk_wait_end (StkWaitToken token, StkOutcome outcome);
/* For a waiter that has woken, and is about to try for the lock. It does here what would take long
 * once it has the lock. If the try fails, it resumes.
 */
void stk_wait_pause (StkWaitToken token);
void stk_wait_resume (StkWaitToken token);
/* Tells which mutex the open wait, for a condition, has to get back. */
void stk_wait_note_mutex (const void *mutex);
/* The wait has been one for @mutex since @since_ns, and counts among the waiters of @contention. */
void stk_wait_turn_to_mutex (StkWaitToken token,
                             const void *mutex,
                             StkContention *contention,
                             uint64_t since_ns);
/* The outcome that a pthread function's result stands for. */
StkOutcome stk_outcome_from_error (int error);
/* Ends a wait that a signal handler has interrupted or jumped out of, if there is one. */
void stk_waits_abandon (StkWriter *writer);
void stk_waits_fork_child (void);

/* @wait is the wait that lets go of the lock, whose stack then serves, or 0. */
void stk_claim_send (const StkClaim *claim,
                     const volatile void *lock,
                     StkSyncKind kind,
                     StkWaitToken wait);

/* Runs @function with @data if the thread is cancelled, or jumps out of a signal handler, before
 * the matching pop. The pthread_cleanup_push() macro would need libgcc, or miss the jumps.
 */
#pragma GCC visibility push(default)
void _pthread_cleanup_push (struct _pthread_cleanup_buffer *buffer,
                            void (*function) (void *),
                            void *data);
void _pthread_cleanup_pop (struct _pthread_cleanup_buffer *buffer, int execute);
#pragma GCC visibility pop

static inline void
stk_held_add (const volatile void *lock, uint64_t first_share_ns)
{
  uint32_t place = stk_held.count < STK_MAX_HELD_LOCKS ? stk_held.count : STK_MAX_HELD_LOCKS - 1;

  stk_held.locks[place] = lock;
  stk_held.first_shares_ns[place] = first_share_ns;
  stk_held.count = place + 1;
}

/* Returns the first share, or 0. */
static inline uint64_t
stk_held_remove (const volatile void *lock)
{
  uint32_t count = stk_held.count;

  for (uint32_t i = count; i-- > 0;)
    if (STK_LIKELY (stk_held.locks[i] == lock))
      {
        uint64_t first_share_ns = stk_held.first_shares_ns[i];

        stk_held.locks[i] = stk_held.locks[count - 1];
        stk_held.first_shares_ns[i] = stk_held.first_shares_ns[count - 1];
        stk_held.count = count - 1;
        return first_share_ns;
      }
  return 0;
}

#pragma GCC visibility pop
