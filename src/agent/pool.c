#include "agent/pool.h"

#include "agent/memory.h"

/* Blocks of the later slabs are there for a burst, and give their pages back. */
#define N_RESIDENT_SLABS 5

static size_t
count_blocks (size_t slab)
{
  return (size_t) 1 << (slab < 6 ? slab : 6);
}

static char *
ensure_slab (StkPool *self, size_t slab, size_t size)
{
  char *others = self->slabs[slab].start;
  char *start = others != NULL ? others : stk_agent_map (count_blocks (slab) * size);

  if (others != NULL || start == NULL
      || atomic_compare_exchange_strong (&self->slabs[slab].start, &others, start))
    return start;
  stk_agent_unmap (start, count_blocks (slab) * size);
  return others;
}

void *
stk_pool_take (StkPool *self, size_t size)
{
  for (size_t slab = 0; slab < STK_POOL_N_SLABS; slab++)
    {
      char *start = ensure_slab (self, slab, size);
      int bit;

      if (start == NULL)
        break;
      bit = stk_take_bit (&self->slabs[slab].taken, count_blocks (slab));
      if (bit >= 0)
        return start + bit * size;
    }
  return NULL;
}

void
stk_pool_give (StkPool *self, void *block, size_t size)
{
  size_t slab = 0;
  size_t index;

  while ((index = ((uintptr_t) block - (uintptr_t) self->slabs[slab].start) / size)
         >= count_blocks (slab))
    slab++;
  if (slab >= N_RESIDENT_SLABS && size % stk_arch_get_page_size () == 0)
    stk_agent_wipe (block, size);
  atomic_fetch_and (&self->slabs[slab].taken, ~(UINT64_C (1) << index));
}

static StkPool scratch_pool STK_TABLE;

void *
stk_scratch_take (void)
{
  return stk_pool_take (&scratch_pool, STK_SCRATCH_SIZE);
}

void
stk_scratch_give (void *scratch)
{
  stk_pool_give (&scratch_pool, scratch, STK_SCRATCH_SIZE);
}
