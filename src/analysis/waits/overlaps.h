/* Most of a lane's pieces are short, but one that sums up many samples spans thousands of others.
 * This visits those that touch an interval, without passing over all that lie in between.
 */
#pragma once

#include "analysis/waits/lane.h"

typedef struct
{
  gint64 start_ns;
  gint64 end_ns;
} StkInterval;

typedef struct
{
  const StkPiece *piece;
  StkInterval place; /* the part of the piece that lies in the interval */
  double weight_ns;  /* of that part; above 0 */

  /*< private >*/
  const StkPiece *pieces;
  StkInterval interval;
  StkInterval free_time;
  guint n_left;
} StkOverlap;

/* Call it once the lane's gaps are final, and its pieces too, and in order. */
void stk_lane_index_pieces (StkLane *lane);

/* Then each stk_overlap_next() that succeeds gives a piece, the latest first. */
StkOverlap stk_lane_find_overlaps (const StkLane *lane, StkInterval interval);
gboolean stk_overlap_next (StkOverlap *self);

/* The part of @interval that is in no single wait. It needs no index of pieces. */
gint64 stk_lane_measure_free_time (const StkLane *lane, StkInterval interval);
