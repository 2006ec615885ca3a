#include "analysis/waits/overlaps.h"

/* The time before @time_ns that is in no single wait. Sampled and merged time lies in that.
 * @n_before is a guess at the number of gaps that start before it, and is put right.
 */
static gint64
get_free_time (const StkLane *lane, gint64 time_ns, guint *n_before)
{
  const StkGap *gaps = (const StkGap *) lane->gaps->data;
  const StkGap *gap;

  while (*n_before < lane->gaps->len && gaps[*n_before].start_ns < time_ns)
    ++*n_before;
  while (*n_before > 0 && gaps[*n_before - 1].start_ns >= time_ns)
    --*n_before;
  if (*n_before == 0)
    return time_ns;
  gap = &gaps[*n_before - 1];
  return time_ns - gap->earlier_ns - (MIN (time_ns, gap->end_ns) - gap->start_ns);
}

gint64
stk_lane_measure_free_time (const StkLane *lane, StkInterval interval)
{
  guint n_gaps = stk_rows_count_before (lane->gaps, 0, interval.start_ns);
  gint64 start_ns = get_free_time (lane, interval.start_ns, &n_gaps);

  n_gaps = stk_rows_count_before (lane->gaps, 0, interval.end_ns);
  return get_free_time (lane, interval.end_ns, &n_gaps) - start_ns;
}

void
stk_lane_index_pieces (StkLane *lane)
{
  g_return_if_fail (lane != NULL);

  StkPiece *pieces = (StkPiece *) lane->pieces->data;
  guint n_gaps = 0;

  for (guint i = 0; i < lane->pieces->len; i++)
    {
      StkPiece *piece = &pieces[i];
      gint64 free_ns = get_free_time (lane, piece->start_ns, &n_gaps);

      piece->n_gaps_before = n_gaps;
      piece->outlasted_by = i;
      while (piece->outlasted_by > 0 && pieces[piece->outlasted_by - 1].end_ns <= piece->end_ns)
        piece->outlasted_by = pieces[piece->outlasted_by - 1].outlasted_by;
      if (piece->weight_ns < piece->end_ns - piece->start_ns)
        {
          guint n_before_end = stk_rows_count_before (lane->gaps, 0, piece->end_ns);

          piece->free_start_ns = free_ns;
          piece->free_end_ns = get_free_time (lane, piece->end_ns, &n_before_end);
        }
    }
}

StkOverlap
stk_lane_find_overlaps (const StkLane *lane, StkInterval interval)
{
  StkOverlap self = { .pieces = (const StkPiece *) lane->pieces->data,
                      .interval = interval,
                      .n_left = stk_rows_count_before (lane->pieces, 0, interval.end_ns) };
  guint n_gaps = self.n_left > 0 ? self.pieces[self.n_left - 1].n_gaps_before : 0;

  self.free_time.end_ns = get_free_time (lane, interval.end_ns, &n_gaps);
  self.free_time.start_ns = get_free_time (lane, interval.start_ns, &n_gaps);
  return self;
}

static double
get_part (const StkOverlap *self)
{
  const StkPiece *piece = self->piece;

  if (piece->start_ns == piece->end_ns)
    return 1;
  if (piece->free_end_ns <= piece->free_start_ns)
    return stk_fraction (self->place.end_ns - self->place.start_ns,
                         piece->end_ns - piece->start_ns);
  return stk_fraction (MIN (piece->free_end_ns, self->free_time.end_ns)
                           - MAX (piece->free_start_ns, self->free_time.start_ns),
                       piece->free_end_ns - piece->free_start_ns);
}

gboolean
stk_overlap_next (StkOverlap *self)
{
  while (self->n_left > 0)
    {
      const StkPiece *piece = self->piece = &self->pieces[--self->n_left];

      if (piece->end_ns < self->interval.start_ns)
        {
          self->n_left = piece->outlasted_by;
          continue;
        }
      self->place = (StkInterval){ MAX (piece->start_ns, self->interval.start_ns),
                                   MIN (piece->end_ns, self->interval.end_ns) };
      self->weight_ns = (double) piece->weight_ns * get_part (self);
      if (self->weight_ns > 0)
        return TRUE;
    }
  return FALSE;
}
