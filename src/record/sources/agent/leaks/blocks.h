/* A pointer may lead through any block, recorded or not, so marking needs the extent of them all.
 * glibc keeps each block's size just before it. This walks those sizes, in every arena.
 */
#pragma once

#include "record/sources/agent/leaks/space.h"

#define STK_NO_BLOCK G_MAXUINT32

typedef enum
{
  STK_BLOCK_FREE,
  STK_BLOCK_UNREACHED,
  STK_BLOCK_REACHED,
  STK_BLOCK_LOST, /* and it has its owner */
} StkBlockState;

typedef struct
{
  guint64 start;
  guint64 size : 48;
  guint64 slack : 8; /* at its end, known not to have been asked for */
  guint64 state : 2; /* StkBlockState */
  guint64 is_recorded : 1;
  guint64 is_mapping : 1;
  guint64 has_lost_referrer : 1;
  union
  {
    guint64 first_word; /* until free lists have been followed */
    struct
    {
      guint32 first_edge;
      guint32 owner;
    };
  };
} StkHeapBlock;

/* An arena's heap, with a bit for each block's start; or a single block. */
typedef struct
{
  StkAddressRange range;
  guint32 first_block;
  guint32 n_blocks;
  guint64 *starts;
  guint32 *ranks; /* the bits before each word of those */
} StkBlockRegion;

typedef struct
{
  GArray *blocks;
  GArray *regions;
  GArray *no_roots; /* StkAddressRange: the blocks, and the allocator's own lists */
  guint last_region;
} StkBlocks;

void stk_blocks_init (StkBlocks *self);
void stk_blocks_clear (StkBlocks *self);

/* Fails if a heap does not add up: it is damaged, or a thread stands in the middle of a change. */
gboolean stk_blocks_walk_arenas (StkBlocks *self, StkSpace *space, guint64 libc);
/* A block of the program's own mapping. Gives STK_NO_BLOCK if it overlaps an arena. */
guint32 stk_blocks_add_mapping (StkBlocks *self, StkAddressRange range);
/* Finds the blocks that have a mapping each, outside no_roots. It ends the adding. */
void stk_blocks_find_large (StkBlocks *self, StkSpace *space);

/* The last block that starts at or before @address in its region, or STK_NO_BLOCK. */
guint32 stk_blocks_find (StkBlocks *self, guint64 address);

static inline StkHeapBlock *
stk_blocks_get (const StkBlocks *self, guint32 index)
{
  return &g_array_index (self->blocks, StkHeapBlock, index);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkBlocks, stk_blocks_clear)
