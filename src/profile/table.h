/* A live view needs a snapshot every second, and can't afford to copy the rows. This is a growing
 * array of rows whose memory snapshots share.
 *
 * A snapshot keeps a reference to the block and its own row count, so appending costs it nothing.
 * The table moves to a new block when it must grow or change a row while a snapshot holds on.
 */
#pragma once

#include <glib.h>

typedef struct _StkBlock StkBlock;

typedef struct
{
  guint8 *rows;
  gsize row_size;
  guint32 n_rows;
  guint32 capacity;
  StkBlock *block;
} StkTable;

void stk_table_init (StkTable *self, gsize row_size);
void stk_table_clear (StkTable *self);
gboolean stk_table_try_reserve (StkTable *self, guint32 n_more);
void stk_table_reserve (StkTable *self, guint32 n_more);
/* Call before changing or removing rows. */
void stk_table_unshare (StkTable *self);

StkBlock *stk_table_share (StkTable *self);
void stk_block_unref (StkBlock *block);

/* Returns the first of @n_rows new, uninitialised rows. */
static inline gpointer
stk_table_extend (StkTable *self, guint32 n_rows)
{
  if (G_UNLIKELY (self->capacity - self->n_rows < n_rows))
    stk_table_reserve (self, n_rows);
  self->n_rows += n_rows;
  return self->rows + (self->n_rows - n_rows) * self->row_size;
}

static inline gpointer
stk_table_get_row (const StkTable *self, guint32 index)
{
  return self->rows + index * self->row_size;
}
