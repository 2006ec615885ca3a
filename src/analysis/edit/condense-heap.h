/* Blocks cannot be added up like samples: it matters which were live together. So blocks are merged
 * only if they were allocated in one cell of a grid and freed in one, and the merged block lives
 * while all of them did. The heap is then right at the ends of each cell, and never too high.
 *
 * Blocks that were live at the heap's peak, or at their process's, are merged only with each other,
 * so the peaks stay exact. A block that may still be freed is left alone.
 */
#pragma once

#include "analysis/edit/grid.h"
#include "profile/builder.h"

/* Start from zeros, and again after events have been removed from the builder. */
typedef struct
{
  /* The first blocks and frees are closed: they change only if the grid does. */
  guint32 n_closed;
  guint32 n_closed_frees;
  guint64 n_closed_in_zone[STK_N_ZONES];
  gint64 settled_ns; /* peaks before this have been found */
  GArray *peaks;     /* StkPeak: the heap's, and then each process's */
} StkHeapCondenser;

void stk_heap_condenser_clear (StkHeapCondenser *self);

typedef enum
{
  STK_CONDENSE_NEW,      /* only the rows that came since the last time */
  STK_CONDENSE_ALL,      /* for a wider grid */
  STK_CONDENSE_COMPLETE, /* all, and no more will come */
} StkCondenseExtent;

void stk_heap_condenser_run (StkHeapCondenser *self,
                             StkBuilder *builder,
                             const StkGrid *grid,
                             StkCondenseExtent extent);

/* About how many blocks could be merged, by the zone of their allocation. */
void stk_heap_condenser_count (const StkHeapCondenser *self,
                               StkBuilder *builder,
                               const StkGrid *grid,
                               guint64 n_blocks[STK_N_ZONES]);
