#include "agent/locks/waits.h"

#include "agent/runtime/runtime.h"
#include "agent/sampler/bursts.h"

#include <errno.h>

/* A wait this long weighs too much to do with a borrowed stack, and can afford its own. */
#define LONG_CONTENTION_NS 200000
#define LONG_IDLING_NS 2000000

/* What a waiter learnt as it left the lock's entry. */
typedef struct
{
  uint64_t time_ns; /* 0 while it waits */
  uint64_t claim_ns;
  int32_t claimer;
  bool has_delay;
} Ending;

typedef struct
{
  StkSyncWait wait; /* there is none while its begin_ns is 0 */
  Ending ending;
  StkContention *contention;
  StkLocksStatus *status;
  const volatile void *announced;
} Waiter;

static STK_THREAD_LOCAL Waiter waiter;
STK_THREAD_LOCAL StkHeldLocks stk_held;

static void
set_status_open (uint64_t since_ns)
{
  if (waiter.status != NULL)
    atomic_store_explicit (&waiter.status->open_since_ns, since_ns, memory_order_release);
  /* The recorder must not see the next wait's fields under this one's time. */
  atomic_thread_fence (memory_order_release);
}

static void
publish_status (StkLocksStatus *status)
{
  status->wait = waiter.wait;
  status->mutex = 0;
  status->n_held = stk_held.count;
  for (uint32_t i = 0; i < stk_held.count; i++)
    status->held[i] = (uintptr_t) stk_held.locks[i];
  waiter.status = status;
  set_status_open (waiter.wait.begin_ns);
}

static void
send_wait (
    StkWriter *writer, uint64_t end_ns, uint64_t delay_ns, uint64_t claim_ns, uint64_t now_ns)
{
  StkWaitMessage *message = stk_writer_begin (writer, STK_MESSAGE_WAIT, 0, sizeof *message);

  if (message == NULL)
    return;

  message->wait = waiter.wait;
  message->end_ns = end_ns;
  message->delay_ns = delay_ns;
  message->claim_ns = claim_ns;
  stk_writer_send_at (writer, &message->header, now_ns);
}

static bool
own_stack_if_long (StkWriter *writer, uint64_t end_ns)
{
  StkSyncWait *wait = &waiter.wait;
  uint64_t long_ns = stk_sync_is_idle (wait->kind)
                         ? LONG_IDLING_NS
                         : LONG_CONTENTION_NS * stk_agent_get_stack_cost ();

  if (!(wait->flags & STK_SYNC_STACK_SAMPLED) || end_ns - wait->begin_ns < long_ns)
    return false;

  wait->stack = stk_writer_capture_stack (writer);
  wait->flags &= ~STK_SYNC_STACK_SAMPLED;
  return true;
}

static void
stop_waiting (StkOutcome outcome)
{
  StkContention *contention = waiter.contention;
  Ending *ending = &waiter.ending;

  /* First, or the recorder could find the wait open at a time after its end. */
  set_status_open (0);
  *ending =
      (Ending){ outcome == STK_OUTCOME_REFUSED ? waiter.wait.begin_ns : stk_contention_now_ns () };
  if (contention == NULL)
    return;

  ending->has_delay = stk_contention_leave (contention, ending->time_ns);
  ending->claim_ns = contention->claim_ns;
  ending->claimer = contention->claimer;
  if (outcome == STK_OUTCOME_ACQUIRED)
    contention->handed_ns = ending->time_ns;
}

static uint64_t
finish_wait (StkWriter *writer, StkOutcome outcome)
{
  StkSyncWait *wait = &waiter.wait;
  const Ending *ending = &waiter.ending;
  bool is_ending_latest = ending->time_ns != 0;
  uint64_t delay_ns = 0;

  if (ending->time_ns == 0)
    stop_waiting (outcome);
  waiter.status = NULL;
  wait->flags |= outcome == STK_OUTCOME_GAVE_UP ? STK_SYNC_GAVE_UP : 0;

  if (outcome == STK_OUTCOME_ACQUIRED && ending->has_delay)
    delay_ns = stk_contention_take_delay (waiter.contention, wait->begin_ns, ending->time_ns);
  if (wait->holder == 0 && ending->claim_ns >= wait->begin_ns)
    wait->holder = ending->claimer;

  if (outcome != STK_OUTCOME_ABANDONED && own_stack_if_long (writer, ending->time_ns))
    is_ending_latest = false;
  if (outcome != STK_OUTCOME_REFUSED)
    send_wait (writer, ending->time_ns, delay_ns, ending->claim_ns,
               is_ending_latest ? ending->time_ns : stk_agent_now_ns ());
  stk_sampler_catch_up (writer, wait->stack, ending->time_ns);
  wait->begin_ns = 0;
  return ending->time_ns;
}

void
stk_waits_abandon (StkWriter *writer)
{
  if (STK_UNLIKELY (waiter.wait.begin_ns != 0))
    finish_wait (writer, STK_OUTCOME_ABANDONED);
}

static void
describe_lock (StkWriter *writer, const volatile void *lock)
{
  waiter.wait.address = (uintptr_t) lock;
  waiter.wait.origin = stk_origin_find (lock);
  if (lock != waiter.announced)
    stk_writer_announce_module (writer, (uintptr_t) lock);
  waiter.announced = lock;
}

StkWaitToken
stk_wait_begin (
    const volatile void *lock, StkSyncKind kind, unsigned flags, int32_t holder, const void *caller)
{
  bool is_idle = stk_sync_is_idle (kind);
  StkSiteStack stack;
  StkWriter *writer;
  uint64_t begin_ns;
  StkRing *ring;

  /* The mutexes and conditions within a global lock are none of the program's. */
  if (!stk_agent_records (STK_FEATURE_LOCKS)
      || (kind < STK_SYNC_GLOBAL_LOCK && stk_agent_is_machine_caller (caller))
      || (kind != STK_SYNC_GLOBAL_LOCK && stk_agent_is_in_runtime (lock)
          && stk_agent_find_global_lock (lock).size != 0)
      || (writer = stk_agent_enter ()) == NULL)
    return 0;

  stk_waits_abandon (writer);
  begin_ns = stk_contention_now_ns ();
  if ((ring = stk_writer_get_ring (writer)) == NULL)
    {
      stk_agent_leave (writer);
      return 0;
    }

  waiter.contention = is_idle ? NULL : stk_contention_ensure (lock, kind);
  if (waiter.contention != NULL)
    stk_contention_join (waiter.contention, 1, begin_ns);

  stack = stk_site_get_stack (writer, is_idle ? STK_SITE_IDLING : STK_SITE_CONTENTION, caller,
                              begin_ns);
  waiter.wait = (StkSyncWait){
    .stack = stack.key,
    .begin_ns = begin_ns,
    .holder = holder,
    .kind = kind,
    .flags = flags | (stack.is_borrowed ? STK_SYNC_STACK_SAMPLED : 0),
  };
  waiter.ending.time_ns = 0;
  describe_lock (writer, lock);
  if (!stk_agent_thread.has_exited)
    publish_status (&ring->locks);
  stk_agent_leave (writer);
  return begin_ns;
}

/* Entering may find that this is a new process, which forgets the wait. */
static StkWriter *
enter_if_open (StkWaitToken token)
{
  StkWriter *writer = token != 0 ? stk_agent_enter () : NULL;

  if (writer == NULL || waiter.wait.begin_ns == token)
    return writer;

  stk_agent_leave (writer);
  return NULL;
}

uint64_t
stk_wait_end (StkWaitToken token, StkOutcome outcome)
{
  StkWriter *writer = enter_if_open (token);
  uint64_t end_ns;

  if (writer == NULL)
    return 0;

  end_ns = finish_wait (writer, outcome);
  stk_agent_leave (writer);
  return end_ns;
}

void
stk_wait_pause (StkWaitToken token)
{
  StkWriter *writer = enter_if_open (token);

  if (writer == NULL)
    return;

  stop_waiting (STK_OUTCOME_ACQUIRED);
  stk_agent_leave (writer);
}

void
stk_wait_resume (StkWaitToken token)
{
  StkWriter *writer = enter_if_open (token);

  if (writer == NULL)
    return;

  if (waiter.contention != NULL)
    stk_contention_rejoin (waiter.contention, waiter.ending.time_ns);
  waiter.ending.time_ns = 0;
  set_status_open (waiter.wait.begin_ns);
  stk_agent_leave (writer);
}

void
stk_wait_note_mutex (const void *mutex)
{
  if (waiter.status != NULL)
    waiter.status->mutex = (uintptr_t) mutex;
}

void
stk_wait_turn_to_mutex (StkWaitToken token,
                        const void *mutex,
                        StkContention *contention,
                        uint64_t since_ns)
{
  StkWriter *writer = enter_if_open (token);

  if (writer == NULL)
    {
      stk_contention_leave (contention, stk_contention_now_ns ());
      return;
    }

  if (since_ns < token)
    since_ns = token;
  set_status_open (0);
  send_wait (writer, since_ns, 0, 0, stk_agent_now_ns ());

  describe_lock (writer, mutex);
  waiter.wait.begin_ns = since_ns;
  waiter.wait.kind = STK_SYNC_MUTEX;
  waiter.wait.flags &= ~STK_SYNC_TIMED;
  waiter.contention = contention;
  finish_wait (writer, STK_OUTCOME_ACQUIRED);
  stk_agent_leave (writer);
}

StkOutcome
stk_outcome_from_error (int error)
{
  switch (error)
    {
    case 0:
    case EOWNERDEAD:
      return STK_OUTCOME_ACQUIRED;
    case EINTR:
    case ENOTRECOVERABLE:
    case ETIMEDOUT:
      return STK_OUTCOME_GAVE_UP;
    default:
      return STK_OUTCOME_REFUSED;
    }
}

void
stk_waits_fork_child (void)
{
  waiter = (Waiter){ 0 };
}

void
stk_claim_send (const StkClaim *claim,
                const volatile void *lock,
                StkSyncKind kind,
                StkWaitToken wait)
{
  StkClaimMessage *message;
  StkWriter *writer;
  StkStackKey stack;

  if (claim->wait_ns == 0 || !stk_agent_records (STK_FEATURE_LOCKS)
      || (writer = stk_agent_enter ()) == NULL)
    return;

  stack = wait != 0 ? waiter.wait.stack : stk_site_capture_holder (writer);
  message = stk_writer_begin (writer, STK_MESSAGE_CLAIM, kind, sizeof *message);
  if (message != NULL)
    {
      message->address = (uintptr_t) lock;
      message->origin = stk_origin_find (lock);
      message->stack = stack;
      message->since_ns = claim->since_ns;
      message->claim_ns = claim->claim_ns;
      message->wait_ns = claim->wait_ns;
      message->is_by_reader = claim->is_by_reader;
      stk_writer_send (writer, &message->header);
    }
  stk_agent_leave (writer);
}
