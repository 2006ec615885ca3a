#include "analysis/timeline/tracks.h"

#include "analysis/query/order.h"
#include "base/large.h"

static inline guint32
get_track (const StkTracks *self, guint32 id, gsize key_offset, guint32 n_tracks)
{
  return n_tracks > 1 ? G_STRUCT_MEMBER (guint32, self->rows + id * self->row_size, key_offset) : 0;
}

StkTracks *
stk_tracks_new (
    gconstpointer rows, guint32 n_rows, gsize row_size, gsize key_offset, guint32 n_tracks)
{
  StkTracks *self = g_new (StkTracks, 1);
  g_autofree gint64 *latest_ns = g_new0 (gint64, n_tracks);
  g_autofree guint8 *is_unsorted = g_new0 (guint8, n_tracks);

  *self = (StkTracks){ rows, row_size, stk_large_new (guint32, (gsize) n_rows + 1),
                       g_new0 (guint32, (gsize) n_tracks + 2) };

  /* A counting sort, in which each track's start moves on to become that of the next. */
  for (guint32 id = 0; id < n_rows; id++)
    {
      guint32 track = get_track (self, id, key_offset, n_tracks);
      gint64 time_ns = *(const gint64 *) (self->rows + id * row_size);

      self->starts[track + 2]++;
      is_unsorted[track] |= time_ns < latest_ns[track];
      latest_ns[track] = time_ns;
    }
  for (guint32 track = 1; track < n_tracks; track++)
    self->starts[track + 1] += self->starts[track];
  for (guint32 id = 0; id < n_rows; id++)
    self->ids[self->starts[get_track (self, id, key_offset, n_tracks) + 1]++] = id;

  for (guint32 track = 0; track < n_tracks; track++)
    if (is_unsorted[track])
      stk_order_by_time (self->ids + self->starts[track],
                         self->starts[track + 1] - self->starts[track], rows, row_size);
  return self;
}

void
stk_tracks_free (gpointer data)
{
  StkTracks *self = data;

  g_free (self->ids);
  g_free (self->starts);
  g_free (self);
}

guint32
stk_tracks_seek (const StkTracks *self, guint32 track, gint64 time_ns)
{
  guint32 low = self->starts[track];
  guint32 high = self->starts[track + 1];

  while (low < high)
    {
      guint32 middle = low + (high - low) / 2;

      if (stk_tracks_get_time (self, middle) < time_ns)
        low = middle + 1;
      else
        high = middle;
    }
  return low;
}
