/* A timeline draws one thread's events in a range, while a table has all threads' in any order.
 * This sorts a table into tracks, such as one for each thread, and each track by time.
 */
#pragma once

#include "base/arithmetic.h"

typedef struct
{
  const guint8 *rows; /* each starts with its time, and then its span if it has one */
  gsize row_size;
  guint32 *ids;    /* row numbers, track after track */
  guint32 *starts; /* track t is ids[starts[t]] up to ids[starts[t + 1]] */
} StkTracks;

/* A row's track is the guint32 at @key_offset. With one track there is no key. */
StkTracks *stk_tracks_new (
    gconstpointer rows, guint32 n_rows, gsize row_size, gsize key_offset, guint32 n_tracks);
void stk_tracks_free (gpointer data);

static inline gconstpointer
stk_tracks_get_row (const StkTracks *self, guint32 position)
{
  return self->rows + self->ids[position] * self->row_size;
}

static inline gint64
stk_tracks_get_time (const StkTracks *self, guint32 position)
{
  return *(const gint64 *) stk_tracks_get_row (self, position);
}

static inline gint64
stk_tracks_get_end (const StkTracks *self, guint32 position)
{
  const gint64 *time_and_span = stk_tracks_get_row (self, position);

  return stk_add (time_and_span[0], time_and_span[1]);
}

/* The position of the track's first row that starts at or after @time_ns. */
guint32 stk_tracks_seek (const StkTracks *self, guint32 track, gint64 time_ns);
