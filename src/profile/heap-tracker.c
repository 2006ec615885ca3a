#include "profile/heap-tracker.h"

#include "profile/hash-index.h"
#include "profile/table.h"

#define BUCKET_NS (10 * 1000 * 1000)
#define MAX_HELD_BLOCKS (1U << 17)
#define NOT_FREED G_MAXINT64

typedef struct
{
  guint64 bytes;
  guint32 row; /* among the held blocks or the allocations; in an unused block, the next one */
  guint32 is_held;
} Block;

typedef struct
{
  StkAllocation allocation;
  StkFree free_row;
  StkBlockHandle handle; /* 0 once the caller has given it up */
} HeldBlock;

struct _StkHeapTracker
{
  StkBuilder *builder;
  guint64 n_unfolded_left;
  StkTable blocks;
  StkBlockHandle first_unused;
  gint64 now_ns;
  guint64 live_bytes;

  /* The current bucket. */
  StkTable held;
  gint64 start_ns;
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
  stk_table_init (&self->held, sizeof (HeldBlock));
  stk_table_init (&self->churns, sizeof (StkChurn));
  stk_hash_index_init (&self->churn_index);
  return self;
}

void
stk_heap_tracker_free (StkHeapTracker *self)
{
  stk_table_clear (&self->blocks);
  stk_table_clear (&self->held);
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
fold (StkHeapTracker *self, const HeldBlock *held)
{
  StkChurn *churn = find_churn (self, &held->allocation);

  churn->span_ns = held->allocation.time_ns - churn->time_ns + 1;
  churn->bytes += held->allocation.size;
  churn->count++;
  churn->temporary_count += (held->free_row.flags & STK_FREE_TEMPORARY) != 0;
  churn->mean_lifetime_ns += held->free_row.time_ns - held->allocation.time_ns;
}

static gboolean
can_fold (const StkHeapTracker *self, const HeldBlock *held)
{
  const StkAllocation *allocation = &held->allocation;
  const StkFree *free_row = &held->free_row;
  gboolean is_plain =
      allocation->flags == 0 && allocation->count == 1 && allocation->bytes == allocation->size;
  gboolean is_live_at_peak =
      allocation->time_ns <= self->peak_ns && self->peak_ns < free_row->time_ns;

  return is_plain && !is_live_at_peak && free_row->time_ns != NOT_FREED
         && free_row->thread == allocation->thread && (free_row->flags & STK_FREE_EXEC) == 0;
}

static void
write_unfolded (StkHeapTracker *self, HeldBlock *held)
{
  held->free_row.allocation = stk_builder_add_allocation (self->builder, &held->allocation);
  if (held->free_row.time_ns != NOT_FREED)
    stk_builder_add_free (self->builder, &held->free_row);
  if (held->handle != 0)
    *get_block (self, held->handle) =
        (Block){ held->allocation.bytes, held->free_row.allocation, FALSE };
}

void
stk_heap_tracker_flush (StkHeapTracker *self)
{
  for (guint32 i = 0; i < self->held.n_rows; i++)
    {
      HeldBlock *held = stk_table_get_row (&self->held, i);

      if (can_fold (self, held))
        fold (self, held);
      else
        write_unfolded (self, held);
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
  self->held.n_rows = 0;
}

static void
advance (StkHeapTracker *self, gint64 time_ns)
{
  self->now_ns = MIN (MAX (time_ns, self->now_ns + 1), NOT_FREED - 1);
  if (self->held.n_rows > 0
      && ((guint64) self->now_ns - (guint64) self->start_ns > BUCKET_NS
          || self->held.n_rows >= MAX_HELD_BLOCKS))
    stk_heap_tracker_flush (self);
}

static StkBlockHandle
take_handle (StkHeapTracker *self)
{
  StkBlockHandle handle = self->first_unused;

  if (handle == 0)
    {
      stk_table_extend (&self->blocks, 1);
      return self->blocks.n_rows - 1;
    }
  self->first_unused = get_block (self, handle)->row;
  return handle;
}

StkBlockHandle
stk_heap_tracker_allocate (StkHeapTracker *self, const StkAllocation *allocation)
{
  StkBlockHandle handle = take_handle (self);
  HeldBlock block = { *allocation, { .time_ns = NOT_FREED }, handle };

  advance (self, allocation->time_ns);
  block.allocation.time_ns = self->now_ns;
  self->live_bytes += allocation->bytes;

  if (self->n_unfolded_left > 0)
    {
      self->n_unfolded_left--;
      write_unfolded (self, &block);
      return handle;
    }

  if (self->held.n_rows == 0)
    self->start_ns = self->now_ns;
  if (self->held.n_rows == 0 || self->live_bytes > self->peak_bytes)
    {
      self->peak_bytes = self->live_bytes;
      self->peak_ns = self->now_ns;
    }
  *get_block (self, handle) = (Block){ allocation->bytes, self->held.n_rows, TRUE };
  *(HeldBlock *) stk_table_extend (&self->held, 1) = block;
  return handle;
}

void
stk_heap_tracker_abandon (StkHeapTracker *self, StkBlockHandle block)
{
  Block *state = get_block (self, block);

  if (state->is_held)
    ((HeldBlock *) self->held.rows)[state->row].handle = 0;
  self->live_bytes -= state->bytes;
  *state = (Block){ .row = self->first_unused };
  self->first_unused = block;
}

void
stk_heap_tracker_release (StkHeapTracker *self, StkBlockHandle block, const StkFree *free_row)
{
  const Block *state = get_block (self, block);
  StkFree row = *free_row;

  advance (self, free_row->time_ns);
  row.time_ns = self->now_ns;
  row.allocation = state->row;
  if (state->is_held)
    ((HeldBlock *) self->held.rows)[state->row].free_row = row;
  else
    stk_builder_add_free (self->builder, &row);
  stk_heap_tracker_abandon (self, block);
}
