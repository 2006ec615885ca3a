/* Values that hold from one point in time to the next: the live heap and the counters. The highest
 * value of each run of points is kept, so that a wide bin skips most of them.
 */
#include <math.h>

#include "analysis/metrics/heap-index.h"
#include "analysis/timeline/timeline-private.h"

#define RUN_LENGTH 256

typedef struct
{
  gint64 time_ns;
  double value;
} Point;

typedef struct
{
  GArray *points;
  GArray *run_maxima; /* double */
  double max;
} Series;

static Series *
series_new (void)
{
  Series *self = g_new0 (Series, 1);

  self->points = g_array_new (FALSE, FALSE, sizeof (Point));
  self->run_maxima = g_array_new (FALSE, FALSE, sizeof (double));
  return self;
}

static void
series_free (gpointer data)
{
  Series *self = data;

  g_array_unref (self->points);
  g_array_unref (self->run_maxima);
  g_free (self);
}

static void
series_add (Series *self, Point point)
{
  double *run_max;

  if (!isfinite (point.value))
    return;
  if (self->points->len % RUN_LENGTH == 0)
    g_array_append_val (self->run_maxima, point.value);
  run_max = &g_array_index (self->run_maxima, double, self->run_maxima->len - 1);
  *run_max = MAX (*run_max, point.value);
  self->max = MAX (self->max, point.value);
  g_array_append_val (self->points, point);
}

static double
series_bin (const Series *self, const StkBins *bins, double *results)
{
  const Point *points = (const Point *) self->points->data;
  gsize n_points = self->points->len;
  gsize at = 0;

  /* The pass before the first bin only finds the value that holds at its start. */
  for (guint edge = 0; edge <= bins->n_bins && bins->n_bins > 0; edge++)
    {
      gint64 end_ns = stk_bins_get_start (bins, edge);
      double highest = at > 0 ? points[at - 1].value : NAN;

      while (at < n_points && points[at].time_ns < end_ns)
        if (at % RUN_LENGTH == 0 && at + RUN_LENGTH <= n_points
            && points[at + RUN_LENGTH - 1].time_ns < end_ns)
          {
            highest = fmax (highest, g_array_index (self->run_maxima, double, at / RUN_LENGTH));
            at += RUN_LENGTH;
          }
        else
          highest = fmax (highest, points[at++].value);
      if (edge > 0)
        results[edge - 1] = highest;
    }
  return self->max;
}

static gpointer
compute_heap (const StkProfile *profile)
{
  StkScope all = { STK_TIME_MIN, STK_TIME_MAX };
  g_auto (StkHeapReplay) replay = stk_heap_replay_new (profile, &all);
  Series *series = series_new ();

  while (profile->n_allocations > 0 && stk_heap_replay_step (&replay, STK_TIME_MAX))
    series_add (series, (Point){ replay.time_ns, (double) replay.live_bytes });
  return series;
}

static gpointer
sort_readings (const StkProfile *profile)
{
  return stk_tracks_new (profile->readings, profile->n_readings, sizeof (StkReading),
                         offsetof (StkReading, counter), profile->n_counters);
}

const StkTracks *
stk_timeline_get_readings (const StkProfile *profile)
{
  static const StkDerivation derivation = { sort_readings, stk_tracks_free };

  return stk_profile_derive (profile, &derivation);
}

static gpointer
compute_counters (const StkProfile *profile)
{
  const StkTracks *readings = stk_timeline_get_readings (profile);
  GPtrArray *all = g_ptr_array_new_with_free_func (series_free);

  for (StkCounterId counter = 0; counter < profile->n_counters; counter++)
    {
      g_ptr_array_add (all, series_new ());
      for (guint32 i = readings->starts[counter]; i < readings->starts[counter + 1]; i++)
        {
          const StkReading *reading = stk_tracks_get_row (readings, i);

          series_add (all->pdata[counter], (Point){ reading->time_ns, reading->value });
        }
    }
  return all;
}

static const StkDerivation heap_series = { compute_heap, series_free };
static const StkDerivation counter_series = { compute_counters,
                                              (GDestroyNotify) g_ptr_array_unref };

double
stk_timeline_bin_heap (const StkProfile *profile, const StkBins *bins, double *results)
{
  return series_bin (stk_profile_derive (profile, &heap_series), bins, results);
}

double
stk_timeline_bin_counter (const StkProfile *profile,
                          StkCounterId counter,
                          const StkBins *bins,
                          double *results)
{
  const GPtrArray *all = stk_profile_derive (profile, &counter_series);

  return series_bin (all->pdata[counter < all->len ? counter : 0], bins, results);
}

void
stk_timeline_prepare_series (const StkProfile *profile)
{
  stk_profile_derive (profile, &heap_series);
  stk_profile_derive (profile, &counter_series);
}
