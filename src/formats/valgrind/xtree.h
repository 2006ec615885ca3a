/* Valgrind's --xtree-memory writes the same figures in Callgrind's format or in Massif's. */
#pragma once

#include "analysis/metrics/metric.h"
#include "formats/io/str.h"

/* Returns 0 unless @event is one of those figures. */
static inline StkColumnId
stk_xtree_intern_column (StkBuilder *builder, StkStr event)
{
  static const char *const names[][2] = {
    { "curB", STK_METRIC_LEAKED_BYTES }, { "curBk", STK_METRIC_LEAKED_COUNT },
    { "totB", STK_METRIC_ALLOC_BYTES },  { "totBk", STK_METRIC_ALLOC_COUNT },
    { "totFdB", "freed-bytes" },         { "totFdBk", "freed-count" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    if (stk_str_equals (event, names[i][0]))
      return stk_builder_intern_column (builder, names[i][1],
                                        i % 2 ? STK_UNIT_COUNT : STK_UNIT_BYTES, FALSE);
  return 0;
}
