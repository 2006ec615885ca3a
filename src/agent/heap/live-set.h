/* A free has to be recorded only if its block was. This is the set of those blocks, by address.
 * Nothing here locks or waits.
 *
 * Every free asks whether its block is in the set, and nearly always it is not. A table of counts
 * says so with one load. It has two bits for every 16 bytes and is laid out like the heap itself,
 * so it is in the cache whenever the block is.
 *
 * The blocks are in levels of buckets of one cache line, each level four times the last. A block
 * goes to the first level whose bucket has room, and never moves, so its slot number names it. This
 * relies on the program: it can't free a block while that is being allocated or freed elsewhere.
 *
 * A new process starts with an empty set.
 */
#pragma once

#include "agent/agent.h"

#pragma GCC visibility push(hidden)

#define STK_LIVE_FILTER_SIZE (UINT32_C (1) << 21)
#define STK_LIVE_MAX_COUNT 3
#define STK_LIVE_MAX_OWNER 8191

/* An address can be in the set once for each kind. */
typedef enum
{
  STK_LIVE_CUSTOM = 1 << 0,   /* from the program's own allocator */
  STK_LIVE_PROFILER = 1 << 1, /* sampled for the program itself, not for the recorder */
} StkLiveKind;

typedef struct
{
  _Atomic uint64_t *place; /* NULL for no block */
  uint32_t slot;
  uint32_t owner;
} StkLiveBlock;

extern _Atomic uint8_t stk_live_filter[STK_LIVE_FILTER_SIZE];

static inline _Atomic uint8_t *
stk_live_get_counts (uintptr_t address)
{
  /* The second term keeps heaps at round addresses, such as glibc's arenas, apart. */
  return &stk_live_filter[((address >> 6) + (address >> 27) * 0x13c6ef) % STK_LIVE_FILTER_SIZE];
}

static inline unsigned
stk_live_get_shift (uintptr_t address)
{
  return address >> 3 & 6;
}

static inline bool
stk_live_may_contain (const void *block)
{
  unsigned counts =
      atomic_load_explicit (stk_live_get_counts ((uintptr_t) block), memory_order_relaxed);

  return counts >> stk_live_get_shift ((uintptr_t) block) & STK_LIVE_MAX_COUNT;
}

/* Where the recorder finds the set. */
uintptr_t stk_live_get_levels (void);

void stk_live_start (void);
void stk_live_fork_child (void);

/* For an address that is about to be added. */
void stk_live_prefetch (uintptr_t address);

/* @kind is made of StkLiveKind. Adding fails only for lack of memory. */
StkLiveBlock stk_live_add (uintptr_t address, unsigned kind, uint32_t owner);
StkLiveBlock stk_live_find (uintptr_t address, unsigned kind);
/* Finds a block that starts in [*@start, @end), and moves *@start up to where the next may be. */
StkLiveBlock stk_live_find_in_range (uintptr_t *start, uintptr_t end, unsigned kind);
void stk_live_remove (StkLiveBlock block);

/* A hidden block keeps its slot but is not found, so that its address can be added again. */
void stk_live_set_hidden (StkLiveBlock block, bool is_hidden);

#pragma GCC visibility pop
