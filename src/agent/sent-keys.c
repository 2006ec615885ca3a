#include "agent/sent-keys.h"

#define N_KEYS 65536
/* Each page that it touches costs a short process a fault, so the table starts small. */
#define N_FIRST_KEYS 256
#define GROWTH 16

static struct
{
  _Atomic size_t more_bits; /* of the mask for an index */
  _Atomic size_t n_added;
  _Atomic uint64_t keys[N_KEYS];
} table STK_TABLE;

static size_t
get_mask (void)
{
  return atomic_load_explicit (&table.more_bits, memory_order_relaxed) | (N_FIRST_KEYS - 1);
}

/* A key has two neighbouring places, so that two hot stacks don't keep evicting each other. */
bool
stk_sent_keys_contain (uint64_t key)
{
  size_t place = key & get_mask ();

  return atomic_load_explicit (&table.keys[place], memory_order_acquire) == key
         || atomic_load_explicit (&table.keys[place ^ 1], memory_order_acquire) == key;
}

void
stk_sent_keys_add (uint64_t key)
{
  size_t mask = get_mask ();
  size_t place = key & mask;

  atomic_store_explicit (&table.keys[place ^ 1], atomic_exchange (&table.keys[place], key),
                         memory_order_release);
  if (mask < N_KEYS - 1 && ++table.n_added > mask / 2)
    table.more_bits |= (mask + 1) * GROWTH - 1;
}

void
stk_sent_keys_fork_child (void)
{
  table.more_bits = table.n_added = 0;
}
