#include "base/hash-index.h"

#include "base/large.h"

#define INITIAL_SLOTS 64

void
stk_hash_index_init (StkHashIndex *self)
{
  *self = (StkHashIndex){ .slots = g_new0 (StkHashSlot, INITIAL_SLOTS), .mask = INITIAL_SLOTS - 1 };
}

void
stk_hash_index_clear (StkHashIndex *self)
{
  g_clear_pointer (&self->slots, g_free);
}

void
stk_hash_index_remove_all (StkHashIndex *self)
{
  memset (self->slots, 0, (self->mask + 1) * sizeof *self->slots);
  self->n_used = 0;
}

void
stk_hash_index_grow (StkHashIndex *self)
{
  gsize mask = self->mask * 2 + 1;
  StkHashSlot *slots = stk_large_new0 (StkHashSlot, mask + 1);

  for (gsize i = 0; i <= self->mask; i++)
    {
      gsize position = self->slots[i].hash & mask;

      if (self->slots[i].id == 0)
        continue;
      while (slots[position].id != 0)
        position = (position + 1) & mask;
      slots[position] = self->slots[i];
    }

  g_free (self->slots);
  self->slots = slots;
  self->mask = mask;
}
