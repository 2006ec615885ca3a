#include "config.h"

#include "app/model/tracks.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"
#include "app/model/colors.h"

#define HEAP_ROWS 2

static gboolean
has_heap (const StkProfile *profile)
{
  return profile->n_allocations > 0;
}

static gboolean
has_thread_tracks (const StkProfile *profile)
{
  return profile->n_samples > 0 || profile->n_waits > 0;
}

gboolean
stk_profile_has_tracks (const StkProfile *profile)
{
  return (profile->info.data & STK_DATA_TIMES) != 0
         && (has_thread_tracks (profile) || has_heap (profile) || profile->n_marks > 0
             || profile->n_readings > 0);
}

static void
add_track (GArray *tracks, StkTrackKind kind, guint32 id, gboolean has_heading)
{
  const StkTrack *last =
      tracks->len > 0 ? &g_array_index (tracks, StkTrack, tracks->len - 1) : NULL;
  StkTrack track = {
    kind,
    id,
    last != NULL ? last->first_row + last->n_rows : 0,
    kind == STK_TRACK_HEAP ? HEAP_ROWS : 1,
    has_heading,
  };

  g_array_append_val (tracks, track);
}

/* A process gets a heading only if that tells something: it has several threads, and is not alone.
 */
static guint32
add_threads (GArray *tracks, const StkProfile *profile)
{
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (GArray) array = stk_thread_times_new (profile, all, NULL, NULL);
  const StkThreadTime *times = (const StkThreadTime *) array->data;
  StkThreadTime sum = stk_thread_times_sum (array);
  guint32 states = 0;

  for (guint first = 0, end; first < array->len; first = end)
    {
      StkProcessId process = profile->threads[times[first].thread].process;
      gboolean has_heading;

      for (end = first; end < array->len && profile->threads[times[end].thread].process == process;)
        end++;

      has_heading = end - first > 1 && end - first < array->len;
      if (has_heading)
        add_track (tracks, STK_TRACK_PROCESS, process, FALSE);
      for (guint i = first; i < end; i++)
        add_track (tracks, STK_TRACK_THREAD, times[i].thread, has_heading);
    }

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    states |= (guint32) (sum.state_ns[state] > 0) << state;
  return states;
}

static gpointer
list_tracks (const StkProfile *profile)
{
  GArray *tracks = g_array_new (FALSE, FALSE, sizeof (StkTrack));
  StkTrackList *self = g_new0 (StkTrackList, 1);

  if (has_heap (profile))
    add_track (tracks, STK_TRACK_HEAP, 0, FALSE);
  if (profile->n_marks > 0)
    add_track (tracks, STK_TRACK_MARKS, 0, FALSE);
  if (has_thread_tracks (profile))
    self->states = add_threads (tracks, profile);
  for (StkCounterId counter = 1; counter < profile->n_counters; counter++)
    add_track (tracks, STK_TRACK_COUNTER, counter, FALSE);

  self->n_tracks = tracks->len;
  self->tracks = (StkTrack *) g_array_free (tracks, FALSE);
  for (guint i = 0; i < self->n_tracks; i++)
    self->n_rows += self->tracks[i].n_rows;
  return self;
}

static void
free_list (gpointer data)
{
  StkTrackList *self = data;

  g_free (self->tracks);
  g_free (self);
}

guint
stk_track_list_find_row (const StkTrackList *self, guint row)
{
  /* No track lies further down the list than its first row. */
  guint index = MIN (row, self->n_tracks - 1);

  if (row >= self->n_rows)
    return self->n_tracks;

  while (self->tracks[index].first_row > row)
    index--;
  return index;
}

const StkTrack *
stk_track_list_find_thread (const StkTrackList *self, StkThreadId thread)
{
  for (const StkTrack *track = self->tracks; track < self->tracks + self->n_tracks; track++)
    if (track->kind == STK_TRACK_THREAD && track->id == thread)
      return track;

  return NULL;
}

GArray *
stk_track_get_threads (const StkTrackList *list, const StkTrack *track)
{
  GArray *threads = g_array_new (FALSE, FALSE, sizeof (StkThreadId));

  if (track->kind == STK_TRACK_THREAD)
    g_array_append_val (threads, track->id);
  else if (track->kind == STK_TRACK_PROCESS)
    for (track++; track < list->tracks + list->n_tracks && track->has_heading; track++)
      g_array_append_val (threads, track->id);

  return threads;
}

static char *
describe_counter (const StkProfile *profile, const StkCounter *counter)
{
  const char *process = profile->strings[profile->processes[counter->process].name];

  const char *category = profile->strings[counter->category];
  g_autofree char *name =
      g_strconcat (category, *category != '\0' ? ": " : "", profile->strings[counter->name], NULL);

  return g_strjoin (" · ", name, profile->n_processes > 2 && *process != '\0' ? process : NULL,
                    NULL);
}

char *
stk_track_get_title (const StkProfile *profile, const StkTrack *track)
{
  switch (track->kind)
    {
    case STK_TRACK_HEAP:
      return g_strdup (_ ("Live heap"));
    case STK_TRACK_MARKS:
      return g_strdup (_ ("Marks"));
    case STK_TRACK_PROCESS:
      return g_strdup_printf ("%s (%" G_GINT64_FORMAT ")",
                              profile->strings[profile->processes[track->id].name],
                              profile->processes[track->id].pid);
    case STK_TRACK_THREAD:
      return stk_thread_describe (profile, track->id);
    default:
      return describe_counter (profile, &profile->counters[track->id]);
    }
}

typedef struct
{
  guint8 *pixels;
  guint width;
  guint height;
} Raster;

/* Adds @color to a column between two heights, which are fractions from the bottom. A pixel that
 * is covered in part gets that part, so brief events stay visible and edges are smooth.
 */
static void
fill_column (const Raster *raster, guint x, float bottom, float top, StkColor color, float alpha)
{
  const float channels[] = { color.red, color.green, color.blue, 1 };

  bottom *= (float) raster->height;
  top = fminf (top, 1) * (float) raster->height;
  for (guint y = (guint) bottom; (float) y < top; y++)
    {
      float cover = (fminf (top, (float) y + 1) - fmaxf (bottom, (float) y)) * alpha * 255;
      guint8 *pixel = raster->pixels + ((gsize) (raster->height - 1 - y) * raster->width + x) * 4;

      for (guint i = 0; i < 4; i++)
        pixel[i] = (guint8) MIN (pixel[i] + (int) (channels[i] * cover + 0.5f), 255);
    }
}

static void
paint_states (const Raster *raster, const StkStateBin *bins, gboolean dark)
{
  for (guint x = 0; x < raster->width; x++)
    {
      float level = 0;

      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        if (bins[x].shares[state] > 0)
          {
            fill_column (raster, x, level, level + bins[x].shares[state],
                         stk_state_get_color (state, dark), 1);
            level += bins[x].shares[state];
          }
    }
}

static void
paint_area (const Raster *raster, const double *values, double highest, StkColor color)
{
  const float line = 1.5f / (float) raster->height;

  for (guint x = 0; x < raster->width; x++)
    {
      double share = values[x] / highest;
      float level = share > 0 ? (float) MIN (share, 1) * (1 - line) : 0;

      if (isnan (values[x]))
        continue;

      fill_column (raster, x, 0, level, color, 0.35f);
      fill_column (raster, x, level, level + line, color, 1);
    }
}

static StkTrackPicture
paint_track (const StkProfile *profile, const StkTrack *track, const StkTrackRequest *request)
{
  const StkBins bins = { request->range.from_ns, request->range.to_ns, request->width };
  StkTrackPicture picture = { .height = track->n_rows * request->row_height - request->gap };
  Raster raster = { NULL, request->width, picture.height };
  const gsize size = (gsize) raster.width * raster.height * 4;

  if (track->kind == STK_TRACK_MARKS || track->kind == STK_TRACK_PROCESS)
    return picture;

  raster.pixels = g_malloc0 (size);
  if (track->kind == STK_TRACK_THREAD)
    {
      g_autofree StkStateBin *states = g_new (StkStateBin, bins.n_bins);

      stk_timeline_bin_states (profile, track->id, &bins, states);
      paint_states (&raster, states, request->dark);
    }
  else
    {
      gboolean is_heap = track->kind == STK_TRACK_HEAP;
      double highest;

      picture.values = g_new (double, bins.n_bins);
      highest = is_heap ? stk_timeline_bin_heap (profile, &bins, picture.values)
                        : stk_timeline_bin_counter (profile, track->id, &bins, picture.values);
      paint_area (&raster, picture.values, highest, stk_series_get_color (!is_heap, request->dark));
    }

  picture.pixels = g_bytes_new_take (raster.pixels, size);
  return picture;
}

static void
clear_picture (gpointer data)
{
  StkTrackPicture *picture = data;

  g_clear_pointer (&picture->pixels, g_bytes_unref);
  g_free (picture->values);
}

static gpointer
paint_tracks (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  static const StkDerivation track_list = { list_tracks, free_list };
  const StkTrackRequest *request = asked->parameters;
  StkTrackPictures *self = g_new (StkTrackPictures, 1);
  const StkTrackList *list = stk_profile_derive (asked->profile, &track_list);

  stk_timeline_prepare (asked->profile);
  self->list = list;
  self->first_track = stk_track_list_find_row (list, request->first_row);
  self->marks = stk_timeline_list_marks (
      asked->profile,
      &(StkBins){ request->range.from_ns, request->range.to_ns, request->width / 2 + 1 });
  self->pictures = g_array_new (FALSE, FALSE, sizeof (StkTrackPicture));
  g_array_set_clear_func (self->pictures, clear_picture);

  for (guint i = self->first_track;
       i < list->n_tracks && list->tracks[i].first_row < request->first_row + request->n_rows
       && !g_cancellable_is_cancelled (cancellable);
       i++)
    {
      StkTrackPicture picture = paint_track (asked->profile, &list->tracks[i], request);

      g_array_append_val (self->pictures, picture);
    }

  return self;
}

static void
free_pictures (gpointer data)
{
  StkTrackPictures *self = data;

  g_array_unref (self->pictures);
  g_array_unref (self->marks);
  g_free (self);
}

const StkQuestion stk_tracks_question = { paint_tracks, free_pictures, g_free };
