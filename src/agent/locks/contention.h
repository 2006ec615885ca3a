/* A lock has no room to note who waits for it, yet its holder has to learn what waiting it has
 * caused. So each lock that has been waited for gets an entry in this side table.
 *
 * Waiters run up a debt: the number of waiters, integrated over time. It is one word, so joining,
 * leaving and claiming are one atomic addition each. A holder claims the debt as it lets go. On a
 * hot lock only whole quanta can be claimed and the rest stays, which samples the holders in
 * proportion to the waiting that they cause.
 *
 * The other fields are mostly guarded by the lock itself. Where they are not, a race can
 * misplace blame, but never change a wait or hold up a thread.
 */
#pragma once

#include "agent/agent.h"
#include "agent/locks/token-bucket.h"

#define STK_CONTENTION_BUCKET_BITS 9
#define STK_CONTENTION_WAYS 8
#define STK_CONTENTION_COUNT_BITS 14

_Static_assert(STK_N_RINGS < 1 << STK_CONTENTION_COUNT_BITS,
               "only threads with a ring are counted");

typedef struct
{
  /* The number of waiters, below the debt as it would have been at time 0. */
  _Alignas(64) _Atomic uint64_t state;
  uint64_t busy_since_ns;
  uint64_t claim_ns;
  uint64_t hot_until_ns;
  uint32_t quantum_ns;
  int32_t claimer;
  uint16_t kind;      /* StkSyncKind */
  bool is_told;       /* the recorder knows the lock */
  uint64_t handed_ns; /* when it last changed hands, as far as seen */
  /* Of an rwlock: what a reader owes that has held it since before anyone waited. */
  _Atomic uint64_t reader_share_ns;

  /* A holder reads this while others join and leave, so it is in another cache line. */
  _Alignas(64) _Atomic int32_t woken; /* of a mutex: threads that a condition has woken for it */
  StkTokenBucket claims;
  uint64_t signal_ns;        /* of a mutex: when the last of the woken was */
  uint64_t n_blocked;        /* the woken that count as its waiters */
  uint64_t blocked_since_ns; /* their mean */
  _Atomic uint64_t sleepers; /* of a condition: all of them, below those that have been woken */
  const void *mutex;         /* that they will need */
} StkContention;

typedef struct
{
  uint64_t wait_ns; /* 0 for no claim */
  uint64_t since_ns;
  uint64_t claim_ns;
  bool is_by_reader;
} StkClaim;

#pragma GCC visibility push(hidden)

/* A bucket fills from its start, and never empties. */
extern _Atomic uintptr_t stk_contention_keys[1 << STK_CONTENTION_BUCKET_BITS][STK_CONTENTION_WAYS];

static inline size_t
stk_hash_address (const volatile void *address, unsigned n_bits)
{
  return (uintptr_t) address * 0x9e3779b97f4a7c15U >> (64 - n_bits);
}

/* All that an unlock has to ask of a lock that was never waited for. */
static inline bool
stk_contention_may_exist (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_CONTENTION_BUCKET_BITS);

  return atomic_load_explicit (&stk_contention_keys[bucket][0], memory_order_relaxed) != 0;
}

/* The clock's fence would cost half as much again as the reading. */
static inline uint64_t
stk_contention_now_ns (void)
{
  return stk_clock_read_unfenced_ns (&stk_agent.clock);
}

static inline uint64_t
stk_contention_count_waiters (StkContention *self)
{
  return atomic_load_explicit (&self->state, memory_order_relaxed)
         % (1 << STK_CONTENTION_COUNT_BITS);
}

StkContention *stk_contention_find (const volatile void *lock);
/* May take over an entry that nobody uses. Returns NULL if there is none. */
StkContention *stk_contention_ensure (const volatile void *lock, StkSyncKind kind);
void stk_contention_forget_all (void);

void stk_contention_join (StkContention *self, uint64_t n_waiters, uint64_t begin_ns);
/* Returns whether stk_contention_take_delay() would find any. */
bool stk_contention_leave (StkContention *self, uint64_t end_ns);
/* Undoes stk_contention_leave(). */
void stk_contention_rejoin (StkContention *self, uint64_t end_ns);

/* For the only holder, as it lets go and before it wakes anybody. */
StkClaim stk_contention_claim (StkContention *self);
/* For a waiter that has got the lock: the debt since the last holder let go, if that was seen. */
uint64_t stk_contention_take_delay (StkContention *self, uint64_t begin_ns, uint64_t end_ns);

/* Readers share the debt of each moment equally. @n_readers includes the caller, who keeps the
 * result of the first call for the second.
 */
uint64_t stk_contention_add_reader (StkContention *self, uint32_t n_readers);
StkClaim
stk_contention_claim_as_reader (StkContention *self, uint32_t n_readers, uint64_t first_share_ns);

#pragma GCC visibility pop
