#include "config.h"

#include "app/model/tracks.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/threads.h"
#include "analysis/timeline/timeline.h"
#include "analysis/waits/critical-path.h"
#include "analysis/waits/schedule.h"
#include "app/model/colors.h"

#define GRAPH_ROWS 2
/* With more, those on the critical path move up while it is shown. */
#define MAX_THREADS_IN_SIGHT 7
#define HIGHLIGHT_SHARE 0.4f /* of a track's height */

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
    kind == STK_TRACK_HEAP || kind == STK_TRACK_COUNTER ? GRAPH_ROWS : 1,
    has_heading,
  };

  g_array_append_val (tracks, track);
}

static void
add_marks (GArray *tracks, const StkProfile *profile, StkThreadId thread, gboolean has_heading)
{
  const guint n_lanes = profile->n_marks > 0 ? stk_mark_lanes_count (profile, thread) : 0;

  if (n_lanes == 0)
    return;
  add_track (tracks, STK_TRACK_MARKS, thread, has_heading);
  g_array_index (tracks, StkTrack, tracks->len - 1).n_rows = n_lanes;
}

/* The shell that the window starts for a pipe or a wildcard only waits for the real programs. */
static gboolean
has_track (const StkProfile *profile, StkCounterId counter)
{
  const StkProcessId process = profile->counters[counter].process;

  return process != 1 || profile->n_processes <= 2
         || !g_str_equal (profile->strings[profile->processes[process].name], "sh");
}

static void
add_counters (GArray *tracks, const StkProfile *profile, gboolean is_open)
{
  guint n_counters = 0;

  for (StkCounterId counter = 1; counter < profile->n_counters; counter++)
    n_counters += has_track (profile, counter);
  if (n_counters > 0)
    add_track (tracks, STK_TRACK_COUNTERS, n_counters, FALSE);

  for (StkCounterId counter = 1; is_open && counter < profile->n_counters; counter++)
    if (has_track (profile, counter))
      add_track (tracks, STK_TRACK_COUNTER, counter, TRUE);
}

/* A process gets a heading only if that tells something: it has several threads, and is not alone.
 */
static guint32
add_threads (GArray *tracks, const StkProfile *profile, const char *metric)
{
  g_autoptr (StkSelection) all = stk_selection_new (metric);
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
        {
          add_track (tracks, STK_TRACK_THREAD, times[i].thread, has_heading);
          if (times[i].thread != 0)
            add_marks (tracks, profile, times[i].thread, has_heading);
        }
    }

  for (StkThreadState state = 0; state < STK_N_STATES; state++)
    states |= (guint32) (sum.state_ns[state] > 0) << state;
  return states;
}

static gpointer
list_tracks (const StkProfile *profile, gboolean shows_counters, const char *metric)
{
  GArray *tracks = g_array_new (FALSE, FALSE, sizeof (StkTrack));
  StkTrackList *self = g_new0 (StkTrackList, 1);

  if (has_heap (profile))
    add_track (tracks, STK_TRACK_HEAP, 0, FALSE);
  for (StkThreadId thread = 0; thread < (has_thread_tracks (profile) ? 1 : profile->n_threads);
       thread++)
    add_marks (tracks, profile, thread, FALSE);
  if (has_thread_tracks (profile))
    self->states = add_threads (tracks, profile, metric);
  add_counters (tracks, profile, shows_counters);

  self->n_tracks = tracks->len;
  self->tracks = (StkTrack *) g_array_free (tracks, FALSE);
  for (guint i = 0; i < self->n_tracks; i++)
    self->n_rows += self->tracks[i].n_rows;
  return self;
}

static gpointer
list_folded (const StkProfile *profile)
{
  return list_tracks (profile, FALSE, NULL);
}

static gpointer
list_unfolded (const StkProfile *profile)
{
  return list_tracks (profile, TRUE, NULL);
}

static gpointer
list_folded_by_path (const StkProfile *profile)
{
  return list_tracks (profile, FALSE, STK_METRIC_CRITICAL);
}

static gpointer
list_unfolded_by_path (const StkProfile *profile)
{
  return list_tracks (profile, TRUE, STK_METRIC_CRITICAL);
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

  if (track->kind == STK_TRACK_THREAD || (track->kind == STK_TRACK_MARKS && track->id != 0))
    g_array_append_val (threads, track->id);
  else if (track->kind == STK_TRACK_PROCESS)
    for (track++; track < list->tracks + list->n_tracks && track->has_heading; track++)
      if (track->kind == STK_TRACK_THREAD)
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
    case STK_TRACK_COUNTERS:
      return g_strdup_printf (ngettext ("%u counter", "%u counters", track->id), track->id);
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

char *
stk_track_format_value (const StkProfile *profile, const StkTrack *track, double value)
{
  return stk_format_reading (
      value, track->kind == STK_TRACK_HEAP ? STK_UNIT_BYTES : profile->counters[track->id].unit);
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

/* A strip along the top, so that the states still show. */
static void
paint_highlight (const Raster *raster, const StkStateBin *bins, gboolean dark)
{
  const StkColor color = stk_highlight_get_color (dark);
  const float channels[] = { color.red, color.green, color.blue, 1 };

  for (guint x = 0; x < raster->width; x++)
    {
      float share = 0;

      for (StkThreadState state = 0; state < STK_N_STATES; state++)
        share += bins[x].shares[state];
      share = share > 0 ? CLAMP (share, 0.35f, 1) : 0;
      for (guint y = 0; share > 0 && (float) y < HIGHLIGHT_SHARE * (float) raster->height; y++)
        for (guint i = 0; i < 4; i++)
          {
            guint8 *value = raster->pixels + ((gsize) y * raster->width + x) * 4 + i;

            *value = (guint8) ((float) *value * (1 - share) + 255 * channels[i] * share);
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
paint_track (const StkProfile *profile,
             const StkTrack *track,
             const StkTrackRequest *request,
             const guint8 *highlighted)
{
  const StkBins bins = { request->range.from_ns, request->range.to_ns, request->width };
  StkTrackPicture picture = { .height = track->n_rows * request->row_height - request->gap };
  Raster raster = { NULL, request->width, picture.height };
  const gsize size = (gsize) raster.width * raster.height * 4;

  for (guint lane = 0; track->kind == STK_TRACK_MARKS && lane < track->n_rows; lane++)
    picture.marks[lane] = stk_mark_lanes_list (
        profile, track->id, lane, &(StkBins){ bins.from_ns, bins.to_ns, bins.n_bins / 4 + 1 });
  if (track->kind == STK_TRACK_MARKS || track->kind == STK_TRACK_PROCESS
      || track->kind == STK_TRACK_COUNTERS)
    return picture;

  raster.pixels = g_malloc0 (size);
  if (track->kind == STK_TRACK_THREAD)
    {
      g_autofree StkStateBin *states = g_new (StkStateBin, bins.n_bins);

      stk_timeline_bin_states (profile, track->id, &bins, states);
      paint_states (&raster, states, request->dark);
      if (highlighted != NULL)
        {
          stk_timeline_bin_stacks (profile, track->id, highlighted, &bins, states);
          paint_highlight (&raster, states, request->dark);
        }
    }
  else
    {
      gboolean is_heap = track->kind == STK_TRACK_HEAP;

      picture.values = g_new (double, bins.n_bins);
      picture.highest = is_heap
                            ? stk_timeline_bin_heap (profile, &bins, picture.values)
                            : stk_timeline_bin_counter (profile, track->id, &bins, picture.values);
      paint_area (&raster, picture.values, picture.highest,
                  stk_series_get_color (!is_heap, request->dark));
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
  for (guint lane = 0; lane < STK_MAX_MARK_LANES; lane++)
    g_clear_pointer (&picture->marks[lane], g_array_unref);
}

/* For each stack, whether it holds what the search finds, or else the chosen function. NULL if
 * there is neither.
 */
static guint8 *
list_highlighted_stacks (const StkAnswer *asked)
{
  const StkProfile *profile = asked->profile;
  const gboolean is_searching = *asked->search != '\0' && asked->page != STK_PAGE_OUTPUT;
  g_autofree guint8 *functions = NULL;
  guint8 *stacks;

  if (!is_searching && asked->function == 0)
    return NULL;

  functions = is_searching ? stk_search_functions (profile, asked->search)
                           : g_new0 (guint8, profile->n_functions);
  functions[asked->function] |= !is_searching;
  stacks = g_new0 (guint8, profile->n_stacks);
  for (StkStackId stack = 1; stack < profile->n_stacks; stack++)
    {
      stacks[stack] = stacks[profile->stacks[stack].parent];
      for (StkLocationId location = profile->frames[profile->stacks[stack].frame].location;
           location != 0 && !stacks[stack]; location = profile->locations[location].inlined_into)
        stacks[stack] = functions[profile->locations[location].function];
    }
  return stacks;
}

static GArray *
find_path (const StkAnswer *asked)
{
  g_auto (StkScope) scope = stk_scope_new (asked->profile, asked->selection);
  g_autoptr (StkCriticalPath) path = stk_critical_path_new (asked->profile, &scope);

  return g_array_ref (path->steps);
}

static gpointer
paint_tracks (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  static const StkDerivation track_lists[2][2] = {
    { { list_folded, free_list }, { list_unfolded, free_list } },
    { { list_folded_by_path, free_list }, { list_unfolded_by_path, free_list } },
  };
  const gboolean shows_path = g_strcmp0 (asked->selection->metric, STK_METRIC_CRITICAL) == 0;
  const gboolean is_by_path = shows_path && asked->profile->n_threads - 1 > MAX_THREADS_IN_SIGHT;
  const StkTrackRequest *request = asked->parameters;
  StkTrackPictures *self = g_new (StkTrackPictures, 1);
  const StkTrackList *list =
      stk_profile_derive (asked->profile, &track_lists[is_by_path][request->shows_counters]);
  g_autofree guint8 *highlighted = list_highlighted_stacks (asked);

  stk_timeline_prepare (asked->profile);
  if (asked->profile->info.data & STK_DATA_OFF_CPU)
    stk_lanes_get (asked->profile);
  self->path = shows_path ? find_path (asked) : NULL;
  self->list = list;
  self->is_by_path = is_by_path;
  self->first_track = stk_track_list_find_row (list, request->first_row);
  self->has_highlight = highlighted != NULL;
  self->pictures = g_array_new (FALSE, FALSE, sizeof (StkTrackPicture));
  g_array_set_clear_func (self->pictures, clear_picture);

  for (guint i = self->first_track;
       i < list->n_tracks && list->tracks[i].first_row < request->first_row + request->n_rows
       && !g_cancellable_is_cancelled (cancellable);
       i++)
    {
      StkTrackPicture picture =
          paint_track (asked->profile, &list->tracks[i], request, highlighted);

      g_array_append_val (self->pictures, picture);
    }

  return self;
}

static void
free_pictures (gpointer data)
{
  StkTrackPictures *self = data;

  g_array_unref (self->pictures);
  g_clear_pointer (&self->path, g_array_unref);
  g_free (self);
}

const StkQuestion stk_tracks_question = { paint_tracks, free_pictures, g_free };
