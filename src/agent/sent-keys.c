#include "agent/sent-keys.h"

#define N_KEYS 65536

static _Atomic uint64_t keys[N_KEYS] STK_TABLE;

/* A key has two neighbouring places, so that two hot stacks don't keep evicting each other. */
bool
stk_sent_keys_contain (uint64_t key)
{
  size_t place = key % N_KEYS;

  return atomic_load_explicit (&keys[place], memory_order_acquire) == key
         || atomic_load_explicit (&keys[place ^ 1], memory_order_acquire) == key;
}

void
stk_sent_keys_add (uint64_t key)
{
  size_t place = key % N_KEYS;

  atomic_store_explicit (&keys[place ^ 1], atomic_exchange (&keys[place], key),
                         memory_order_release);
}
