#include "record/sources/agent/leaks/mark.h"

#include "profile/table.h"

#define MAX_WINDOWED_SIZE (32 << 10)

typedef struct
{
  StkBlocks *blocks;
  StkSpace *space;
  guint64 low; /* of all blocks */
  guint64 span;
  StkTable edges;   /* guint32: those of each block in turn, and then the roots' */
  StkTable pending; /* guint32 */
  guint32 first_root;
} Marker;

static inline void
push (StkTable *table, guint32 value)
{
  *(guint32 *) stk_table_extend (table, 1) = value;
}

static guint64
add_edges (const guint64 *words, gsize n_words, guint64 at, gpointer data)
{
  Marker *self = data;

  for (gsize i = 0; i < n_words; i++)
    {
      /* Some programs keep a tag in the bits that no address uses. */
      guint64 address = words[i] & STK_LIVE_ADDRESS_MASK;
      const StkHeapBlock *block;
      guint32 index;

      if (address - self->low >= self->span
          || (index = stk_blocks_find (self->blocks, address)) == STK_NO_BLOCK)
        continue;
      block = stk_blocks_get (self->blocks, index);
      if (block->state != STK_BLOCK_FREE
          && address - block->start < (guint64) (block->size - block->slack))
        push (&self->edges, index);
    }
  self->space->has_failed |= self->edges.n_rows > G_MAXINT32;
  return 0;
}

static void
read_region (Marker *self, const StkBlockRegion *region)
{
  for (guint32 i = 0; i < region->n_blocks && !self->space->has_failed; i++)
    {
      StkHeapBlock *block = stk_blocks_get (self->blocks, region->first_block + i);
      const guint64 *words;

      block->first_edge = self->edges.n_rows;
      block->owner = STK_NO_BLOCK;
      if (block->state == STK_BLOCK_FREE)
        continue;
      if (block->size > MAX_WINDOWED_SIZE || region->starts == NULL)
        stk_space_visit (self->space, (StkAddressRange){ block->start, block->start + block->size },
                         add_edges, self);
      else if ((words = stk_space_peek (self->space, block->start, block->size, region->range.end)))
        add_edges (words, block->size / sizeof *words, 0, self);
      else
        self->space->has_failed = TRUE;
    }
}

static int
compare_first_blocks (gconstpointer a, gconstpointer b)
{
  guint32 x = ((const StkBlockRegion *) a)->first_block;
  guint32 y = ((const StkBlockRegion *) b)->first_block;

  return (x > y) - (x < y);
}

/* In the order of the blocks, so that each one's edges end where the next one's start. */
static void
read_blocks (Marker *self)
{
  const GArray *regions = self->blocks->regions;
  g_autoptr (GArray) ordered = g_array_new (FALSE, FALSE, sizeof (StkBlockRegion));

  g_array_append_vals (ordered, regions->data, regions->len);
  g_array_sort (ordered, compare_first_blocks);
  for (guint i = 0; i < ordered->len; i++)
    read_region (self, &g_array_index (ordered, StkBlockRegion, i));
  self->first_root = self->edges.n_rows;
}

static void
read_roots (Marker *self, const GArray *more_roots, const GArray *pointers)
{
  g_autoptr (GArray) roots =
      stk_ranges_subtract ((StkAddressRange){ 0, G_MAXINT64 }, self->blocks->no_roots);

  g_array_append_vals (roots, more_roots->data, more_roots->len);
  for (guint i = 0; i < roots->len; i++)
    stk_space_visit (self->space, g_array_index (roots, StkAddressRange, i), add_edges, self);
  add_edges ((gconstpointer) pointers->data, pointers->len, 0, self);
}

static inline guint32
get_last_edge (const Marker *self, guint32 index)
{
  return index + 1 < self->blocks->blocks->len
             ? stk_blocks_get (self->blocks, index + 1)->first_edge
             : self->first_root;
}

/* Gives @state and @owner to all that is unreached, and that these edges lead to. */
static void
spread (Marker *self, guint32 first, guint32 last, StkBlockState state, guint32 owner)
{
  const guint32 *edges = (const guint32 *) self->edges.rows;

  for (guint n_steps = 1;; n_steps++)
    {
      guint32 index;

      for (; first < last; stk_space_beat (self->space, ++first))
        {
          StkHeapBlock *block = stk_blocks_get (self->blocks, edges[first]);

          if (block->state == STK_BLOCK_LOST && state == STK_BLOCK_LOST
              && block->owner == edges[first])
            block->owner = owner;
          if (block->state != STK_BLOCK_UNREACHED)
            continue;
          block->state = state;
          block->owner = owner;
          push (&self->pending, edges[first]);
        }
      if (self->pending.n_rows == 0)
        return;
      stk_space_beat (self->space, n_steps);
      index = ((const guint32 *) self->pending.rows)[--self->pending.n_rows];
      first = stk_blocks_get (self->blocks, index)->first_edge;
      last = get_last_edge (self, index);
    }
}

static void
lose (Marker *self, guint32 index, StkBlockState state_of_rest)
{
  StkHeapBlock *block = stk_blocks_get (self->blocks, index);

  block->state = STK_BLOCK_LOST;
  block->owner = index;
  spread (self, block->first_edge, get_last_edge (self, index), state_of_rest, index);
}

/* A mapping may be found by arithmetic, so what it points to is never called lost. */
static void
lose_mappings (Marker *self)
{
  StkHeapBlock *blocks = stk_blocks_get (self->blocks, 0);
  guint32 n_blocks = self->blocks->blocks->len;

  for (guint32 i = 0; i < n_blocks; stk_space_beat (self->space, i++))
    if (blocks[i].is_mapping && blocks[i].state == STK_BLOCK_UNREACHED)
      blocks[i].state = STK_BLOCK_LOST;
  for (guint32 i = 0; i < n_blocks; stk_space_beat (self->space, i++))
    if (blocks[i].state == STK_BLOCK_LOST)
      lose (self, i, STK_BLOCK_REACHED);
}

/* Owners are first the blocks that nothing points to. In a cycle, one that has a stack is best. */
static void
lose_blocks (Marker *self)
{
  const guint32 *edges = (const guint32 *) self->edges.rows;
  StkHeapBlock *blocks = stk_blocks_get (self->blocks, 0);
  guint32 n_blocks = self->blocks->blocks->len;

  for (guint32 i = 0; i < n_blocks; stk_space_beat (self->space, i++))
    if (blocks[i].state == STK_BLOCK_UNREACHED)
      for (guint32 edge = blocks[i].first_edge; edge < get_last_edge (self, i); edge++)
        blocks[edges[edge]].has_lost_referrer |= edges[edge] != i;

  for (guint pass = 0; pass < 3; pass++)
    for (guint32 i = 0; i < n_blocks; stk_space_beat (self->space, i++))
      if (blocks[i].state == STK_BLOCK_UNREACHED
          && (!blocks[i].has_lost_referrer || (pass == 1 && blocks[i].is_recorded) || pass == 2))
        lose (self, i, STK_BLOCK_LOST);

  for (guint32 i = 0; i < n_blocks; stk_space_beat (self->space, i++))
    while (blocks[i].state == STK_BLOCK_LOST && blocks[blocks[i].owner].owner != blocks[i].owner)
      blocks[i].owner = blocks[blocks[i].owner].owner;
}

void
stk_blocks_mark (StkBlocks *blocks,
                 StkSpace *space,
                 const GArray *more_roots,
                 const GArray *pointers)
{
  const GArray *regions = blocks->regions;
  Marker self = { blocks, space };

  if (blocks->blocks->len == 0)
    return;

  self.low = g_array_index (regions, StkBlockRegion, 0).range.start;
  self.span = g_array_index (regions, StkBlockRegion, regions->len - 1).range.end - self.low;
  stk_table_init (&self.edges, sizeof (guint32));
  stk_table_init (&self.pending, sizeof (guint32));
  read_blocks (&self);
  read_roots (&self, more_roots, pointers);
  if (!space->has_failed)
    {
      spread (&self, self.first_root, self.edges.n_rows, STK_BLOCK_REACHED, STK_NO_BLOCK);
      lose_mappings (&self);
      lose_blocks (&self);
    }
  stk_table_clear (&self.edges);
  stk_table_clear (&self.pending);
}
