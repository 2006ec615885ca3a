/* Allocations and frees are separate rows in no order, while leaks and peaks need to know what was
 * live when. This pairs blocks with their frees, and replays the heap in time order.
 */
#pragma once

#include "analysis/query/scope.h"

#define STK_NEVER_FREED G_MAXUINT32

typedef struct
{
  guint32 *free_of; /* for each allocation, an index into the frees, or STK_NEVER_FREED */
} StkHeapIndex;

/* Only a replay needs this, and it takes far longer to make. */
typedef struct
{
  guint32 *allocations;   /* by time */
  GArray *frees;          /* by time, without second frees of a block */
  gint64 *process_end_ns; /* no earlier than the process's last allocation or free */
  guint32 *process_ends;  /* by that time */
} StkHeapOrder;

const StkHeapIndex *stk_heap_index_get (const StkProfile *profile);
gboolean stk_heap_is_sampled (const StkProfile *profile);
/* Puts @frees, which are indexes, in time order. */
void stk_heap_sort_frees (const StkProfile *profile, GArray *frees);

static inline const StkFree *
stk_heap_get_free (const StkProfile *profile, const StkHeapIndex *index, StkAllocationId block)
{
  return index->free_of[block] != STK_NEVER_FREED ? &profile->frees[index->free_of[block]] : NULL;
}

/* When a block was freed, which a clock's error must not put before its birth. */
static inline gint64
stk_heap_get_free_time (const StkProfile *profile, const StkFree *row)
{
  return MAX (row->time_ns, profile->allocations[row->allocation].time_ns);
}

/* @row may be NULL. */
static inline gboolean
stk_free_is_cross_thread (const StkProfile *profile, const StkFree *row)
{
  StkThreadId owner;

  if (row == NULL || (row->flags & STK_FREE_EXEC))
    return FALSE;
  owner = profile->allocations[row->allocation].thread;
  return owner != row->thread && owner != 0 && row->thread != 0
         && profile->threads[owner].process == profile->threads[row->thread].process;
}

/* The heap of a scope's threads, one event at a time. */
typedef struct
{
  gint64 live_bytes;
  guint64 n_steps;

  /* The last event. */
  gint64 time_ns;
  StkProcessId process;
  const StkAllocation *block; /* NULL for the end of a process */
  gint64 change;              /* by that block */

  const StkProfile *profile;
  const StkHeapOrder *order;
  const StkScope *scope;
  guint32 n_allocated;
  guint32 n_freed;
  guint32 n_ended;
  guint8 *is_allocated; /* and not freed yet */
  gint64 *process_bytes;
  guint8 *has_ended;
} StkHeapReplay;

StkHeapReplay stk_heap_replay_new (const StkProfile *profile, const StkScope *scope);
void stk_heap_replay_clear (StkHeapReplay *self);
/* Applies the next event, unless there is none before @limit_ns. */
gboolean stk_heap_replay_step (StkHeapReplay *self, gint64 limit_ns);
gboolean stk_heap_replay_is_live (const StkHeapReplay *self, StkAllocationId block);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StkHeapReplay, stk_heap_replay_clear)
