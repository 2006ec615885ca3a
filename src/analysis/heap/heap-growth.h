/* A table that is allocated once and a leak look alike at the end of a run. What tells them apart
 * is how their memory built up, so each site's live bytes are followed through time.
 */
#pragma once

#include "analysis/heap/heap-report.h"
#include "analysis/query/scope.h"

/* Sets the growth of the sites marked STK_LEAK_ONCE, and promotes those that built up over time. */
void
stk_heap_judge_growth (StkHeapReport *report, const StkSelection *selection, const StkScope *scope);

/* Of the blocks from before a flight recorder's stretch, those that it frees show that new ones
 * only take their place. The others would look like one burst, and hide what grows. @end may be
 * NULL.
 */
static inline gboolean
stk_block_bears_on_growth (const StkAllocation *block, const StkFree *end)
{
  return !(block->flags & STK_ALLOCATION_EARLIER) || end != NULL;
}
