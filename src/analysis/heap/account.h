/* The heap's figures leave out most of what makes a process large, fragmentation above all. This
 * splits its resident size into parts that add up to it, along time.
 */
#pragma once

#include "analysis/query/selection.h"

typedef enum
{
  STK_PART_LIVE_HEAP,
  STK_PART_FREE_HEAP, /* in glibc's arenas: free blocks, and the headers and padding of live ones */
  STK_PART_OTHER,     /* anonymous: pools, collected heaps, other allocators' free memory, data */
  STK_PART_STACKS,
  STK_PART_FILES,
  STK_N_SIZE_PARTS
} StkSizePart;

typedef struct
{
  gint64 time_ns; /* it holds until the next one's */
  gint64 bytes[STK_N_SIZE_PARTS];
  gint64 total;
} StkSizePoint;

typedef struct
{
  StkProcessId process;
  gboolean has_heap; /* otherwise all of malloc's memory is among the other */
  gint64 from_ns;
  gint64 to_ns;
  GArray *points;
  StkSizePoint highest;
} StkSizeAccount;

/* Of the process that grew largest among those with a selected thread, or NULL if none is known. */
StkSizeAccount *stk_size_account_new (const StkProfile *profile, const StkSelection *selection);
void stk_size_account_free (StkSizeAccount *self);

/* For scripts, such as "live_heap_bytes", and for people. */
const char *stk_size_part_get_name (StkSizePart part);
const char *stk_size_part_get_title (StkSizePart part);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkSizeAccount, stk_size_account_free)
