/* Memory for many small things that are given up together, or back to a mark. */
#pragma once

#include <glib.h>

typedef struct _StkArenaBlock StkArenaBlock;

/* All zeros is an empty arena, and a copy of one is a mark. */
typedef struct
{
  StkArenaBlock *block;
  guint8 *at;
  gsize n_left;
} StkArena;

void stk_arena_grow (StkArena *self, gsize size);
/* Gives up all that was allocated since @mark was copied. */
void stk_arena_rewind (StkArena *self, const StkArena *mark);
void stk_arena_clear (StkArena *self);

static inline gpointer
stk_arena_allocate (StkArena *self, gsize size)
{
  size = (size + 7) & ~(gsize) 7;
  if (G_UNLIKELY (size >= self->n_left))
    stk_arena_grow (self, size);
  self->at += size;
  self->n_left -= size;
  return self->at - size;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkArena, stk_arena_clear)
