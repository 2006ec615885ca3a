/* Some facts take a walk many reads to find, such as the functions that are inlined at an address,
 * and are wanted again at the next sample. A runtime's module may neither allocate nor lock.
 *
 * So its owner gives it a table of fixed size, which all threads share. A new entry pushes out
 * whichever has its place, and one that two threads wrote at once fails its check and is a miss.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define STK_MEMO_ENTRIES 32768

typedef struct
{
  uint64_t words[3];
} StkMemoValue;

/* Zero bytes are an empty one. */
typedef struct
{
  _Atomic uint64_t entries[STK_MEMO_ENTRIES][4];
} StkMemo;

/* For keys, and for the ids of frames. */
static inline uint64_t
stk_hash_word (uint64_t state, uint64_t word)
{
  unsigned __int128 product = (unsigned __int128) (state ^ word) * 0x9e3779b97f4a7c15U;

  return ((uint64_t) product ^ (uint64_t) (product >> 64)) + 0x2d358dccaa6c78a5U;
}

static inline uint64_t
stk_memo_get_check (uint64_t key, const StkMemoValue *value)
{
  for (int i = 0; i < 3; i++)
    key = stk_hash_word (key, value->words[i]);
  return key;
}

/* @key is a hash of all that the value depends on. */
static inline bool
stk_memo_find (StkMemo *self, uint64_t key, StkMemoValue *value)
{
  _Atomic uint64_t *entry = self->entries[key % STK_MEMO_ENTRIES];

  for (int i = 0; i < 3; i++)
    value->words[i] = atomic_load_explicit (&entry[i], memory_order_relaxed);
  return atomic_load_explicit (&entry[3], memory_order_relaxed) == stk_memo_get_check (key, value);
}

static inline void
stk_memo_add (StkMemo *self, uint64_t key, StkMemoValue value)
{
  _Atomic uint64_t *entry = self->entries[key % STK_MEMO_ENTRIES];

  for (int i = 0; i < 3; i++)
    atomic_store_explicit (&entry[i], value.words[i], memory_order_relaxed);
  atomic_store_explicit (&entry[3], stk_memo_get_check (key, &value), memory_order_relaxed);
}
