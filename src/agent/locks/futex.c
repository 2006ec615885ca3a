#include "agent/locks/futex.h"

#include "agent/locks/openmp.h"
#include "agent/locks/parking-lot.h"
#include "agent/locks/real.h"
#include "agent/locks/waits.h"
#include "agent/stacks.h"
#include "agent/wakeups/wakeups.h"

#include <errno.h>
#include <linux/futex.h>

#define MUTEX_CONTENDED 2U
#define PARKED UINT32_MAX

#define RWLOCK_HOLDERS 0x3fffffffU /* the number of readers, or all ones for a writer */
#define RWLOCK_READERS_WAITING 0x40000000U
#define RWLOCK_WRITERS_WAITING 0x80000000U
#define RWLOCK_MAX_LIKELY_READERS 4096

#define ARGUMENT_SETUP_SIZE 40
#define SHORT_SETUP_SIZE 20
#define MAX_RETRY_GAP_NS 10000000

typedef struct
{
  const uint32_t *word;
  long operation;
  long value;
  long timeout;
  long second_word;
  long third_value;
  const uint8_t *caller;
} Call;

typedef struct
{
  const uint32_t *lock;
  StkSyncKind kind;
  unsigned flags;
} Subject;

/* After a sleep the thread takes a mutex as contended, so its unlock always wakes. Another sleep
 * before that wake is thus part of the same wait.
 */
static STK_THREAD_LOCAL struct
{
  const uint32_t *mutex;
  uint64_t woke_ns;
} last_sleep;

static long
call_unobserved (const Call *call)
{
  return STK_REAL (syscall) (SYS_futex, call->word, call->operation, call->value, call->timeout,
                             call->second_word, call->third_value);
}

static bool
sets_argument (const uint8_t *end, size_t size, unsigned index, uint32_t value)
{
  return stk_agent_is_readable ((uintptr_t) end - size)
         && stk_agent_is_readable ((uintptr_t) end - 1)
         && stk_arch_sets_argument (end - size, end, index, value);
}

/* In older Rust all waits go through one function, whose second argument is the value. */
static __attribute__ ((noinline)) bool
is_handed_constant (const Call *call)
{
  StkWriter *writer =
      (int) call->operation == FUTEX_WAIT_BITSET_PRIVATE ? stk_agent_enter () : NULL;
  StkUnwindRegisters registers;
  uintptr_t outer_caller;
  StkFrames frames;

  if (writer == NULL)
    return false;
  stk_unwind_registers_from_here (&registers);
  frames = stk_writer_unwind (writer, &registers, false);
  outer_caller = frames.count > 1 ? frames.addresses[1] + 1 : 0;
  stk_agent_leave (writer);

  return outer_caller != 0
         && sets_argument ((const uint8_t *) outer_caller, SHORT_SETUP_SIZE, 1, call->value);
}

static bool
passes_constant (const Call *call)
{
  static STK_THREAD_LOCAL const uint8_t *known_caller;
  static STK_THREAD_LOCAL uint32_t known_value;

  if (call->caller == known_caller && (uint32_t) call->value == known_value)
    return true;
  if (!sets_argument (call->caller, ARGUMENT_SETUP_SIZE, 3, call->value))
    return is_handed_constant (call);
  known_caller = call->caller;
  known_value = call->value;
  return true;
}

static bool
is_mutex_wait (const Call *call)
{
  return (uint32_t) call->value == MUTEX_CONTENDED && passes_constant (call);
}

static bool
is_held_rwlock (uint32_t state)
{
  uint32_t holders = state & RWLOCK_HOLDERS;

  return holders == RWLOCK_HOLDERS
         || (holders > 0 && holders < RWLOCK_MAX_LIKELY_READERS
             && (state & RWLOCK_WRITERS_WAITING));
}

static bool
is_reader_wait (const Call *call)
{
  uint32_t state = call->value;

  return (state & RWLOCK_READERS_WAITING) && is_held_rwlock (state)
         && (state != PARKED || !passes_constant (call));
}

static StkContention *
find_contention (const uint32_t *lock, StkSyncKind kind)
{
  StkContention *contention = stk_contention_find (lock);

  return contention != NULL && contention->kind == kind ? contention : NULL;
}

static bool
is_writer_wait (const Call *call)
{
  const uint32_t *lock = call->word - 1;
  uint32_t state;

  if ((uintptr_t) lock % sizeof *lock != 0 || !stk_agent_is_readable ((uintptr_t) lock))
    return false;

  /* Much else is all ones too, but then readers are waiting, who have been seen. */
  state = __atomic_load_n (lock, __ATOMIC_RELAXED);
  if (state == UINT32_MAX)
    return find_contention (lock, STK_SYNC_FUTEX_RWLOCK) != NULL;
  return (state & RWLOCK_WRITERS_WAITING) && is_held_rwlock (state);
}

static Subject
identify (const Call *call)
{
  bool may_be_rust = (int) call->operation == FUTEX_WAIT_BITSET_PRIVATE;
  StkParking parking = (int) call->operation == FUTEX_WAIT_PRIVATE && (uint32_t) call->value == 1
                           ? stk_parking_lot_park (call->word)
                           : (StkParking){ 0 };

  if (parking.lock != NULL)
    return (Subject){ parking.lock, parking.kind,
                      parking.flags | (call->timeout != 0 ? STK_SYNC_TIMED : 0) };
  if (call->timeout != 0)
    return (Subject){ call->word, STK_SYNC_FUTEX, STK_SYNC_TIMED };
  if (is_mutex_wait (call))
    {
      bool is_retry = call->word == last_sleep.mutex
                      && stk_agent_now_ns () - last_sleep.woke_ns < MAX_RETRY_GAP_NS;

      return (Subject){ call->word, STK_SYNC_FUTEX_MUTEX, is_retry ? STK_SYNC_RETRY : 0 };
    }
  if (may_be_rust && is_reader_wait (call))
    return (Subject){ call->word, STK_SYNC_FUTEX_RWLOCK, STK_SYNC_SHARED };
  if (may_be_rust && is_writer_wait (call))
    return (Subject){ call->word - 1, STK_SYNC_FUTEX_RWLOCK, 0 };
  return (Subject){ call->word, STK_SYNC_FUTEX, 0 };
}

static StkOutcome
get_outcome (const Subject *subject, long result)
{
  /* The word had changed. A lock was held all the same, but nobody has idled. */
  if (result < 0 && errno == EAGAIN && !stk_sync_is_idle (subject->kind))
    return STK_OUTCOME_ACQUIRED;
  return stk_outcome_from_error (result < 0 ? errno : 0);
}

static long
observe_wait (const Call *call)
{
  Subject subject = identify (call);
  StkWaitToken token = stk_wait_begin (subject.lock, subject.kind, subject.flags, 0, call->caller);
  long result = call_unobserved (call);
  uint64_t end_ns = stk_wait_end (token, get_outcome (&subject, result));

  if (subject.kind == STK_SYNC_FUTEX_MUTEX && subject.lock == call->word)
    {
      last_sleep.mutex = call->word;
      last_sleep.woke_ns = end_ns;
    }
  return result;
}

/* The lock is free already, and so may be its memory: only the address is used. */
static long
observe_wake (const Call *call)
{
  const uint32_t *parked_for = stk_parking_lot_unpark (call->word);
  const uint32_t *lock = parked_for != NULL ? parked_for : call->word;
  StkContention *contention = stk_contention_find (lock);
  StkSyncKind kind;
  StkClaim claim;
  long result;

  if (lock == last_sleep.mutex)
    last_sleep.mutex = NULL;
  if (contention == NULL)
    contention = find_contention (--lock, STK_SYNC_FUTEX_RWLOCK);
  if (contention == NULL)
    {
      stk_wakeups_post ((uintptr_t) call->word,
                        ((int) call->value > 1 ? STK_POST_TO_ALL : 0)
                            | (call->operation & FUTEX_PRIVATE_FLAG ? 0 : STK_POST_SHARED),
                        call->caller);
      return call_unobserved (call);
    }

  kind = contention->kind;
  claim = stk_contention_claim (contention);
  result = call_unobserved (call);
  stk_claim_send (&claim, lock, kind, 0);
  return result;
}

long
stk_futex_observe (const void *caller, long a, long b, long c, long d, long e, long f)
{
  const Call call = { (const uint32_t *) a, b, c, d, e, f, caller };

  /* The wrapper of the critical section has this wait already. */
  if (stk_openmp_is_inside ())
    return call_unobserved (&call);

  switch ((int) call.operation & FUTEX_CMD_MASK)
    {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
      return observe_wait (&call);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
      return observe_wake (&call);
    default:
      return call_unobserved (&call);
    }
}
