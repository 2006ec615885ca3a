#include "profile/heap-tracker.h"

#include "base/hash-index.h"
#include "profile/table.h"

#define MIN_BUCKET_NS (10 * 1000 * 1000)
#define MAX_BUCKET_NS (200 * 1000 * 1000)
#define BLOCKS_PER_ROW 16
#define MAX_TIME_NS (G_MAXINT64 - 1)
#define FOLDS_PER_BATCH 32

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

/* Folding is done in batches, so that its cache misses overlap. */
typedef struct
{
  gint64 time_ns;
  gint64 lifetime_ns;
  guint64 size;
  StkStackId stack;
  StkThreadId thread;
  guint32 hash;
  gboolean is_temporary;
} Fold;

typedef struct
{
  StkChurn row; /* mean_lifetime_ns holds the sum until the bucket ends */
  guint size_class;
} Churn;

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
  StkTable churns;
  StkHashIndex churn_index;
  guint n_folds;
  Fold folds[FOLDS_PER_BATCH];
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
  stk_table_init (&self->churns, sizeof (Churn));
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
find_churn (StkHeapTracker *self, const Fold *fold)
{
  StkProbe probe = stk_hash_index_probe (&self->churn_index, fold->hash);
  guint size_class = get_size_class (fold->size);
  Churn *churn;

  for (guint32 number; (number = stk_probe_next (&probe)) != 0;)
    {
      churn = (Churn *) self->churns.rows + number - 1;
      if (churn->row.stack == fold->stack && churn->row.thread == fold->thread
          && churn->size_class == size_class)
        return &churn->row;
    }

  churn = stk_table_extend (&self->churns, 1);
  *churn = (Churn){ { .time_ns = fold->time_ns, .stack = fold->stack, .thread = fold->thread },
                    size_class };
  stk_hash_index_insert (&self->churn_index, &probe, self->churns.n_rows);
  return &churn->row;
}

static void
finish_folds (StkHeapTracker *self)
{
  const StkHashIndex *index = &self->churn_index;
  const Fold *end = self->folds + self->n_folds;

  for (const Fold *fold = self->folds; fold < end; fold++)
    {
      guint32 number = index->slots[fold->hash & index->mask].id;
      guintptr row = (guintptr) self->churns.rows + (number - (guintptr) 1) * sizeof (Churn);

      __builtin_prefetch ((gpointer) row);
      __builtin_prefetch ((gpointer) (row + sizeof (Churn) - 1));
    }

  for (const Fold *fold = self->folds; fold < end; fold++)
    {
      StkChurn *churn = find_churn (self, fold);
      gint64 end_ns = MAX (churn->time_ns + churn->span_ns, fold->time_ns + 1);

      churn->time_ns = MIN (churn->time_ns, fold->time_ns);
      churn->span_ns = end_ns - churn->time_ns;
      churn->bytes += fold->size;
      churn->count++;
      churn->temporary_count += fold->is_temporary;
      churn->mean_lifetime_ns += fold->lifetime_ns;
    }
  self->n_folds = 0;
}

static inline void
fold_block (StkHeapTracker *self, const StkAllocation *block, gint64 freed_ns, guint32 free_flags)
{
  guint64 site = (guint64) block->stack << 32 | block->thread;
  guint32 hash = stk_hash_mix ((guint64) get_size_class (block->size) << 24, site);

  __builtin_prefetch (&self->churn_index.slots[hash & self->churn_index.mask]);
  self->folds[self->n_folds++] = (Fold){
    .time_ns = block->time_ns,
    .lifetime_ns = freed_ns - block->time_ns,
    .size = block->size,
    .stack = block->stack,
    .thread = block->thread,
    .hash = hash,
    .is_temporary = (free_flags & STK_FREE_TEMPORARY) != 0,
  };
  self->n_folded++;
  if (self->n_folds == FOLDS_PER_BATCH)
    finish_folds (self);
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

      fold_block (self, &freed->allocation, freed->free_row.time_ns, freed->free_row.flags);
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

  finish_folds (self);
  for (guint32 i = 0; i < self->churns.n_rows; i++)
    {
      StkChurn *churn = &((Churn *) stk_table_get_row (&self->churns, i))->row;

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

static inline void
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

const StkAllocation *
stk_heap_tracker_get (StkHeapTracker *self, StkBlockHandle block)
{
  return &get_block (self, block)->allocation;
}

void
stk_heap_tracker_prefetch (StkHeapTracker *self, StkBlockHandle block)
{
  const Block *state = get_block (self, block);

  __builtin_prefetch (state);
  __builtin_prefetch (&state->is_listed);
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
    fold_block (self, &state->allocation, self->now_ns, free_row->flags);

  state->is_held = FALSE;
  stk_heap_tracker_abandon (self, block);
}
