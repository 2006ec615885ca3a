/* A wait that never ends would never be reported, and a waiter doesn't know whom to blame.
 *
 * Each wait is one message, sent when it ends. Until then it stands in the thread's status, where
 * the recorder finds it even if the process hangs or is killed. A holder that lets go sends a claim
 * to the waiting that it has caused.
 */
#pragma once

#include "protocol/messages.h"

#include <stdatomic.h>
#include <stdbool.h>

#define STK_MAX_HELD_LOCKS 8

enum
{
  STK_MESSAGE_WAIT = STK_FIRST_MESSAGE_OF (STK_FEATURE_LOCKS), /* StkWaitMessage */
  STK_MESSAGE_CLAIM,                                           /* StkClaimMessage */
  STK_MESSAGE_LOCK_DESTROYED,                                  /* StkDestroyedMessage */
};

typedef enum
{
  STK_SYNC_MUTEX,
  STK_SYNC_SPINLOCK,
  STK_SYNC_RWLOCK,
  STK_SYNC_FUTEX_MUTEX,
  STK_SYNC_FUTEX_RWLOCK,
  STK_SYNC_GLOBAL_LOCK, /* these three are a runtime's */
  STK_SYNC_RUNTIME_LOCK,
  STK_SYNC_RUNTIME_RECURSIVE_LOCK,
  /* Waiting for the kinds from here on is idling. */
  STK_SYNC_CONDITION,
  STK_SYNC_FUTEX,
  STK_SYNC_SEMAPHORE,
  STK_SYNC_BARRIER,
  STK_N_SYNC_KINDS
} StkSyncKind;

typedef enum
{
  STK_SYNC_SHARED = 1 << 0,
  STK_SYNC_TIMED = 1 << 1,
  STK_SYNC_STACK_SAMPLED = 1 << 2,
  STK_SYNC_RETRY = 1 << 3,   /* it goes on with the thread's last wait, which woke in vain */
  STK_SYNC_GAVE_UP = 1 << 4, /* at a timeout or a signal */
  STK_SYNC_BETWEEN_PROCESSES = 1 << 5, /* of a barrier */
} StkSyncFlags;

typedef struct
{
  uint64_t address;
  StkStackKey origin; /* where the lock was initialised, or 0 */
  StkStackKey stack;
  uint64_t begin_ns;
  int32_t holder; /* a thread id, or 0 */
  uint16_t kind;  /* StkSyncKind */
  uint16_t flags; /* StkSyncFlags */
} StkSyncWait;

typedef struct
{
  StkMessage header;
  StkSyncWait wait;
  uint64_t end_ns;
  /* Waiting since the lock was let go. It adds to the claim that was made at @claim_ns. */
  uint64_t delay_ns;
  uint64_t claim_ns;
} StkWaitMessage;

/* The header's value is the StkSyncKind. */
typedef struct
{
  StkMessage header;
  uint64_t address;
  StkStackKey origin;
  StkStackKey stack;
  uint64_t since_ns;
  uint64_t claim_ns;
  uint64_t wait_ns;
  uint64_t is_by_reader;
} StkClaimMessage;

typedef struct
{
  StkMessage header;
  uint64_t address;
} StkDestroyedMessage;

/* One for the recording. */
typedef struct
{
  uint64_t reserved;
} StkLocksControl;

/* One for each ring, zeroed when a thread takes the ring. */
typedef struct
{
  _Atomic uint64_t open_since_ns; /* the rest is valid while this stays the same, and is not 0 */
  StkSyncWait wait;
  uint64_t mutex; /* for a condition: what the waiter has to get back */
  /* The spinlocks and read locks that the waiter holds, since those don't name their holders. */
  uint64_t n_held;
  uint64_t held[STK_MAX_HELD_LOCKS];
} StkLocksStatus;

static inline bool
stk_sync_is_idle (unsigned kind)
{
  return kind >= STK_SYNC_CONDITION;
}

/* Where glibc keeps the thread id of a mutex's owner, and of an rwlock's writer. */
#define STK_MUTEX_OWNER_OFFSET 8
#define STK_RWLOCK_WRITER_OFFSET 24
