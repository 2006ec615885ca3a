#include "agent/locks/watch.h"

#include "agent/runtime/runtime.h"

/* A lock that is let go to waiters more often than this is hot for a while. */
#define CLAIM_INTERVAL_NS 100000
#define CLAIM_BURST 200
#define HOT_PERIOD_NS 200000000
#define QUANTUM_PER_WAITER_NS 50000

#define N_BUCKETS (1 << STK_WATCH_BUCKET_BITS)

_Alignas(STK_ARCH_MAX_PAGE_SIZE) _Atomic uintptr_t stk_watch_keys[N_BUCKETS][STK_WATCH_WAYS];
static _Alignas(STK_ARCH_MAX_PAGE_SIZE) StkWatch watches[N_BUCKETS][STK_WATCH_WAYS];

StkWatch *
stk_watch_find (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_WATCH_BUCKET_BITS);

  for (size_t way = 0; way < STK_WATCH_WAYS; way++)
    {
      uintptr_t key = atomic_load_explicit (&stk_watch_keys[bucket][way], memory_order_relaxed);

      if (key == 0)
        break;
      if (key == (uintptr_t) lock)
        return &watches[bucket][way];
    }
  return NULL;
}

static uint64_t
get_last_use (const StkWatch *self)
{
  return self->busy_since_ns > self->signal_ns ? self->busy_since_ns : self->signal_ns;
}

/* The counts are left alone: a thread that found the watch under its old key may yet join it. */
static void
start_afresh (StkWatch *self)
{
  atomic_fetch_and (&self->state, (1 << STK_WATCH_COUNT_BITS) - 1);
  self->claim_ns = self->hot_until_ns = self->quantum_ns = 0;
  self->claims = 0;
  self->woken = 0;
  self->reader_share_ns = 0;
}

static StkWatch *
take_over_stalest (size_t bucket, uintptr_t key)
{
  StkWatch *stalest = NULL;

  for (StkWatch *watch = watches[bucket]; watch < watches[bucket] + STK_WATCH_WAYS; watch++)
    if (stk_watch_count_waiters (watch) == 0 && watch->sleepers == 0
        && (stalest == NULL || get_last_use (watch) < get_last_use (stalest)))
      stalest = watch;

  if (stalest != NULL)
    {
      start_afresh (stalest);
      stk_watch_keys[bucket][stalest - watches[bucket]] = key;
    }
  return stalest;
}

static StkWatch *
add_watch (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_WATCH_BUCKET_BITS);

  for (size_t way = 0; way < STK_WATCH_WAYS; way++)
    {
      uintptr_t key = stk_watch_keys[bucket][way];

      if (key == 0
          && atomic_compare_exchange_strong (&stk_watch_keys[bucket][way], &key, (uintptr_t) lock))
        key = (uintptr_t) lock;
      if (key == (uintptr_t) lock)
        return &watches[bucket][way];
    }
  return take_over_stalest (bucket, (uintptr_t) lock);
}

StkWatch *
stk_watch_ensure (const volatile void *lock, StkSyncKind kind)
{
  StkWatch *self = stk_watch_find (lock);

  if (self == NULL)
    self = add_watch (lock);
  if (self != NULL)
    self->kind = kind;
  return self;
}

void
stk_watch_forget_all (void)
{
  stk_agent_wipe (stk_watch_keys, sizeof stk_watch_keys);
  stk_agent_wipe (watches, sizeof watches);
}

void
stk_watch_join (StkWatch *self, uint64_t n_waiters, uint64_t begin_ns)
{
  uint64_t before =
      atomic_fetch_add (&self->state, n_waiters * (1 - (begin_ns << STK_WATCH_COUNT_BITS)));

  self->is_told = true;
  if (before % (1 << STK_WATCH_COUNT_BITS) == 0)
    self->busy_since_ns = self->handed_ns = begin_ns;
}

/* It is negative for a moment after two threads have claimed at once. */
static int64_t
get_debt (uint64_t state, uint64_t now_ns)
{
  uint64_t n_waiters = state % (1 << STK_WATCH_COUNT_BITS);

  return (int64_t) (state + (n_waiters * now_ns << STK_WATCH_COUNT_BITS)) >> STK_WATCH_COUNT_BITS;
}

static uint32_t
get_quantum (const StkWatch *self, uint64_t now_ns)
{
  return now_ns < self->hot_until_ns && self->quantum_ns != 0 ? self->quantum_ns : 1;
}

bool
stk_watch_leave (StkWatch *self, uint64_t end_ns)
{
  uint64_t before = atomic_fetch_add (&self->state, (end_ns << STK_WATCH_COUNT_BITS) - 1);

  return get_debt (before, end_ns) >= get_quantum (self, end_ns);
}

void
stk_watch_rejoin (StkWatch *self, uint64_t end_ns)
{
  atomic_fetch_sub (&self->state, (end_ns << STK_WATCH_COUNT_BITS) - 1);
}

static uint64_t
take_debt (StkWatch *self, uint64_t state, uint64_t now_ns, uint32_t quantum_ns)
{
  int64_t debt_ns = get_debt (state, now_ns);

  if (debt_ns < quantum_ns)
    return 0;

  debt_ns -= debt_ns % quantum_ns;
  atomic_fetch_sub (&self->state, (uint64_t) debt_ns << STK_WATCH_COUNT_BITS);
  return debt_ns;
}

static inline StkClaim
make_claim (StkWatch *self, uint64_t wait_ns, uint64_t now_ns)
{
  StkClaim claim = { wait_ns, self->claim_ns, now_ns };

  if (wait_ns == 0)
    return claim;

  if (claim.since_ns < self->busy_since_ns)
    claim.since_ns = self->busy_since_ns;
  self->claim_ns = now_ns;
  self->claimer = stk_agent_thread.tid;

  if (now_ns >= self->hot_until_ns
      && !stk_token_bucket_take (&self->claims, now_ns,
                                 CLAIM_INTERVAL_NS * stk_agent_get_stack_cost (), CLAIM_BURST))
    {
      uint64_t n_waiters = stk_watch_count_waiters (self);

      self->quantum_ns =
          QUANTUM_PER_WAITER_NS * stk_agent_get_stack_cost () * (n_waiters > 0 ? n_waiters : 1);
      self->hot_until_ns = now_ns + HOT_PERIOD_NS;
    }
  return claim;
}

/* Without waiters there may still be the debt of one that gave up, or a part of a quantum. */
static bool
is_settled (const StkWatch *self, uint64_t state)
{
  return state % (1 << STK_WATCH_COUNT_BITS) == 0 && get_debt (state, 0) <= self->quantum_ns;
}

StkClaim
stk_watch_claim (StkWatch *self)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint64_t now_ns;

  if (is_settled (self, state))
    return (StkClaim){ 0 };

  now_ns = stk_watch_now_ns ();
  return make_claim (self, take_debt (self, state, now_ns, get_quantum (self, now_ns)), now_ns);
}

uint64_t
stk_watch_take_delay (StkWatch *self, uint64_t begin_ns, uint64_t end_ns)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint32_t quantum_ns = get_quantum (self, end_ns);
  uint64_t delay_ns = take_debt (self, state, end_ns, quantum_ns);

  /* On a hot lock the last holder to be sampled stands for the last holder. */
  return self->claim_ns >= begin_ns || quantum_ns > 1 ? delay_ns : 0;
}

static uint64_t
share_out_debt (StkWatch *self, uint32_t n_readers)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint64_t share_ns;

  if (n_readers == 0 || is_settled (self, state))
    return atomic_load_explicit (&self->reader_share_ns, memory_order_relaxed);

  share_ns = take_debt (self, state, stk_watch_now_ns (), n_readers) / n_readers;
  return atomic_fetch_add (&self->reader_share_ns, share_ns) + share_ns;
}

uint64_t
stk_watch_add_reader (StkWatch *self, uint32_t n_readers)
{
  return share_out_debt (self, n_readers - 1);
}

/* Rounds up or down by chance, so that it is right on average. The clock's low bits are the dice.
 */
static uint64_t
round_to_quanta (uint64_t wait_ns, uint32_t quantum_ns, uint64_t now_ns)
{
  uint64_t rounded_ns = wait_ns + stk_hash_address ((void *) now_ns, 32) % quantum_ns;

  return rounded_ns - rounded_ns % quantum_ns;
}

StkClaim
stk_watch_claim_as_reader (StkWatch *self, uint32_t n_readers, uint64_t first_share_ns)
{
  uint64_t share_ns = share_out_debt (self, n_readers);
  uint64_t now_ns;
  StkClaim claim;

  if (n_readers == 1 && share_ns != 0)
    self->reader_share_ns = 0;
  if (share_ns <= first_share_ns)
    return (StkClaim){ 0 };

  now_ns = stk_watch_now_ns ();
  claim = make_claim (
      self, round_to_quanta (share_ns - first_share_ns, get_quantum (self, now_ns), now_ns),
      now_ns);
  claim.is_by_reader = true;
  return claim;
}
