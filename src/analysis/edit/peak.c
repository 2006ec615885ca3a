#include "analysis/edit/peak.h"

#include "base/arithmetic.h"

#define BLOCKS_PER_BIN 16

/* Sums wrap, as a file may hold any size. */
typedef struct
{
  guint64 allocated;
  guint64 freed;
  gint64 level; /* at its start */
  gboolean may_hold_peak;
} Bin;

typedef struct
{
  gint64 from_ns;
  guint64 length_ns;
  guint shift;
  Bin *bins;
} Bins;

typedef struct
{
  gint64 time_ns;
  gint64 change;
} Event;

static inline Bin *
find_bin (const Bins *self, gint64 time_ns)
{
  guint64 offset_ns = (guint64) time_ns - (guint64) self->from_ns;

  return offset_ns < self->length_ns ? &self->bins[offset_ns >> self->shift] : NULL;
}

/* Returns the bytes that are live before the first bin. */
static gint64
fill_bins (Bins self, const StkLifetime *blocks, gsize n_blocks)
{
  guint64 level = 0;

  for (const StkLifetime *block = blocks; block < blocks + n_blocks; block++)
    {
      Bin *first = find_bin (&self, block->start_ns);
      Bin *last = find_bin (&self, block->end_ns);

      if (block->start_ns < self.from_ns && block->end_ns >= self.from_ns)
        level += block->bytes;
      if (first != NULL)
        first->allocated += block->bytes;
      if (last != NULL)
        last->freed += block->bytes;
    }
  return (gint64) level;
}

/* Returns whether any bin may hold a level above @bytes. */
static gboolean
mark_bins (Bin *bins, gsize n_bins, gint64 level, gint64 bytes)
{
  gint64 least = bytes + 1;
  gboolean has_any = FALSE;

  for (Bin *bin = bins; bin < bins + n_bins; bin++)
    {
      bin->level = level;
      level = (gint64) (level + bin->allocated - bin->freed);
      least = MAX (least, level);
    }
  for (Bin *bin = bins; bin < bins + n_bins; bin++)
    has_any |= bin->may_hold_peak = (gint64) (bin->level + bin->allocated) >= least;
  return has_any;
}

/* At one time, frees go first. */
static int
compare_events (gconstpointer first, gconstpointer second)
{
  const Event *a = first, *b = second;

  return a->time_ns != b->time_ns ? STK_COMPARE (a->time_ns, b->time_ns)
                                  : STK_COMPARE (a->change, b->change);
}

static void
replay_marked_bins (StkPeak *self, Bins bins, const StkLifetime *blocks, gsize n_blocks)
{
  g_autoptr (GArray) events = g_array_new (FALSE, FALSE, sizeof (Event));

  for (const StkLifetime *block = blocks; block < blocks + n_blocks; block++)
    {
      const Bin *first = find_bin (&bins, block->start_ns);
      const Bin *last = find_bin (&bins, block->end_ns);

      if (first != NULL && first->may_hold_peak)
        g_array_append_vals (events, &(Event){ block->start_ns, block->bytes }, 1);
      if (last != NULL && last->may_hold_peak)
        g_array_append_vals (events, &(Event){ block->end_ns, -block->bytes }, 1);
    }

  g_array_sort (events, compare_events);
  for (guint i = 0; i < events->len; i++)
    {
      const Event *event = &g_array_index (events, Event, i);
      Bin *bin = find_bin (&bins, event->time_ns);

      stk_accumulate (&bin->level, event->change);
      if (bin->level > self->bytes)
        *self = (StkPeak){ event->time_ns, bin->level };
    }
}

void
stk_peak_raise (
    StkPeak *self, const StkLifetime *blocks, gsize n_blocks, gint64 from_ns, gint64 to_ns)
{
  g_autofree Bin *memory = NULL;
  gint64 first_ns = G_MAXINT64;
  gint64 last_ns = G_MININT64;
  gsize n_bins;
  gint64 level;
  Bins bins;

  if (from_ns >= to_ns || n_blocks == 0)
    return;

  /* The level rises only at the start of a block. */
  for (const StkLifetime *block = blocks; block < blocks + n_blocks; block++)
    {
      first_ns = MIN (first_ns, block->start_ns);
      last_ns = MAX (last_ns, block->start_ns);
    }
  bins.from_ns = CLAMP (first_ns, from_ns, to_ns - 1);
  bins.length_ns = (guint64) CLAMP (last_ns, bins.from_ns, to_ns - 1) - bins.from_ns + 1;
  bins.shift = MIN (g_bit_storage (bins.length_ns / (n_blocks / BLOCKS_PER_BIN + 1)), 63);
  n_bins = (bins.length_ns >> bins.shift) + 1;
  bins.bins = memory = g_new0 (Bin, n_bins);

  level = fill_bins (bins, blocks, n_blocks);
  if (level > self->bytes)
    *self = (StkPeak){ stk_subtract (bins.from_ns, 1), level };
  if (self->bytes < G_MAXINT64 && mark_bins (bins.bins, n_bins, level, self->bytes))
    replay_marked_bins (self, bins, blocks, n_blocks);
}
