#include "base/arena.h"

#define BLOCK_SIZE (64 << 10)

struct _StkArenaBlock
{
  StkArenaBlock *older;
  guint64 bytes[];
};

void
stk_arena_grow (StkArena *self, gsize size)
{
  gsize capacity = MAX (size, BLOCK_SIZE);
  StkArenaBlock *block = g_malloc (sizeof *block + capacity);

  block->older = self->block;
  *self = (StkArena){ block, (guint8 *) block->bytes, capacity };
}

void
stk_arena_rewind (StkArena *self, const StkArena *mark)
{
  while (self->block != mark->block)
    {
      StkArenaBlock *older = self->block->older;

      g_free (self->block);
      self->block = older;
    }
  *self = *mark;
}

void
stk_arena_clear (StkArena *self)
{
  stk_arena_rewind (self, &(StkArena){ 0 });
}
