#include "profile/heap-tracker.h"

#include "profile/hash-index.h"
#include "profile/table.h"

#define MIN_BUCKET_NS (10 * 1000 * 1000)
#define MAX_BUCKET_NS (200 * 1000 * 1000)
#define BLOCKS_PER_ROW 16
#define MAX_TIME_NS (G_MAXINT64 - 1)

typedef struct
{
  StkAllocation allocation;
  guint32 row;       /* among the allocations; in an unused block, the next one */
  guint16 is_held;   /* it has no row yet */
  guint16 is_listed; /* in the bucket's handles */
} Block;

/* A block that was live at the bucket's highest point when it was freed. */
typedef struct
{
  StkAllocation allocation;
  StkFree free_row;
} FreedBlock;

struct _StkHeapTracker
{
  StkBuilder *builder;
  guint64 n_unfolded_left;
  StkTable blocks;
  StkBlockHandle first_unused;
  gint64 now_ns;
  guint64 live_bytes;

  /* The current bucket. */
  StkTable handles; /* that have been given out in it */
  StkTable freed;
  gint64 start_ns;
  guint64 n_folded;
  gint64 peak_ns;
  guint64 peak_bytes;
  StkTable churns; /* mean_lifetime_ns holds the sum until the bucket ends */
  StkHashIndex churn_index;
};

StkHeapTracker *
stk_heap_tracker_new (StkBuilder *builder, guint64 n_unfolded)
{
  StkHeapTracker *self = g_new0 (StkHeapTracker, 1);

  self->builder = builder;
  self->n_unfolded_left = n_unfolded;
  self->now_ns = G_MININT64;
  stk_table_init (&self->blocks, sizeof (Block));
  stk_table_extend (&self->blocks, 1);
  stk_table_init (&self->handles, sizeof (StkBlockHandle));
  stk_table_init (&self->freed, sizeof (FreedBlock));
  stk_table_init (&self->churns, sizeof (StkChurn));
  stk_hash_index_init (&self->churn_index);
  return self;
}

void
stk_heap_tracker_free (StkHeapTracker *self)
{
  stk_table_clear (&self->blocks);
  stk_table_clear (&self->handles);
  stk_table_clear (&self->freed);
  stk_table_clear (&self->churns);
  stk_hash_index_clear (&self->churn_index);
  g_free (self);
}

static Block *
get_block (StkHeapTracker *self, StkBlockHandle handle)
{
  return (Block *) self->blocks.rows + handle;
}

static guint
get_size_class (guint64 size)
{
  return size == 0 ? 0 : g_bit_storage (size);
}

static StkChurn *
find_churn (StkHeapTracker *self, const StkAllocation *allocation)
{
  guint size_class = get_size_class (allocation->size);
  guint64 site = (guint64) allocation->stack << 32 | allocation->thread;
  StkProbe probe =
      stk_hash_index_probe (&self->churn_index, stk_hash_mix (stk_hash_mix (0, site), size_class));
  StkChurn *churn;

  for (guint32 number; (number = stk_probe_next (&probe)) != 0;)
    {
      churn = stk_table_get_row (&self->churns, number - 1);
      if (churn->stack == allocation->stack && churn->thread == allocation->thread
          && get_size_class (churn->bytes / churn->count) == size_class)
        return churn;
    }

  churn = stk_table_extend (&self->churns, 1);
  *churn = (StkChurn){ .time_ns = allocation->time_ns,
                       .stack = allocation->stack,
                       .thread = allocation->thread };
  stk_hash_index_insert (&self->churn_index, &probe, self->churns.n_rows);
  return churn;
}

static void
fold (StkHeapTracker *self, const StkAllocation *allocation, gint64 freed_ns, guint32 free_flags)
{
  StkChurn *churn = find_churn (self, allocation);
  gint64 end_ns = MAX (churn->time_ns + churn->span_ns, allocation->time_ns + 1);

  churn->time_ns = MIN (churn->time_ns, allocation->time_ns);
  churn->span_ns = end_ns - churn->time_ns;
  churn->bytes += allocation->size;
  churn->count++;
  self->n_folded++;
  churn->temporary_count += (free_flags & STK_FREE_TEMPORARY) != 0;
  churn->mean_lifetime_ns += freed_ns - allocation->time_ns;
}

static gboolean
is_foldable (const StkAllocation *allocation, const StkFree *free_row)
{
  return allocation->flags == 0 && allocation->count == 1 && allocation->bytes == allocation->size
         && free_row->thread == allocation->thread && (free_row->flags & STK_FREE_EXEC) == 0;
}

static void
write_block (StkHeapTracker *self, Block *block)
{
  if (block->is_held)
    block->row = stk_builder_add_allocation (self->builder, &block->allocation);
  block->is_held = FALSE;
}

/* A peak only ever moves on, so these can be folded as soon as there is a higher one. */
static void
fold_freed (StkHeapTracker *self)
{
  for (guint32 i = 0; i < self->freed.n_rows; i++)
    {
      const FreedBlock *freed = stk_table_get_row (&self->freed, i);

      fold (self, &freed->allocation, freed->free_row.time_ns, freed->free_row.flags);
    }
  self->freed.n_rows = 0;
}

void
stk_heap_tracker_flush (StkHeapTracker *self)
{
  for (guint32 i = 0; i < self->freed.n_rows; i++)
    {
      FreedBlock *freed = stk_table_get_row (&self->freed, i);

      freed->free_row.allocation = stk_builder_add_allocation (self->builder, &freed->allocation);
      stk_builder_add_free (self->builder, &freed->free_row);
    }

  for (guint32 i = 0; i < self->handles.n_rows; i++)
    {
      Block *block = get_block (self, *(StkBlockHandle *) stk_table_get_row (&self->handles, i));

      write_block (self, block);
      block->is_listed = FALSE;
    }

  for (guint32 i = 0; i < self->churns.n_rows; i++)
    {
      StkChurn *churn = stk_table_get_row (&self->churns, i);

      churn->mean_lifetime_ns /= (gint64) churn->count;
      stk_builder_add_churn (self->builder, churn);
    }

  if (self->churns.n_rows > 0)
    stk_hash_index_remove_all (&self->churn_index);
  self->churns.n_rows = 0;
  self->handles.n_rows = 0;
  self->n_folded = 0;
  self->freed.n_rows = 0;
}

/* A bucket goes on while ending it would cost many rows for the blocks that it has folded. */
static gboolean
is_bucket_over (const StkHeapTracker *self)
{
  guint64 age_ns = (guint64) self->now_ns - (guint64) self->start_ns;
  guint64 n_rows = (guint64) self->handles.n_rows + self->freed.n_rows + self->churns.n_rows;

  return age_ns > MIN_BUCKET_NS
         && (age_ns > MAX_BUCKET_NS || self->n_folded >= BLOCKS_PER_ROW * n_rows);
}

static void
advance (StkHeapTracker *self, gint64 time_ns)
{
  self->now_ns = MIN (MAX (time_ns, self->now_ns + 1), MAX_TIME_NS);
  if (self->handles.n_rows > 0 && is_bucket_over (self))
    stk_heap_tracker_flush (self);
}

static StkBlockHandle
take_handle (StkHeapTracker *self)
{
  StkBlockHandle handle = self->first_unused;

  if (handle == 0)
    {
      *(Block *) stk_table_extend (&self->blocks, 1) = (Block){ 0 };
      return self->blocks.n_rows - 1;
    }
  self->first_unused = get_block (self, handle)->row;
  return handle;
}

StkBlockHandle
stk_heap_tracker_allocate (StkHeapTracker *self, const StkAllocation *allocation)
{
  StkBlockHandle handle;
  Block *block;

  advance (self, allocation->time_ns);
  handle = take_handle (self);
  block = get_block (self, handle);
  block->allocation = *allocation;
  block->allocation.time_ns = self->now_ns;
  block->is_held = TRUE;
  self->live_bytes += allocation->bytes;

  if (self->n_unfolded_left > 0)
    {
      self->n_unfolded_left--;
      write_block (self, block);
      return handle;
    }

  if (self->handles.n_rows == 0)
    self->start_ns = self->now_ns;
  if (self->handles.n_rows == 0 || self->live_bytes > self->peak_bytes)
    {
      self->peak_bytes = self->live_bytes;
      self->peak_ns = self->now_ns;
      fold_freed (self);
    }
  if (!block->is_listed)
    *(StkBlockHandle *) stk_table_extend (&self->handles, 1) = handle;
  block->is_listed = TRUE;
  return handle;
}

void
stk_heap_tracker_abandon (StkHeapTracker *self, StkBlockHandle block)
{
  Block *state = get_block (self, block);

  write_block (self, state);
  self->live_bytes -= state->allocation.bytes;
  state->row = self->first_unused;
  self->first_unused = block;
}

void
stk_heap_tracker_release (StkHeapTracker *self, StkBlockHandle block, const StkFree *free_row)
{
  Block *state = get_block (self, block);
  StkFree row = *free_row;

  advance (self, free_row->time_ns);
  row.time_ns = self->now_ns;
  if (!state->is_held || !is_foldable (&state->allocation, free_row))
    {
      write_block (self, state);
      row.allocation = state->row;
      stk_builder_add_free (self->builder, &row);
    }
  else if (state->allocation.time_ns <= self->peak_ns)
    *(FreedBlock *) stk_table_extend (&self->freed, 1) = (FreedBlock){ state->allocation, row };
  else
    fold (self, &state->allocation, self->now_ns, free_row->flags);

  state->is_held = FALSE;
  stk_heap_tracker_abandon (self, block);
}
