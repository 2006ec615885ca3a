#include "profile/table.h"

#include <string.h>

#include "base/large.h"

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

static gboolean
try_reallocate (StkTable *self, guint32 capacity)
{
  gsize size = sizeof (StkBlock) + capacity * self->row_size;
  gboolean must_copy = is_shared (self);
  StkBlock *block = stk_advise_large (g_try_realloc (must_copy ? NULL : self->block, size));

  if (block == NULL)
    return FALSE;

  if (must_copy)
    {
      memcpy (block->rows, self->rows, self->n_rows * self->row_size);
      stk_block_unref (self->block);
    }
  g_atomic_ref_count_init (&block->references);
  self->block = block;
  self->rows = (guint8 *) block->rows;
  self->capacity = capacity;
  return TRUE;
}

void
stk_table_init (StkTable *self, gsize row_size)
{
  *self = (StkTable){ .row_size = row_size };
  stk_table_reserve (self, INITIAL_CAPACITY);
}

void
stk_table_clear (StkTable *self)
{
  g_clear_pointer (&self->block, stk_block_unref);
}

gboolean
stk_table_try_reserve (StkTable *self, guint32 n_more)
{
  guint64 needed = (guint64) self->n_rows + n_more;
  guint64 grown = (guint64) self->capacity * 3 / 2;

  if (needed <= self->capacity)
    return TRUE;
  return needed <= G_MAXUINT32 && try_reallocate (self, MIN (MAX (needed, grown), G_MAXUINT32));
}

void
stk_table_reserve (StkTable *self, guint32 n_more)
{
  if (!stk_table_try_reserve (self, n_more))
    g_error ("Out of memory for a table of over %u rows", self->n_rows);
}

void
stk_table_unshare (StkTable *self)
{
  if (is_shared (self) && !try_reallocate (self, self->capacity))
    g_error ("Out of memory for a table of %u rows", self->n_rows);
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
