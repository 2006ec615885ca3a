#include "unwind/rule.h"

#define GROWTH 8

static uint64_t
get_second_slot (uint64_t key)
{
  return key * STK_UNWIND_MIX_KEY >> 40;
}

uint64_t
stk_unwind_cache_lookup (const StkUnwindCache *self, uint64_t address, uint64_t salt)
{
  uint64_t key = address + salt;
  uint64_t value;

  if (stk_unwind_cache_probe (self, address, key, &value)
      || stk_unwind_cache_probe (self, get_second_slot (key), key, &value))
    return value;
  return 0;
}

static void
store (StkUnwindCache *self, uint64_t slot, uint64_t key, uint64_t value)
{
  uint64_t *words = &self->words[slot & stk_unwind_cache_get_mask (self)];

  __atomic_store_n (&words[0], value, __ATOMIC_RELAXED);
  __atomic_store_n (&words[1], key + value * STK_UNWIND_MIX_VALUE, __ATOMIC_RELAXED);
}

static void
grow_if_half_full (StkUnwindCache *self)
{
  uint64_t n_slots = stk_unwind_cache_get_mask (self) / 2 + 1;

  if (n_slots == STK_UNWIND_CACHE_SLOTS
      || __atomic_add_fetch (&self->n_inserted, 1, __ATOMIC_RELAXED) < n_slots / 2)
    return;
  n_slots =
      n_slots * GROWTH < STK_UNWIND_CACHE_SLOTS / 2 ? n_slots * GROWTH : STK_UNWIND_CACHE_SLOTS;
  __atomic_fetch_or (&self->more_slot_bits, 2 * n_slots - 2, __ATOMIC_RELAXED);
}

void
stk_unwind_cache_insert (StkUnwindCache *self, uint64_t address, uint64_t salt, uint64_t value)
{
  uint64_t key = address + salt;
  const uint64_t *words = &self->words[address & stk_unwind_cache_get_mask (self)];
  uint64_t old_value = __atomic_load_n (&words[0], __ATOMIC_RELAXED);
  uint64_t old_key =
      __atomic_load_n (&words[1], __ATOMIC_RELAXED) - old_value * STK_UNWIND_MIX_VALUE;

  if (old_value != 0 && old_key != key)
    store (self, get_second_slot (old_key), old_key, old_value);
  store (self, address, key, value);
  grow_if_half_full (self);
}
