#pragma once

#include "analysis/heap/heap.h"
#include "analysis/query/scope.h"

/* Sets the growth of the sites marked STK_LEAK_ONCE, and promotes those that built up over time. */
void
stk_heap_judge_growth (StkHeapReport *report, const StkSelection *selection, const StkScope *scope);
