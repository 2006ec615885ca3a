#include "analysis/edit/condense-heap.h"

#include "analysis/edit/peak.h"
#include "base/arithmetic.h"
#include "base/hash-index.h"
#include "profile/table.h"

/* A recorder holds allocations back for up to 200 ms, so the heap is not known yet that close to
 * the latest free.
 */
#define UNSETTLED_NS ((gint64) 250 * 1000 * 1000)

enum
{
  AT_PEAK = 1 << 0,
  AT_PROCESS_PEAK = 1 << 1,
  NEVER_FREED = 1 << 2,
};

typedef struct
{
  guint64 cell;
  guint64 free_cell;
  guint64 site;      /* stack and thread */
  guint64 free_site; /* likewise */
  guint64 kind;      /* the flags of both, the class of size, and in the lowest byte the fate */
} Key;

typedef struct
{
  Key key;
  guint32 block; /* among the closed ones */
  guint32 free_row;
  guint64 n_rows;
  double size_sum;
  double lifetime_sum_ns;
} Group;

/* One pass over the blocks from @first on, which it counts from 0. */
typedef struct
{
  StkHeapCondenser *state;
  StkGrid grid;
  const StkProfile *profile;
  guint32 first;
  guint32 first_free;
  guint32 n_blocks;
  const StkAllocation *blocks;
  guint8 *is_freed;
  StkFree *ends; /* copies, as the frees are in another order and would each miss the cache */

  StkTable closed;
  StkTable closed_frees;
  StkTable groups;
  StkHashIndex index;
} Pass;

void
stk_heap_condenser_clear (StkHeapCondenser *self)
{
  g_clear_pointer (&self->peaks, g_array_unref);
  *self = (StkHeapCondenser){ 0 };
}

static inline StkProcessId
get_process (const StkProfile *profile, const StkAllocation *block)
{
  return profile->threads[block->thread].process;
}

/* Returns the time of the latest free. Of two for one block, the first counts. */
static gint64
pair_up (Pass *self)
{
  gint64 latest_ns = 0;

  self->is_freed = g_malloc0 (self->n_blocks);
  self->ends = g_new (StkFree, self->n_blocks);
  for (guint32 i = self->profile->n_frees; i-- > self->first_free;)
    {
      const StkFree *row = &self->profile->frees[i];

      latest_ns = MAX (latest_ns, row->time_ns);
      if (row->allocation >= self->first)
        {
          self->ends[row->allocation - self->first] = *row;
          self->is_freed[row->allocation - self->first] = TRUE;
        }
    }
  return latest_ns;
}

static inline const StkFree *
get_free (const Pass *self, guint32 index)
{
  return self->is_freed[index] ? &self->ends[index] : NULL;
}

static inline StkLifetime
get_lifetime (const Pass *self, guint32 index)
{
  const StkAllocation *block = &self->blocks[index];
  gint64 end_ns = self->is_freed[index]
                      ? self->ends[index].time_ns
                      : self->profile->processes[get_process (self->profile, block)].end_ns;

  return (StkLifetime){ block->time_ns, MAX (end_ns, block->time_ns + 1),
                        block->flags & STK_ALLOCATION_FLEETING ? 0 : stk_to_signed (block->bytes) };
}

/* Closed blocks were all over before the time that is searched, so they are not needed. */
static void
find_peaks (const Pass *self, gint64 from_ns, gint64 to_ns)
{
  const guint32 n_processes = self->profile->n_processes;
  g_autofree StkLifetime *lifetimes = g_new (StkLifetime, self->n_blocks);
  g_autofree guint32 *next = g_new0 (guint32, n_processes + 1);
  StkPeak *peaks = (StkPeak *) g_array_set_size (self->state->peaks, 1 + n_processes)->data;

  for (guint32 i = 0; i < self->n_blocks; i++)
    next[get_process (self->profile, &self->blocks[i]) + 1]++;
  for (StkProcessId id = 0; id < n_processes; id++)
    next[id + 1] += next[id];
  for (guint32 i = 0; i < self->n_blocks; i++)
    lifetimes[next[get_process (self->profile, &self->blocks[i])]++] = get_lifetime (self, i);

  for (guint32 id = 0, start = 0; id < n_processes; start = next[id++])
    {
      stk_peak_raise (&peaks[1 + id], lifetimes + start, next[id] - start, from_ns, to_ns);
      /* While a process is alone, a new peak of the heap is also its own. */
      if (next[id] - start == self->n_blocks)
        {
          peaks[0] = peaks[1 + id].bytes > peaks[0].bytes ? peaks[1 + id] : peaks[0];
          return;
        }
    }
  stk_peak_raise (&peaks[0], lifetimes, self->n_blocks, from_ns, to_ns);
}

static inline gboolean
is_live_at (StkLifetime lifetime, const StkPeak *peak)
{
  return (lifetime.bytes > 0) & (lifetime.start_ns <= peak->time_ns)
         & (lifetime.end_ns > peak->time_ns);
}

static inline Key
make_key (const Pass *self, const StkAllocation *block, const StkFree *end, StkLifetime lifetime)
{
  const StkPeak *peaks = (const StkPeak *) self->state->peaks->data;
  Key key = {
    .cell = stk_grid_get_cell (&self->grid, block->time_ns),
    .site = (guint64) block->stack << 32 | block->thread,
    .kind =
        (guint64) ((guint16) block->flags & ~STK_ALLOCATION_FLEETING) << 16
        | g_bit_storage (block->size) << 8 | is_live_at (lifetime, &peaks[0]) * AT_PEAK
        | is_live_at (lifetime, &peaks[1 + get_process (self->profile, block)]) * AT_PROCESS_PEAK
        | (end == NULL) * NEVER_FREED,
  };

  if (end != NULL)
    {
      key.free_cell = stk_grid_get_cell (&self->grid, MAX (end->time_ns, block->time_ns));
      key.free_site = (guint64) end->stack << 32 | end->thread;
      key.kind |= (guint64) end->flags << 32;
    }
  return key;
}

static void
close_block (Pass *self, const StkAllocation *block, const StkFree *end)
{
  if (end != NULL)
    {
      StkFree *copy = stk_table_extend (&self->closed_frees, 1);

      *copy = *end;
      copy->allocation = self->first + self->closed.n_rows;
    }
  *(StkAllocation *) stk_table_extend (&self->closed, 1) = *block;
  self->state->n_closed_in_zone[stk_grid_get_zone (&self->grid, block->time_ns)]++;
}

static inline gboolean
are_keys_equal (const Key *a, const Key *b)
{
  return ((a->cell ^ b->cell) | (a->free_cell ^ b->free_cell) | (a->site ^ b->site)
          | (a->free_site ^ b->free_site) | (a->kind ^ b->kind))
         == 0;
}

/* Merges the block into its group's, or starts a group with it. */
static inline Group *
join_group (Pass *self, Key key, const StkAllocation *block, const StkFree *end)
{
  StkProbe probe = stk_hash_index_probe (
      &self->index, (guint32) (stk_hash_mix (stk_hash_mix (key.cell, key.site << 7), key.kind)
                               + stk_hash_mix (key.free_cell << 23, key.free_site)));
  Group *group;

  for (guint32 id; (id = stk_probe_next (&probe)) != 0;)
    {
      StkAllocation *sum;

      group = (Group *) self->groups.rows + id - 1;
      sum = (StkAllocation *) self->closed.rows + group->block;
      if (!are_keys_equal (&group->key, &key) || (guint64) sum->count + block->count > G_MAXUINT32)
        continue;

      sum->bytes = stk_add (stk_to_signed (sum->bytes), stk_to_signed (block->bytes));
      sum->count += block->count;
      sum->time_ns = MAX (sum->time_ns, block->time_ns);
      if (end != NULL)
        {
          StkFree *sum_end = (StkFree *) self->closed_frees.rows + group->free_row;

          sum_end->time_ns = MIN (sum_end->time_ns, end->time_ns);
        }
      return group;
    }

  group = stk_table_extend (&self->groups, 1);
  *group = (Group){ key, self->closed.n_rows, self->closed_frees.n_rows };
  stk_hash_index_insert (&self->index, &probe, self->groups.n_rows);
  close_block (self, block, end);
  return group;
}

/* Returns FALSE for a block that must stay open. */
static inline gboolean
take_block (Pass *self, guint32 index)
{
  const StkAllocation *block = &self->blocks[index];
  const StkFree *end = get_free (self, index);
  StkLifetime lifetime = get_lifetime (self, index);
  Group *group;

  if (lifetime.end_ns > self->state->settled_ns)
    return FALSE;
  if (self->grid.shift[stk_grid_get_zone (&self->grid, block->time_ns)] == 0)
    {
      close_block (self, block, end);
      return TRUE;
    }

  group = join_group (self, make_key (self, block, end, lifetime), block, end);
  group->n_rows += stk_allocation_count_rows (block);
  group->size_sum += (double) stk_to_signed (block->size) * block->count;
  group->lifetime_sum_ns += ((double) lifetime.end_ns - (double) lifetime.start_ns) * block->count;
  return TRUE;
}

static void
finish_group (Pass *self, const Group *group)
{
  StkAllocation *block = (StkAllocation *) self->closed.rows + group->block;

  if (group->n_rows == stk_allocation_count_rows (block))
    return;

  block->size = stk_round (group->size_sum / MAX (block->count, 1));
  block->flags =
      (guint16) block->flags | MIN (group->n_rows - 1, G_MAXUINT16) << STK_ALLOCATION_MERGED_SHIFT;
  if (group->key.cell == group->key.free_cell && (guint8) group->key.kind == 0)
    {
      /* Its times now only tell how long its blocks lived. */
      gint64 lifetime_ns = stk_round (group->lifetime_sum_ns / MAX (block->count, 1));
      StkFree *end = (StkFree *) self->closed_frees.rows + group->free_row;

      end->time_ns = MAX (end->time_ns, block->time_ns);
      block->time_ns = MAX (stk_subtract (end->time_ns, lifetime_ns),
                            stk_grid_get_cell_start (&self->grid, end->time_ns));
      block->flags |= STK_ALLOCATION_FLEETING;
    }
}

/* Puts the closed rows first, and the open ones after them. */
static void
write_back (Pass *self, StkBuilder *builder, const guint8 *is_open)
{
  StkAllocationId id = self->first + self->closed.n_rows;

  self->state->n_closed = id;
  self->state->n_closed_frees = self->first_free + self->closed_frees.n_rows;
  for (guint32 i = 0; i < self->n_blocks; id += is_open[i++])
    if (is_open[i] && self->is_freed[i])
      {
        StkFree *copy = stk_table_extend (&self->closed_frees, 1);

        *copy = self->ends[i];
        copy->allocation = id;
      }

  stk_builder_truncate_events (builder, STK_TABLE_FREES, self->first_free);
  stk_builder_replace_events (builder, STK_TABLE_ALLOCATIONS, self->first, is_open,
                              self->closed.rows, self->closed.n_rows);
  stk_builder_append_rows (builder, STK_TABLE_FREES, self->closed_frees.rows,
                           self->closed_frees.n_rows);
}

static void
merge_blocks (Pass *self, StkBuilder *builder)
{
  g_autofree guint8 *is_open = g_malloc (self->n_blocks);

  stk_table_init (&self->closed, sizeof (StkAllocation));
  stk_table_init (&self->closed_frees, sizeof (StkFree));
  stk_table_init (&self->groups, sizeof (Group));
  stk_hash_index_init (&self->index);

  for (guint32 i = 0; i < self->n_blocks; i++)
    is_open[i] = !take_block (self, i);
  for (guint32 i = 0; i < self->groups.n_rows; i++)
    finish_group (self, stk_table_get_row (&self->groups, i));
  stk_hash_index_clear (&self->index);
  stk_table_clear (&self->groups);

  write_back (self, builder, is_open);
  stk_table_clear (&self->closed_frees);
  stk_table_clear (&self->closed);
}

void
stk_heap_condenser_run (StkHeapCondenser *self,
                        StkBuilder *builder,
                        const StkGrid *grid,
                        StkCondenseExtent extent)
{
  Pass pass = { self, *grid, stk_builder_peek (builder) };
  gint64 from_ns = MAX (self->peaks != NULL ? self->settled_ns : G_MININT64, grid->from_ns);
  gint64 latest_ns;

  if (extent == STK_CONDENSE_NEW)
    {
      pass.first = self->n_closed;
      pass.first_free = self->n_closed_frees;
    }
  else
    memset (self->n_closed_in_zone, 0, sizeof self->n_closed_in_zone);
  pass.blocks = pass.profile->allocations + pass.first;
  pass.n_blocks = pass.profile->n_allocations - pass.first;
  if (pass.n_blocks == 0)
    return;

  if (self->peaks == NULL)
    self->peaks = g_array_new (FALSE, TRUE, sizeof (StkPeak));
  latest_ns = pair_up (&pass);
  self->settled_ns = extent == STK_CONDENSE_COMPLETE
                         ? G_MAXINT64
                         : MAX (self->settled_ns, latest_ns - UNSETTLED_NS);
  find_peaks (&pass, from_ns, MIN (self->settled_ns, grid->to_ns));
  merge_blocks (&pass, builder);
  g_free (pass.ends);
  g_free (pass.is_freed);
}

void
stk_heap_condenser_count (const StkHeapCondenser *self,
                          StkBuilder *builder,
                          const StkGrid *grid,
                          guint64 n_blocks[STK_N_ZONES])
{
  const StkProfile *profile = stk_builder_peek (builder);

  memcpy (n_blocks, self->n_closed_in_zone, sizeof self->n_closed_in_zone);
  if (self->peaks != NULL)
    return;

  for (const StkFree *row = profile->frees; row < profile->frees + profile->n_frees; row++)
    n_blocks[stk_grid_get_zone (grid, profile->allocations[row->allocation].time_ns)]++;
  for (guint32 i = 0; i < profile->n_allocations; i++)
    {
      const StkAllocation *block = &profile->allocations[i];

      if (profile->processes[get_process (profile, block)].end_ns != STK_TIME_OPEN)
        n_blocks[stk_grid_get_zone (grid, block->time_ns)]++;
    }
}
