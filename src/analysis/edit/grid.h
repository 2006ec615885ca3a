/* Events can be summed up without changing a range's totals only if no sum reaches across an end of
 * that range. A grid divides time into the cells within which they may be.
 */
#pragma once

#include <glib.h>

typedef enum
{
  STK_ZONE_INSIDE,
  STK_ZONE_OUTSIDE,
  STK_N_ZONES
} StkZone;

typedef struct
{
  gint64 from_ns; /* the inside is [from_ns, to_ns) */
  gint64 to_ns;
  guint shift[STK_N_ZONES]; /* a cell is 2^shift ns wide; at 0 nothing is summed up */
} StkGrid;

static inline StkZone
stk_grid_get_zone (const StkGrid *self, gint64 time_ns)
{
  return time_ns >= self->from_ns && time_ns < self->to_ns ? STK_ZONE_INSIDE : STK_ZONE_OUTSIDE;
}

/* 0 before the inside, 1 within and 2 after it. */
static inline guint
stk_grid_get_side (const StkGrid *self, gint64 time_ns)
{
  return (time_ns >= self->from_ns) + (time_ns >= self->to_ns);
}

static inline guint64
stk_grid_get_cell (const StkGrid *self, gint64 time_ns)
{
  return (guint64) (time_ns >> self->shift[stk_grid_get_zone (self, time_ns)]) << 2
         | stk_grid_get_side (self, time_ns);
}

static inline gint64
stk_grid_get_cell_start (const StkGrid *self, gint64 time_ns)
{
  guint shift = self->shift[stk_grid_get_zone (self, time_ns)];
  gint64 side_start_ns[] = { G_MININT64, self->from_ns, self->to_ns };

  return MAX ((gint64) ((guint64) time_ns >> shift << shift),
              side_start_ns[stk_grid_get_side (self, time_ns)]);
}
