#include "agent/heap/live-set.h"

#include <sys/mman.h>

#define N_LEVELS STK_LIVE_N_LEVELS
#define SLOTS_PER_BUCKET 8
#define FIRST_LEVEL_BITS 10
#define LINE_SIZE 64

/* A slot holds, from its lowest bit: the address, the kind, whether it is hidden, and the owner. */
#define ADDRESS_MASK STK_LIVE_ADDRESS_MASK
#define KIND_SHIFT 48
#define HIDDEN_BIT (UINT64_C (1) << 50)
#define OWNER_SHIFT 51
#define KEY_MASK ((UINT64_C (1) << OWNER_SHIFT) - 1)

_Alignas(STK_ARCH_MAX_PAGE_SIZE) _Atomic uint8_t stk_live_filter[STK_LIVE_FILTER_SIZE] STK_TABLE;

static _Atomic uint64_t *_Atomic levels[N_LEVELS];

static size_t
count_slots (unsigned level)
{
  return (size_t) SLOTS_PER_BUCKET << (FIRST_LEVEL_BITS + 2 * level);
}

/* Neighbours in a page get neighbouring buckets, for the sake of the cache. Within a bucket, each
 * has another slot to try first, so that the first try is nearly always right.
 */
static size_t
find_first_slot (uintptr_t address, unsigned level)
{
  unsigned n_bits = FIRST_LEVEL_BITS + 2 * level;
  uint64_t page_hash = (address / STK_ARCH_MIN_PAGE_SIZE) * 0x9e3779b97f4a7c15U >> (64 - n_bits);

  return ((page_hash + address / LINE_SIZE % (STK_ARCH_MIN_PAGE_SIZE / LINE_SIZE))
          & ((1U << n_bits) - 1))
             * SLOTS_PER_BUCKET
         + address % LINE_SIZE / (LINE_SIZE / SLOTS_PER_BUCKET);
}

static StkLiveBlock
describe (_Atomic uint64_t *slots, unsigned level, size_t index, uint64_t word)
{
  size_t n_earlier_slots = (count_slots (level) - count_slots (0)) / 3;

  return (StkLiveBlock){ &slots[index], n_earlier_slots + index, word >> OWNER_SHIFT };
}

static __attribute__ ((noinline)) _Atomic uint64_t *
add_level (unsigned level)
{
  size_t size = count_slots (level) * sizeof (uint64_t);
  _Atomic uint64_t *slots = stk_agent_map_unforked (size);
  _Atomic uint64_t *others = NULL;

  if (slots == NULL || atomic_compare_exchange_strong (&levels[level], &others, slots))
    return slots;
  stk_agent_unmap (slots, size);
  return others;
}

/* A count that reaches the top stays there. */
static inline void
change_count (uintptr_t address, int change)
{
  _Atomic uint8_t *counts = stk_live_get_counts (address);
  uint8_t old = atomic_load_explicit (counts, memory_order_relaxed);
  unsigned shift = stk_live_get_shift (address);

  while ((old >> shift & STK_LIVE_MAX_COUNT) != STK_LIVE_MAX_COUNT
         && !atomic_compare_exchange_weak (counts, &old, old + change * (1 << shift)))
    continue;
}

void
stk_live_prefetch (uintptr_t address)
{
  _Atomic uint64_t *slots = atomic_load_explicit (&levels[0], memory_order_relaxed);

  __builtin_prefetch (stk_live_get_counts (address));
  if (slots != NULL)
    __builtin_prefetch (&slots[find_first_slot (address & ADDRESS_MASK, 0)]);
}

StkLiveBlock
stk_live_add (uintptr_t address, unsigned kind, uint32_t owner)
{
  uint64_t word;

  address &= ADDRESS_MASK;
  word = address | (uint64_t) kind << KIND_SHIFT | (uint64_t) owner << OWNER_SHIFT;
  for (unsigned level = 0; level < N_LEVELS; level++)
    {
      _Atomic uint64_t *slots = atomic_load_explicit (&levels[level], memory_order_acquire);
      size_t first = find_first_slot (address, level);

      if (STK_UNLIKELY (slots == NULL) && (slots = add_level (level)) == NULL)
        break;

      for (size_t n = 0; n < SLOTS_PER_BUCKET; n++)
        {
          size_t i = first ^ n;
          uint64_t empty = 0;

          if (atomic_load_explicit (&slots[i], memory_order_relaxed) == 0
              && atomic_compare_exchange_strong (&slots[i], &empty, word))
            {
              change_count (address, 1);
              return describe (slots, level, i, word);
            }
        }
    }
  return (StkLiveBlock){ 0 };
}

/* The @size bytes from @address lie within one line. */
static inline StkLiveBlock
find_in_line (uintptr_t address, size_t size, unsigned kind)
{
  uint64_t key = (address & ADDRESS_MASK) | (uint64_t) kind << KIND_SHIFT;

  for (unsigned level = 0; level < N_LEVELS; level++)
    {
      _Atomic uint64_t *slots = atomic_load_explicit (&levels[level], memory_order_acquire);
      size_t first = find_first_slot (address & ADDRESS_MASK, level);

      if (slots == NULL)
        break;

      for (size_t n = 0; n < SLOTS_PER_BUCKET; n++)
        {
          size_t i = first ^ n;
          uint64_t word = atomic_load_explicit (&slots[i], memory_order_relaxed);

          if ((word & KEY_MASK) - key < size && word != 0)
            return describe (slots, level, i, word);
        }
    }
  return (StkLiveBlock){ 0 };
}

StkLiveBlock
stk_live_find (uintptr_t address, unsigned kind)
{
  return find_in_line (address, 1, kind);
}

StkLiveBlock
stk_live_find_in_range (uintptr_t *start, uintptr_t end, unsigned kind)
{
  const uintptr_t step = 16;

  while (*start < end)
    {
      size_t size = step - *start % step;

      if (size > end - *start)
        size = end - *start;
      if (stk_live_may_contain ((const void *) *start))
        {
          StkLiveBlock block = find_in_line (*start, size, kind);

          if (block.place != NULL)
            return block;
        }
      *start += size;
    }
  return (StkLiveBlock){ 0 };
}

void
stk_live_remove (StkLiveBlock block)
{
  uint64_t word = atomic_load_explicit (block.place, memory_order_relaxed);

  /* It is gone already if the process has forked since it was found. */
  if (word == 0)
    return;
  change_count (word & ADDRESS_MASK, -1);
  atomic_store_explicit (block.place, 0, memory_order_release);
}

void
stk_live_set_hidden (StkLiveBlock block, bool is_hidden)
{
  uint64_t word = atomic_load_explicit (block.place, memory_order_relaxed);

  if (word != 0)
    atomic_store_explicit (block.place, is_hidden ? word | HIDDEN_BIT : word & ~HIDDEN_BIT,
                           memory_order_relaxed);
}

_Static_assert(SLOTS_PER_BUCKET << FIRST_LEVEL_BITS == STK_LIVE_FIRST_LEVEL_SLOTS
                   && (KEY_MASK & ~ADDRESS_MASK) == STK_LIVE_SPECIAL_MASK,
               "the recorder reads the set as protocol/leaks.h describes it");

uintptr_t
stk_live_get_levels (void)
{
  return (uintptr_t) levels;
}

void
stk_live_start (void)
{
  stk_syscall (SYS_madvise, stk_live_filter, sizeof stk_live_filter, MADV_WIPEONFORK);
}

void
stk_live_fork_child (void)
{
  stk_agent_wipe (stk_live_filter, sizeof stk_live_filter);
  for (unsigned level = 0; level < N_LEVELS && levels[level] != NULL; level++)
    stk_agent_wipe (levels[level], count_slots (level) * sizeof (uint64_t));
}
