/* A side table of the locks that have been waited for, which tells a holder what it has caused.
 *
 * Waiters run up a debt: the number of waiters, integrated over time. It is one word, so joining,
 * leaving and claiming are one atomic addition each. A holder claims the debt as it lets go. On a
 * hot lock only whole quanta can be claimed and the rest stays, which samples the holders in
 * proportion to the waiting that they cause.
 *
 * The other fields are mostly guarded by the watched lock itself. Where they are not, a race can
 * misplace blame, but never change a wait or hold up a thread.
 */
#pragma once

#include "agent/agent.h"
#include "agent/locks/token-bucket.h"

#define STK_WATCH_BUCKET_BITS 9
#define STK_WATCH_WAYS 8
#define STK_WATCH_COUNT_BITS 14

_Static_assert(STK_N_RINGS < 1 << STK_WATCH_COUNT_BITS, "only threads with a ring are counted");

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
} StkWatch;

typedef struct
{
  uint64_t wait_ns; /* 0 for no claim */
  uint64_t since_ns;
  uint64_t claim_ns;
  bool is_by_reader;
} StkClaim;

#pragma GCC visibility push(hidden)

/* A bucket fills from its start, and never empties. */
extern _Atomic uintptr_t stk_watch_keys[1 << STK_WATCH_BUCKET_BITS][STK_WATCH_WAYS];

static inline size_t
stk_hash_address (const volatile void *address, unsigned n_bits)
{
  return (uintptr_t) address * 0x9e3779b97f4a7c15U >> (64 - n_bits);
}

/* All that an unlock has to ask of a lock that was never waited for. */
static inline bool
stk_watch_may_exist (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_WATCH_BUCKET_BITS);

  return atomic_load_explicit (&stk_watch_keys[bucket][0], memory_order_relaxed) != 0;
}

/* The agent's clock without its fence, which costs half as much again as the reading. It may be
 * some nanoseconds early.
 */
static inline uint64_t
stk_watch_now_ns (void)
{
  unsigned __int128 ns_per_tick = stk_agent.clock.ns_per_tick;

  return ns_per_tick != 0 ? (uint64_t) (ns_per_tick * stk_arch_read_ticks () >> 32)
                          : stk_agent_now_ns ();
}

static inline uint64_t
stk_watch_count_waiters (StkWatch *self)
{
  return atomic_load_explicit (&self->state, memory_order_relaxed) % (1 << STK_WATCH_COUNT_BITS);
}

StkWatch *stk_watch_find (const volatile void *lock);
/* May take over a watch that nobody uses. Returns NULL if there is none. */
StkWatch *stk_watch_ensure (const volatile void *lock, StkSyncKind kind);
void stk_watch_forget_all (void);

void stk_watch_join (StkWatch *self, uint64_t n_waiters, uint64_t begin_ns);
/* Returns whether stk_watch_take_delay() would find any. */
bool stk_watch_leave (StkWatch *self, uint64_t end_ns);
/* Undoes stk_watch_leave(). */
void stk_watch_rejoin (StkWatch *self, uint64_t end_ns);

/* For the only holder, as it lets go and before it wakes anybody. */
StkClaim stk_watch_claim (StkWatch *self);
/* For a waiter that has got the lock: the debt since the last holder let go, if that was seen. */
uint64_t stk_watch_take_delay (StkWatch *self, uint64_t begin_ns, uint64_t end_ns);

/* Readers share the debt of each moment equally. @n_readers includes the caller, who keeps the
 * result of the first call for the second.
 */
uint64_t stk_watch_add_reader (StkWatch *self, uint32_t n_readers);
StkClaim stk_watch_claim_as_reader (StkWatch *self, uint32_t n_readers, uint64_t first_share_ns);

#pragma GCC visibility pop
