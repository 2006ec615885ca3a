/* Steps along a thread by samples or by bins, whichever is longer. A box stays open for as long as
 * the stacks go through its path.
 */
#include "analysis/query/paths.h"
#include "analysis/timeline/timeline-private.h"

typedef struct
{
  StkPathId path;
  guint box;
} OpenBox;

typedef struct
{
  const StkPaths *paths;
  guint32 max_depth;
  GArray *boxes;
  GArray *open;  /* OpenBox, from the root */
  GArray *fresh; /* StkPathId, from the leaf */
} Chart;

static void
close_last (Chart *self, gint64 time_ns)
{
  guint depth = self->open->len - 1;

  if (depth < self->max_depth)
    g_array_index (self->boxes, StkChartBox, g_array_index (self->open, OpenBox, depth).box).to_ns =
        time_ns;
  g_array_set_size (self->open, depth);
}

/* A parent's number is below its child's, so climbing from the higher finds where two paths meet.
 */
static void
switch_to (Chart *self, StkPathId path, gint64 time_ns)
{
  g_array_set_size (self->fresh, 0);
  for (;;)
    {
      StkPathId current =
          self->open->len > 0 ? g_array_index (self->open, OpenBox, self->open->len - 1).path : 0;

      if (current == path)
        break;
      if (current > path)
        close_last (self, time_ns);
      else
        {
          g_array_append_val (self->fresh, path);
          path = self->paths->parents[path];
        }
    }

  for (guint i = self->fresh->len; i-- > 0;)
    {
      OpenBox open = { g_array_index (self->fresh, StkPathId, i), self->boxes->len };
      StkChartBox box = { time_ns, time_ns, self->paths->functions[open.path], self->open->len,
                          self->paths->inlined[open.path] };

      if (box.depth < self->max_depth)
        g_array_append_val (self->boxes, box);
      g_array_append_val (self->open, open);
    }
}

GArray *
stk_chart_layout (const StkProfile *profile,
                  const StkSelection *selection,
                  StkThreadId thread,
                  const StkBins *bins,
                  guint32 max_depth)
{
  const StkTracks *samples = stk_timeline_get_samples (profile);
  g_autoptr (StkPaths) paths = stk_paths_get (profile, selection);
  g_autoptr (GArray) open = g_array_new (FALSE, FALSE, sizeof (OpenBox));
  g_autoptr (GArray) fresh = g_array_new (FALSE, FALSE, sizeof (StkPathId));
  Chart chart = { paths, max_depth, g_array_new (FALSE, FALSE, sizeof (StkChartBox)), open, fresh };
  gint64 bin_ns = MAX (stk_subtract (bins->to_ns, bins->from_ns) / MAX (bins->n_bins, 1), 1);
  gint64 time_ns = bins->from_ns;

  g_return_val_if_fail (thread < profile->n_threads, NULL);

  while (time_ns < bins->to_ns && thread < profile->n_threads)
    {
      const StkSample *sample = stk_timeline_find_sample (profile, thread, time_ns, bin_ns / 2);
      guint32 next = stk_tracks_seek (samples, thread, stk_add (time_ns, 1));
      gint64 until_ns =
          next < samples->starts[thread + 1] ? stk_tracks_get_time (samples, next) : bins->to_ns;
      StkPathId path = sample != NULL ? paths->of_stack[sample->stack] : STK_PATH_DROPPED;

      if (sample != NULL)
        {
          gint64 end_ns = stk_timeline_get_sample_end (profile, sample);

          /* Samples are not evenly spaced, and a gap shorter than one is no pause. */
          if (next == samples->starts[thread + 1]
              || stk_subtract (until_ns, end_ns) > stk_subtract (end_ns, sample->time_ns)
              || stk_timeline_find_sample (profile, thread, end_ns, 0) != NULL)
            until_ns = MIN (until_ns, end_ns);
          until_ns = MAX (until_ns, stk_add (time_ns, bin_ns));
        }
      switch_to (&chart, path != STK_PATH_DROPPED ? path : 0, time_ns);
      time_ns = MIN (until_ns, bins->to_ns);
    }
  switch_to (&chart, 0, time_ns);
  return chart.boxes;
}
