/* Turns a stream of allocations and frees into as few rows as keep the answers right.
 *
 * The first blocks each get their own rows, so small programs lose no detail. From then on events
 * are held back for a bucket of 10 ms, or up to 200 ms while many blocks would outlive it. Blocks
 * that one thread both allocated and freed within the bucket are folded into churn rows, except
 * those live at the bucket's highest point. Totals, leaks, cross-thread frees and the peak are
 * therefore exact; only the times of short-lived blocks are blurred. The peak is that of the order
 * in which events arrive, so give them in time order; an event that is not later than the one
 * before is moved to a nanosecond after it.
 */
#pragma once

#include "profile/builder.h"

typedef struct _StkHeapTracker StkHeapTracker;

/* Names a live block. Small, dense, never 0, and reused once the block is freed. */
typedef guint32 StkBlockHandle;

#define STK_HEAP_UNFOLDED_BLOCKS 100000

/* @builder must outlive the tracker. Folding starts after @n_unfolded blocks. */
StkHeapTracker *stk_heap_tracker_new (StkBuilder *builder, guint64 n_unfolded);
void stk_heap_tracker_free (StkHeapTracker *self);

StkBlockHandle stk_heap_tracker_allocate (StkHeapTracker *self, const StkAllocation *allocation);
/* The allocation field of @free_row is ignored. */
void stk_heap_tracker_release (StkHeapTracker *self, StkBlockHandle block, const StkFree *free_row);
/* A live block's row, until the next allocation. */
const StkAllocation *stk_heap_tracker_get (StkHeapTracker *self, StkBlockHandle block);
/* For a block that will soon be released; @block may be 0. */
void stk_heap_tracker_prefetch (StkHeapTracker *self, StkBlockHandle block);
/* For a block whose process has ended: it stays unfreed, but no longer counts towards the peak. */
void stk_heap_tracker_abandon (StkHeapTracker *self, StkBlockHandle block);

/* Hands all that is held back to the builder. Call it before a snapshot or a write. */
void stk_heap_tracker_flush (StkHeapTracker *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkHeapTracker, stk_heap_tracker_free)
