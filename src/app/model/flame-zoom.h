/* What a flame graph has in sight, and the way back out.
 *
 * Each level of zoom is a stretch of one node's width. So it can follow that node into another
 * tree, where the node lies elsewhere and is wider or narrower.
 */
#pragma once

#include "analysis/trees/call-tree.h"

typedef struct
{
  double start; /* positions, as in flame.h */
  double end;
  GArray *levels;
} StkFlameZoom;

void stk_flame_zoom_init (StkFlameZoom *self);
void stk_flame_zoom_clear (StkFlameZoom *self);

/* Makes @node fill the width. */
void stk_flame_zoom_enter (StkFlameZoom *self, const StkCallTree *tree, StkNodeId node);
/* Goes back one level. Returns FALSE if all was in sight already. */
gboolean stk_flame_zoom_leave (StkFlameZoom *self, const StkCallTree *tree);
/* Scales by @factor about @pivot, then moves by @shift. Both are fractions of what is in sight. */
void stk_flame_zoom_move (
    StkFlameZoom *self, const StkCallTree *tree, double pivot, double factor, double shift);
/* Moves as little as brings some of @node into sight. */
void stk_flame_zoom_reveal (StkFlameZoom *self, const StkCallTree *tree, StkNodeId node);
void stk_flame_zoom_carry_over (StkFlameZoom *self, const StkCallTree *from, const StkCallTree *to);
