#include "record/sources/agent/leaks/blocks.h"

#include <unistd.h>

/* glibc's layout on 64-bit machines. A chunk is the size of the one before if that is free, its own
 * size with three flags, and the block, which runs on into the next chunk's first word.
 */
#define HEADER_SIZE 16
#define MIN_CHUNK_SIZE 32
#define PREVIOUS_IN_USE 1U
#define IS_MAPPED 2U
#define FLAGS G_GUINT64_CONSTANT (7)
#define HEAP_ALIGNMENT (G_GUINT64_CONSTANT (64) << 20)
#define N_FAST_BINS 10
#define N_CACHE_BINS 64
#define CACHE_CHUNK_SIZE 0x290 /* of a thread's cache, since 2.30 */
#define ARENA_SIZE 2200        /* since 2.27; up to 16 bytes less before */
#define BINS_SIZE (256 * sizeof (guint64))

#define LARGE_CHUNK_SIZE (32 << 10)
#define BITS_PER_WORD 64

/* The head of a list of chunks that are free, but marked as in use. */
typedef struct
{
  guint64 pointer;
  guint64 chunk_size;
  guint64 offset; /* from a pointer to its block */
  guint64 length; /* or 0 if it is not known */
} FreeList;

typedef struct
{
  StkBlocks *blocks;
  StkSpace *space;
  GArray *lists;
  guint64 top;
} Walker;

static void
clear_region (gpointer data)
{
  g_free (((StkBlockRegion *) data)->starts);
  g_free (((StkBlockRegion *) data)->ranks);
}

void
stk_blocks_init (StkBlocks *self)
{
  *self = (StkBlocks){ g_array_new (FALSE, FALSE, sizeof (StkHeapBlock)),
                       g_array_new (FALSE, FALSE, sizeof (StkBlockRegion)),
                       g_array_new (FALSE, FALSE, sizeof (StkAddressRange)) };
  g_array_set_clear_func (self->regions, clear_region);
}

void
stk_blocks_clear (StkBlocks *self)
{
  g_clear_pointer (&self->blocks, g_array_unref);
  g_clear_pointer (&self->regions, g_array_unref);
  g_clear_pointer (&self->no_roots, g_array_unref);
}

static const StkBlockRegion *
find_region (StkBlocks *self, guint64 address)
{
  const StkBlockRegion *regions = (const StkBlockRegion *) self->regions->data;
  guint low = 0, high = self->regions->len, middle = self->last_region;

  for (; low < high; middle = low + (high - low) / 2)
    if (address < regions[middle].range.start)
      high = middle;
    else if (address >= regions[middle].range.end)
      low = middle + 1;
    else
      return &regions[self->last_region = middle];
  return NULL;
}

guint32
stk_blocks_find (StkBlocks *self, guint64 address)
{
  const StkBlockRegion *region = find_region (self, address);
  guint64 bit;
  guint32 rank;

  if (region == NULL || region->starts == NULL)
    return region != NULL ? region->first_block : STK_NO_BLOCK;

  bit = (address - region->range.start) / HEADER_SIZE;
  rank = region->ranks[bit / BITS_PER_WORD]
         + __builtin_popcountll (region->starts[bit / BITS_PER_WORD] << (~bit % BITS_PER_WORD));
  return rank > 0 ? region->first_block + rank - 1 : STK_NO_BLOCK;
}

static void
add_heap (StkBlocks *self, StkSpace *space, StkAddressRange range, guint32 first_block)
{
  gsize n_words = (range.end - range.start) / HEADER_SIZE / BITS_PER_WORD + 1;
  StkBlockRegion region = { range, first_block, self->blocks->len - first_block,
                            g_new0 (guint64, n_words), g_new0 (guint32, n_words) };

  for (guint32 i = first_block; i < self->blocks->len; i++)
    {
      guint64 bit = (stk_blocks_get (self, i)->start - range.start) / HEADER_SIZE;

      stk_space_beat (space, i);
      region.starts[bit / BITS_PER_WORD] |= G_GUINT64_CONSTANT (1) << bit % BITS_PER_WORD;
    }
  for (gsize i = 1; i < n_words; i++)
    region.ranks[i] = region.ranks[i - 1] + __builtin_popcountll (region.starts[i - 1]);
  g_array_append_val (self->regions, region);
  g_array_append_val (self->no_roots, range);
}

static void
look_for_cache (Walker *self, const guint64 *words)
{
  guint16 counts[N_CACHE_BINS];
  const guint64 *heads = words + sizeof counts / sizeof *words;

  memcpy (counts, words, sizeof counts);
  for (guint i = 0; i < N_CACHE_BINS; i++)
    if ((counts[i] == 0) != (heads[i] == 0) || heads[i] % HEADER_SIZE != 0)
      return;
  for (guint64 i = 0; i < N_CACHE_BINS; i++)
    if (counts[i] > 0)
      g_array_append_vals (
          self->lists, &(FreeList){ heads[i], MIN_CHUNK_SIZE + HEADER_SIZE * i, 0, counts[i] }, 1);
}

/* The last chunk is the free top, or in an arena's older heap a header of size 0. */
static gboolean
walk_chunks (Walker *self, guint64 chunk, guint64 end)
{
  GArray *blocks = self->blocks->blocks;

  for (guint64 last_size = 0;;)
    {
      guint64 limit = last_size >= LARGE_CHUNK_SIZE ? MIN (end, chunk + CACHE_CHUNK_SIZE) : end;
      const guint64 *words =
          stk_space_peek (self->space, chunk, MIN (CACHE_CHUNK_SIZE, end - chunk), limit);
      guint64 size = words != NULL ? words[1] & ~FLAGS : 0;
      gboolean is_last = size == end - chunk || (size == 0 && end - chunk == HEADER_SIZE);

      if (words == NULL || size % HEADER_SIZE != 0 || size > end - chunk || (words[1] & IS_MAPPED)
          || (size == 0 && !is_last) || blocks->len == STK_NO_BLOCK - 1)
        return FALSE;
      if (!(words[1] & PREVIOUS_IN_USE))
        {
          if (last_size == 0 || words[0] != last_size)
            return FALSE;
          g_array_index (blocks, StkHeapBlock, blocks->len - 1).state = STK_BLOCK_FREE;
        }
      if (is_last)
        {
          self->top = chunk;
          return TRUE;
        }

      if (size == CACHE_CHUNK_SIZE)
        look_for_cache (self, words + 2);
      g_array_append_vals (blocks,
                           &(StkHeapBlock){ chunk + HEADER_SIZE, size - sizeof (guint64),
                                            .state = STK_BLOCK_UNREACHED, .first_word = words[2] },
                           1);
      chunk += last_size = size;
    }
}

static gboolean
walk_heap (Walker *self, StkAddressRange range, guint64 first_chunk)
{
  guint32 first_block = self->blocks->blocks->len;

  if (first_chunk < range.end && walk_chunks (self, first_chunk, range.end))
    {
      add_heap (self->blocks, self->space, range, first_block);
      return TRUE;
    }
  g_array_set_size (self->blocks->blocks, first_block);
  return FALSE;
}

static void
add_fast_bins (Walker *self, guint64 address)
{
  guint64 heads[N_FAST_BINS];

  if (stk_space_read (self->space, address, heads, sizeof heads))
    for (guint64 i = 0; i < N_FAST_BINS; i++)
      g_array_append_vals (
          self->lists, &(FreeList){ heads[i], MIN_CHUNK_SIZE + HEADER_SIZE * i, HEADER_SIZE }, 1);
}

/* The main arena has no exported name. Its pointer to the top lies between its two sets of bins. */
static guint64
look_for_main_arena (const guint64 *words, gsize n_words, guint64 at, gpointer data)
{
  Walker *self = data;

  for (gsize i = N_FAST_BINS; i + 4 < n_words; i++)
    {
      guint64 address = at + i * sizeof *words;
      StkAddressRange bins = { address - N_FAST_BINS * sizeof *words, address + BINS_SIZE };

      if (words[i] != self->top)
        continue;
      g_array_append_val (self->blocks->no_roots, bins);
      return bins.start;
    }
  return 0;
}

static gboolean
walk_main_heap (Walker *self, guint64 libc)
{
  const StkArea *first = stk_space_find_area (self->space, libc);
  const GArray *areas = self->space->areas;
  GArray *no_roots = self->blocks->no_roots;
  StkAddressRange heap = { 0 };
  guint n_known;

  for (guint i = 0; i < areas->len; i++)
    if (g_str_equal (g_array_index (areas, StkArea, i).path, "[heap]"))
      heap =
          (StkAddressRange){ heap.start != 0 ? heap.start : g_array_index (areas, StkArea, i).start,
                             g_array_index (areas, StkArea, i).end };
  if (heap.start == 0)
    return TRUE;
  if (first == NULL || !walk_heap (self, heap, heap.start))
    return FALSE;

  n_known = no_roots->len;
  for (const StkArea *area = first; area < (const StkArea *) areas->data + areas->len; area++)
    if (g_str_equal (area->path, first->path) && area->permissions[1] == 'w')
      stk_space_visit (self->space, (StkAddressRange){ area->start, area->end },
                       look_for_main_arena, self);
  if (no_roots->len > n_known)
    add_fast_bins (self, g_array_index (no_roots, StkAddressRange, n_known).start);
  return TRUE;
}

/* Other arenas' heaps are aligned, and start with their arena, the heap before, and two sizes. An
 * arena lies just behind the header of its first heap.
 */
static gboolean
walk_if_heap (Walker *self, guint64 start)
{
  guint64 header[4];
  guint64 header_size;
  StkAddressRange range;

  if (!stk_space_read (self->space, start, header, sizeof header))
    return TRUE;
  header_size = header[0] % HEAP_ALIGNMENT;
  range = (StkAddressRange){ start, start + header[2] };
  if ((header_size != 32 && header_size != 48) || header[1] % HEAP_ALIGNMENT != 0 || header[2] == 0
      || header[2] > header[3] || header[3] > HEAP_ALIGNMENT
      || (header[2] | header[3]) % getpagesize () != 0)
    return TRUE;
  if (header[1] != 0)
    return walk_heap (self, range, start + header_size);

  for (guint64 size = ARENA_SIZE; size >= ARENA_SIZE - HEADER_SIZE; size -= HEADER_SIZE)
    if (walk_heap (self, range, (header[0] + size + HEADER_SIZE - 1) & -(guint64) HEADER_SIZE))
      {
        add_fast_bins (self, header[0] + (size == ARENA_SIZE ? 16 : 8));
        return TRUE;
      }
  return FALSE;
}

/* Since 2.32, a link is scrambled with its own address. Returns the list's length if it is one. */
static guint64
follow_list (
    StkBlocks *self, StkSpace *space, const FreeList *list, gboolean is_scrambled, gboolean frees)
{
  guint64 length = 0;

  for (guint64 pointer = list->pointer; pointer != 0; length++)
    {
      guint32 index = stk_blocks_find (self, pointer + list->offset);
      StkHeapBlock *block = index != STK_NO_BLOCK ? stk_blocks_get (self, index) : NULL;

      if (block == NULL || block->start != pointer + list->offset
          || block->size + sizeof (guint64) != list->chunk_size || length > self->blocks->len)
        return 0;
      stk_space_beat (space, length);
      if (frees)
        block->state = STK_BLOCK_FREE;
      pointer = block->first_word ^ (is_scrambled ? block->start >> 12 : 0);
    }
  return list->length == 0 || list->length == length ? length : 0;
}

gboolean
stk_blocks_walk_arenas (StkBlocks *self, StkSpace *space, guint64 libc)
{
  g_autoptr (GArray) lists = g_array_new (FALSE, FALSE, sizeof (FreeList));
  Walker walker = { self, space, lists };

  if (!walk_main_heap (&walker, libc))
    return FALSE;
  for (guint i = 0; i < space->areas->len; i++)
    {
      const StkArea *area = &g_array_index (space->areas, StkArea, i);
      guint64 page = 0;

      if (area->path[0] == '/' || !g_str_equal (area->permissions, "rw-p"))
        continue;
      for (guint64 start = (area->start + HEAP_ALIGNMENT - 1) & -HEAP_ALIGNMENT; start < area->end;
           start += HEAP_ALIGNMENT)
        if (stk_pagemap_read (space->pagemap, start, &page, 1)
            && (page & (STK_PAGE_PRESENT | STK_PAGE_SWAPPED)) && !walk_if_heap (&walker, start))
          return FALSE;
    }

  stk_ranges_sort (self->regions);
  for (const FreeList *list = (FreeList *) lists->data;
       list < (FreeList *) lists->data + lists->len; list++)
    for (int is_scrambled = 0; is_scrambled <= 1; is_scrambled++)
      if (follow_list (self, space, list, is_scrambled, FALSE) > 0)
        follow_list (self, space, list, is_scrambled, TRUE);
  return TRUE;
}

static guint32
add_single (StkBlocks *self, StkAddressRange range, gboolean is_mapping)
{
  guint64 start = range.start + (is_mapping ? 0 : HEADER_SIZE);

  g_array_append_vals (self->regions, &(StkBlockRegion){ range, self->blocks->len, 1 }, 1);
  g_array_append_vals (self->blocks,
                       &(StkHeapBlock){ start, range.end - start, .state = STK_BLOCK_UNREACHED,
                                        .is_mapping = is_mapping },
                       1);
  g_array_append_val (self->no_roots, range);
  return self->blocks->len - 1;
}

guint32
stk_blocks_add_mapping (StkBlocks *self, StkAddressRange range)
{
  for (guint i = 0; i < self->regions->len; i++)
    {
      const StkBlockRegion *region = &g_array_index (self->regions, StkBlockRegion, i);

      if (region->starts == NULL)
        break;
      if (region->range.start < range.end && range.start < region->range.end)
        return STK_NO_BLOCK;
    }
  return add_single (self, range, TRUE);
}

typedef struct
{
  StkBlocks *blocks;
  StkSpace *space;
  guint64 end;
} Search;

static guint64
look_for_large (const guint64 *words, gsize n_words, guint64 at, gpointer data)
{
  const guint64 page = getpagesize ();
  const Search *self = data;
  guint64 end = 0;

  for (guint64 start = (at + page - 1) & -page; start + HEADER_SIZE <= at + n_words * sizeof *words;
       start = MAX (start + page, end))
    {
      const guint64 *header = words + (start - at) / sizeof *words;
      guint64 size = header[1] & ~FLAGS;
      const StkArea *last;

      if (header[0] != 0 || header[1] % page != IS_MAPPED || size == 0 || size > self->end - start
          || (last = stk_space_find_area (self->space, start + size - 1)) == NULL
          || last->path[0] == '/' || stk_space_find_area (self->space, start)->path[0] == '/')
        continue;
      end = start + size;
      add_single (self->blocks, (StkAddressRange){ start, end }, FALSE);
    }
  return end;
}

void
stk_blocks_find_large (StkBlocks *self, StkSpace *space)
{
  g_autoptr (GArray) rest =
      stk_ranges_subtract ((StkAddressRange){ 0, G_MAXINT64 }, self->no_roots);

  for (guint i = 0; i < rest->len; i++)
    {
      StkAddressRange range = g_array_index (rest, StkAddressRange, i);

      stk_space_visit (space, range, look_for_large, &(Search){ self, space, range.end });
    }
  stk_ranges_sort (self->regions);
}
