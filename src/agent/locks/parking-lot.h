/* A thread that waits for one of Rust's parking_lot locks sleeps on a futex of its own, which says
 * nothing of the lock. The lock's address lies just before it, in the thread's entry in the queue.
 */
#pragma once

#include "agent/common.h"
#include "protocol/locks.h"

typedef struct
{
  const void *lock; /* NULL if the futex is something else */
  StkSyncKind kind;
  unsigned flags; /* StkSyncFlags */
} StkParking;

#pragma GCC visibility push(hidden)

/* For a thread that is about to wait while @word is 1. */
StkParking stk_parking_lot_park (const uint32_t *word);
/* The lock that the sleeper at @word waits for, or NULL. The word itself may be gone. */
const void *stk_parking_lot_unpark (const uint32_t *word);

#pragma GCC visibility pop
