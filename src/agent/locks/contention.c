#include "agent/locks/contention.h"

#include "agent/runtime/runtime.h"

/* A lock that is let go to waiters more often than this is hot for a while. */
#define CLAIM_INTERVAL_NS 100000
#define CLAIM_BURST 200
#define HOT_PERIOD_NS 200000000
#define QUANTUM_PER_WAITER_NS 50000

#define N_BUCKETS (1 << STK_CONTENTION_BUCKET_BITS)

_Alignas(STK_ARCH_MAX_PAGE_SIZE) _Atomic uintptr_t
    stk_contention_keys[N_BUCKETS][STK_CONTENTION_WAYS] STK_TABLE;
static _Alignas(STK_ARCH_MAX_PAGE_SIZE)
    StkContention entries[N_BUCKETS][STK_CONTENTION_WAYS] STK_TABLE;

StkContention *
stk_contention_find (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_CONTENTION_BUCKET_BITS);

  for (size_t way = 0; way < STK_CONTENTION_WAYS; way++)
    {
      uintptr_t key =
          atomic_load_explicit (&stk_contention_keys[bucket][way], memory_order_relaxed);

      if (key == 0)
        break;
      if (key == (uintptr_t) lock)
        return &entries[bucket][way];
    }
  return NULL;
}

static uint64_t
get_last_use (const StkContention *self)
{
  return self->busy_since_ns > self->signal_ns ? self->busy_since_ns : self->signal_ns;
}

/* The counts are left alone: a thread that found the entry under its old key may yet join it. */
static void
start_afresh (StkContention *self)
{
  atomic_fetch_and (&self->state, (1 << STK_CONTENTION_COUNT_BITS) - 1);
  self->claim_ns = self->hot_until_ns = self->quantum_ns = 0;
  self->claims = 0;
  self->woken = 0;
  self->reader_share_ns = 0;
}

static StkContention *
take_over_stalest (size_t bucket, uintptr_t key)
{
  StkContention *stalest = NULL;

  for (StkContention *contention = entries[bucket];
       contention < entries[bucket] + STK_CONTENTION_WAYS; contention++)
    if (stk_contention_count_waiters (contention) == 0 && contention->sleepers == 0
        && (stalest == NULL || get_last_use (contention) < get_last_use (stalest)))
      stalest = contention;

  if (stalest != NULL)
    {
      start_afresh (stalest);
      stk_contention_keys[bucket][stalest - entries[bucket]] = key;
    }
  return stalest;
}

static StkContention *
add_contention (const volatile void *lock)
{
  size_t bucket = stk_hash_address (lock, STK_CONTENTION_BUCKET_BITS);

  for (size_t way = 0; way < STK_CONTENTION_WAYS; way++)
    {
      uintptr_t key = stk_contention_keys[bucket][way];

      if (key == 0
          && atomic_compare_exchange_strong (&stk_contention_keys[bucket][way], &key,
                                             (uintptr_t) lock))
        key = (uintptr_t) lock;
      if (key == (uintptr_t) lock)
        return &entries[bucket][way];
    }
  return take_over_stalest (bucket, (uintptr_t) lock);
}

StkContention *
stk_contention_ensure (const volatile void *lock, StkSyncKind kind)
{
  StkContention *self = stk_contention_find (lock);

  if (self == NULL)
    self = add_contention (lock);
  if (self != NULL)
    self->kind = kind;
  return self;
}

void
stk_contention_forget_all (void)
{
  stk_agent_wipe (stk_contention_keys, sizeof stk_contention_keys);
  stk_agent_wipe (entries, sizeof entries);
}

void
stk_contention_join (StkContention *self, uint64_t n_waiters, uint64_t begin_ns)
{
  uint64_t before =
      atomic_fetch_add (&self->state, n_waiters * (1 - (begin_ns << STK_CONTENTION_COUNT_BITS)));

  self->is_told = true;
  if (before % (1 << STK_CONTENTION_COUNT_BITS) == 0)
    self->busy_since_ns = self->handed_ns = begin_ns;
}

/* It is negative for a moment after two threads have claimed at once. */
static int64_t
get_debt (uint64_t state, uint64_t now_ns)
{
  uint64_t n_waiters = state % (1 << STK_CONTENTION_COUNT_BITS);

  return (int64_t) (state + (n_waiters * now_ns << STK_CONTENTION_COUNT_BITS))
         >> STK_CONTENTION_COUNT_BITS;
}

static uint32_t
get_quantum (const StkContention *self, uint64_t now_ns)
{
  return now_ns < self->hot_until_ns && self->quantum_ns != 0 ? self->quantum_ns : 1;
}

bool
stk_contention_leave (StkContention *self, uint64_t end_ns)
{
  uint64_t before = atomic_fetch_add (&self->state, (end_ns << STK_CONTENTION_COUNT_BITS) - 1);

  return get_debt (before, end_ns) >= get_quantum (self, end_ns);
}

void
stk_contention_rejoin (StkContention *self, uint64_t end_ns)
{
  atomic_fetch_sub (&self->state, (end_ns << STK_CONTENTION_COUNT_BITS) - 1);
}

static uint64_t
take_debt (StkContention *self, uint64_t state, uint64_t now_ns, uint32_t quantum_ns)
{
  int64_t debt_ns = get_debt (state, now_ns);

  if (debt_ns < quantum_ns)
    return 0;

  debt_ns -= debt_ns % quantum_ns;
  atomic_fetch_sub (&self->state, (uint64_t) debt_ns << STK_CONTENTION_COUNT_BITS);
  return debt_ns;
}

static inline StkClaim
make_claim (StkContention *self, uint64_t wait_ns, uint64_t now_ns)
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
      uint64_t n_waiters = stk_contention_count_waiters (self);

      self->quantum_ns =
          QUANTUM_PER_WAITER_NS * stk_agent_get_stack_cost () * (n_waiters > 0 ? n_waiters : 1);
      self->hot_until_ns = now_ns + HOT_PERIOD_NS;
    }
  return claim;
}

/* Without waiters there may still be the debt of one that gave up, or a part of a quantum. */
static bool
is_settled (const StkContention *self, uint64_t state)
{
  return state % (1 << STK_CONTENTION_COUNT_BITS) == 0 && get_debt (state, 0) <= self->quantum_ns;
}

StkClaim
stk_contention_claim (StkContention *self)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint64_t now_ns;

  if (is_settled (self, state))
    return (StkClaim){ 0 };

  now_ns = stk_contention_now_ns ();
  return make_claim (self, take_debt (self, state, now_ns, get_quantum (self, now_ns)), now_ns);
}

uint64_t
stk_contention_take_delay (StkContention *self, uint64_t begin_ns, uint64_t end_ns)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint32_t quantum_ns = get_quantum (self, end_ns);
  uint64_t delay_ns = take_debt (self, state, end_ns, quantum_ns);

  /* On a hot lock the last holder to be sampled stands for the last holder. */
  return self->claim_ns >= begin_ns || quantum_ns > 1 ? delay_ns : 0;
}

static uint64_t
share_out_debt (StkContention *self, uint32_t n_readers)
{
  uint64_t state = atomic_load_explicit (&self->state, memory_order_relaxed);
  uint64_t share_ns;

  if (n_readers == 0 || is_settled (self, state))
    return atomic_load_explicit (&self->reader_share_ns, memory_order_relaxed);

  share_ns = take_debt (self, state, stk_contention_now_ns (), n_readers) / n_readers;
  return atomic_fetch_add (&self->reader_share_ns, share_ns) + share_ns;
}

uint64_t
stk_contention_add_reader (StkContention *self, uint32_t n_readers)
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
stk_contention_claim_as_reader (StkContention *self, uint32_t n_readers, uint64_t first_share_ns)
{
  uint64_t share_ns = share_out_debt (self, n_readers);
  uint64_t now_ns;
  StkClaim claim;

  if (n_readers == 1 && share_ns != 0)
    self->reader_share_ns = 0;
  if (share_ns <= first_share_ns)
    return (StkClaim){ 0 };

  now_ns = stk_contention_now_ns ();
  claim = make_claim (
      self, round_to_quanta (share_ns - first_share_ns, get_quantum (self, now_ns), now_ns),
      now_ns);
  claim.is_by_reader = true;
  return claim;
}
