#include "profile/table.h"

#include <string.h>

#define INITIAL_CAPACITY 16

struct _StkBlock
{
  gatomicrefcount references;
  guint64 rows[];
};

static gboolean
is_shared (const StkTable *self)
{
  return self->block != NULL && !g_atomic_ref_count_compare (&self->block->references, 1);
}

static void
reallocate (StkTable *self, guint32 capacity)
{
  gsize size = sizeof (StkBlock) + capacity * self->row_size;

  if (is_shared (self))
    {
      StkBlock *copy = g_malloc (size);

      memcpy (copy->rows, self->rows, self->n_rows * self->row_size);
      stk_block_unref (self->block);
      self->block = copy;
    }
  else
    self->block = g_realloc (self->block, size);

  g_atomic_ref_count_init (&self->block->references);
  self->rows = (guint8 *) self->block->rows;
  self->capacity = capacity;
}

void
stk_table_init (StkTable *self, gsize row_size)
{
  *self = (StkTable){ .row_size = row_size };
  reallocate (self, INITIAL_CAPACITY);
}

void
stk_table_clear (StkTable *self)
{
  g_clear_pointer (&self->block, stk_block_unref);
}

void
stk_table_reserve (StkTable *self, guint32 n_more)
{
  guint64 needed = (guint64) self->n_rows + n_more;

  if (needed > G_MAXUINT32)
    g_error ("A table cannot hold more than %u rows", G_MAXUINT32);
  if (needed > self->capacity)
    reallocate (self, MIN (MAX (needed, (guint64) self->capacity * 3 / 2), G_MAXUINT32));
}

void
stk_table_unshare (StkTable *self)
{
  if (is_shared (self))
    reallocate (self, self->capacity);
}

StkBlock *
stk_table_share (StkTable *self)
{
  g_atomic_ref_count_inc (&self->block->references);
  return self->block;
}

void
stk_block_unref (StkBlock *block)
{
  if (g_atomic_ref_count_dec (&block->references))
    g_free (block);
}
