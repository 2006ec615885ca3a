/* The colours of thread states and of series, for widgets and for pictures made in workers. */
#pragma once

#include "analysis/trees/flame.h"

/* Running is strong and idle waiting is pale, so that work and contention stand out. */
StkColor stk_state_get_color (StkThreadState state, gboolean dark);
/* Of what a search has found. */
StkColor stk_highlight_get_color (gboolean dark);

/* Neighbours differ clearly. They repeat after STK_N_SERIES_COLORS. */
StkColor stk_series_get_color (guint index, gboolean dark);

#define STK_N_SERIES_COLORS 6

static inline guint
stk_series_for_name (const char *name)
{
  return g_str_hash (name) % STK_N_SERIES_COLORS;
}
