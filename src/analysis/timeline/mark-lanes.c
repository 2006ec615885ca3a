#include "analysis/timeline/mark-lanes.h"

#include "analysis/timeline/tracks.h"

typedef struct
{
  gint64 time_ns;
  gint64 span_ns;
  guint32 mark;
  guint32 track; /* of its thread and lane */
} Placed;

typedef struct
{
  Placed *placed;
  StkTracks *tracks;
} Lanes;

/* By thread and time, and what holds another before it. Marks are mostly sent as they end. */
static int
compare_placed (gconstpointer first, gconstpointer second, gpointer unused)
{
  const Placed *a = first, *b = second;

  if (a->track != b->track)
    return STK_COMPARE (a->track, b->track);
  if (a->time_ns != b->time_ns)
    return STK_COMPARE (a->time_ns, b->time_ns);
  return a->span_ns != b->span_ns ? STK_COMPARE (b->span_ns, a->span_ns)
                                  : STK_COMPARE (b->mark, a->mark);
}

static gpointer
compute_lanes (const StkProfile *profile)
{
  Placed *placed = g_new (Placed, (gsize) profile->n_marks + 1);
  gint64 ends_ns[STK_MAX_MARK_LANES];
  guint n_open = 0;
  Lanes lanes = { placed };

  for (guint32 i = 0; i < profile->n_marks; i++)
    {
      const StkMark *mark = &profile->marks[i];

      placed[i] = (Placed){ mark->time_ns, mark->span_ns, i, mark->thread * STK_MAX_MARK_LANES };
    }
  g_qsort_with_data (placed, (int) profile->n_marks, sizeof *placed, compare_placed, NULL);

  for (guint32 i = 0; i < profile->n_marks; i++)
    {
      if (i > 0 && placed[i].track > placed[i - 1].track)
        n_open = 0;
      while (n_open > 0
             && (ends_ns[n_open - 1] <= placed[i].time_ns || n_open == STK_MAX_MARK_LANES))
        n_open--;
      placed[i].track += n_open;
      ends_ns[n_open++] = stk_add (placed[i].time_ns, placed[i].span_ns);
    }

  lanes.tracks = stk_tracks_new (placed, profile->n_marks, sizeof *placed, offsetof (Placed, track),
                                 profile->n_threads * STK_MAX_MARK_LANES);
  return g_memdup2 (&lanes, sizeof lanes);
}

static void
free_lanes (gpointer data)
{
  Lanes *self = data;

  stk_tracks_free (self->tracks);
  g_free (self->placed);
  g_free (self);
}

static const StkTracks *
get_tracks (const StkProfile *profile)
{
  static const StkDerivation derivation = { compute_lanes, free_lanes };

  return ((const Lanes *) stk_profile_derive (profile, &derivation))->tracks;
}

guint
stk_mark_lanes_count (const StkProfile *profile, StkThreadId thread)
{
  const guint32 *starts;
  guint n_lanes = STK_MAX_MARK_LANES;

  g_return_val_if_fail (thread < profile->n_threads, 0);

  starts = get_tracks (profile)->starts + (gsize) thread * STK_MAX_MARK_LANES;
  while (n_lanes > 0 && starts[n_lanes - 1] == starts[n_lanes])
    n_lanes--;
  return n_lanes;
}

static void
add_mark (GArray *marks, const StkTracks *tracks, guint32 position)
{
  g_array_append_vals (marks, &((const Placed *) stk_tracks_get_row (tracks, position))->mark, 1);
}

GArray *
stk_mark_lanes_list (const StkProfile *profile, StkThreadId thread, guint lane, const StkBins *bins)
{
  const guint32 track = thread * STK_MAX_MARK_LANES + lane;
  const StkTracks *tracks = get_tracks (profile);
  GArray *marks = g_array_new (FALSE, FALSE, sizeof (guint32));
  guint32 position;

  g_return_val_if_fail (thread < profile->n_threads && lane < STK_MAX_MARK_LANES, marks);

  position = stk_tracks_seek (tracks, track, bins->from_ns);
  if (position > tracks->starts[track] && stk_tracks_get_end (tracks, position - 1) > bins->from_ns)
    add_mark (marks, tracks, position - 1);

  for (guint bin = 0; bin < bins->n_bins; bin++)
    {
      guint32 end =
          MAX (position, stk_tracks_seek (tracks, track, stk_bins_get_start (bins, bin + 1)));

      if (end > position)
        add_mark (marks, tracks, position);
      if (end > position + 1)
        add_mark (marks, tracks, end - 1);
      position = end;
    }
  return marks;
}
