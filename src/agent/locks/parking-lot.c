#include "agent/locks/parking-lot.h"

#include "agent/locks/contention.h"

#define SLEEPER_BITS 10

#define MUTEX_LOCKED 1
#define MUTEX_PARKED 2

#define RWLOCK_PARKED 1
#define RWLOCK_WRITER_PARKED 2
#define RWLOCK_UPGRADABLE 4
#define RWLOCK_WRITER 8
#define RWLOCK_READER 16
#define RWLOCK_MAX_LIKELY_STATE (4096 * RWLOCK_READER)

/* parking_lot_core's ThreadData, as rustc lays it out. */
typedef struct
{
  uintptr_t key;
  uintptr_t next;
  uintptr_t unpark_token; /* 0, or 1 for a hand-over */
  uintptr_t park_token;   /* 0 for a mutex; for an rwlock, the bits that the thread wants */
  uint32_t futex;
} Entry;

/* By a hash of the word. A collision only costs a holder its blame. */
static struct
{
  const uint32_t *word;
  const void *lock;
} sleepers[1 << SLEEPER_BITS] STK_TABLE;

static bool
is_rwlock_token (uintptr_t token)
{
  return token == RWLOCK_WRITER || token == RWLOCK_READER
         || token == (RWLOCK_READER | RWLOCK_UPGRADABLE);
}

static StkParking
identify (const Entry *entry)
{
  /* A writer that waits for readers to leave has the next address for its key. */
  const uintptr_t *rwlock = (const uintptr_t *) (entry->key & ~(uintptr_t) 1);
  uintptr_t state;

  if (entry->unpark_token > 1 || (entry->park_token != 0 && !is_rwlock_token (entry->park_token))
      || !stk_agent_is_readable (entry->key))
    return (StkParking){ 0 };

  /* A condition's key leads to a pointer, whose low bits are clear. */
  if (entry->park_token == 0)
    return __atomic_load_n ((const uint8_t *) entry->key, __ATOMIC_RELAXED)
                   == (MUTEX_LOCKED | MUTEX_PARKED)
               ? (StkParking){ (const void *) entry->key, STK_SYNC_FUTEX_MUTEX }
               : (StkParking){ 0 };

  if ((uintptr_t) rwlock % sizeof *rwlock != 0)
    return (StkParking){ 0 };
  state = __atomic_load_n (rwlock, __ATOMIC_RELAXED);
  if (state >= RWLOCK_MAX_LIKELY_STATE || !(state & (RWLOCK_PARKED | RWLOCK_WRITER_PARKED)))
    return (StkParking){ 0 };
  return (StkParking){ rwlock, STK_SYNC_FUTEX_RWLOCK,
                       entry->park_token != RWLOCK_WRITER ? STK_SYNC_SHARED : 0 };
}

StkParking
stk_parking_lot_park (const uint32_t *word)
{
  size_t slot = stk_hash_address (word, SLEEPER_BITS);
  uintptr_t entry = (uintptr_t) word - offsetof (Entry, futex);
  StkParking parking = { 0 };

  if (entry % sizeof (uintptr_t) == 0 && stk_agent_records (STK_FEATURE_LOCKS)
      && stk_agent_is_readable (entry))
    parking = identify ((const Entry *) entry);
  if (parking.lock != NULL || sleepers[slot].word == word)
    {
      sleepers[slot].word = word;
      sleepers[slot].lock = parking.lock;
    }
  return parking;
}

const void *
stk_parking_lot_unpark (const uint32_t *word)
{
  size_t slot = stk_hash_address (word, SLEEPER_BITS);

  return sleepers[slot].word == word ? sleepers[slot].lock : NULL;
}
