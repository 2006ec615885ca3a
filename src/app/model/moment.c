#include "config.h"

#include "app/model/moment.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/locks/locks.h"
#include "analysis/query/names.h"
#include "analysis/query/units.h"
#include "analysis/timeline/timeline.h"

#define TOLERANCE_PIXELS 2

static char *
describe_wait (const StkProfile *profile, const StkWait *wait, StkThreadId holder_id)
{
  g_autofree char *lock = stk_lock_describe (profile, wait->lock);
  g_autofree char *holder = holder_id != 0 ? stk_thread_describe (profile, holder_id) : NULL;

  if (holder != NULL)
    return g_strdup_printf (_ ("Waits for %1$s, held by %2$s"), lock, holder);
  return g_strdup_printf (_ ("Waits for %s"), lock);
}

static char *
find_activity (StkMoment *self,
               const StkProfile *profile,
               StkThreadId thread,
               gint64 time_ns,
               gint64 tolerance_ns)
{
  const StkSample *sample = stk_timeline_find_sample (profile, thread, time_ns, tolerance_ns);
  const StkWait *wait =
      stk_timeline_find_wait (profile, thread, time_ns, tolerance_ns, &self->holder);

  if (wait != NULL
      && (sample == NULL || stk_state_is_off_cpu (sample->state) || wait->event == STK_WAIT_SPIN))
    {
      self->stack = wait->stack;
      self->span = (StkTimeRange){ wait->time_ns, stk_add (wait->time_ns, wait->span_ns) };
      return describe_wait (profile, wait, self->holder);
    }

  self->holder = 0;
  if (sample == NULL)
    return NULL;

  self->stack = sample->stack;
  return g_strdup (stk_state_get_title (sample->state));
}

static const StkTrackPicture *
find_picture (const StkAnswer *answer, const StkTrack *track)
{
  const StkTrackPictures *result = answer->result;
  guint index = (guint) (track - result->list->tracks) - result->first_track;

  return index < result->pictures->len ? &g_array_index (result->pictures, StkTrackPicture, index)
                                       : NULL;
}

/* The latest to start is drawn on top. */
static char *
find_mark (StkMoment *self,
           const StkProfile *profile,
           const GArray *marks,
           gint64 time_ns,
           gint64 tolerance_ns)
{

  for (guint i = marks->len; i-- > 0;)
    {
      const StkMark *mark = &profile->marks[g_array_index (marks, guint32, i)];
      StkTimeRange span = { mark->time_ns, stk_add (mark->time_ns, mark->span_ns) };
      g_autofree char *duration = NULL;

      if (span.from_ns > time_ns + tolerance_ns || span.to_ns < time_ns - tolerance_ns)
        continue;

      self->span = span;
      duration = stk_format_value (mark->span_ns, STK_UNIT_NANOSECONDS);
      return g_strstrip (g_strjoin ("  ", profile->strings[mark->name],
                                    mark->span_ns > 0 ? duration : "",
                                    profile->strings[mark->message], NULL));
    }

  return NULL;
}

static char *
find_value (const StkAnswer *answer, const StkTrack *track, gint64 time_ns)
{
  const StkTrackRequest *request = answer->parameters;
  double column = stk_time_range_locate (request->range, time_ns) * request->width;
  double value =
      find_picture (answer, track)->values[(guint) CLAMP (column, 0, request->width - 1)];

  if (isnan (value))
    return NULL;

  return stk_track_format_value (answer->profile, track, value);
}

StkMoment
stk_moment_find (const StkAnswer *answer, const StkTrack *track, guint row, gint64 time_ns)
{
  const StkTrackPicture *picture = find_picture (answer, track);
  const StkTrackRequest *request = answer->parameters;
  const gint64 pixel_ns = MAX ((request->range.to_ns - request->range.from_ns) / request->width, 1);
  g_autofree char *title = stk_track_get_title (answer->profile, track);
  g_autofree char *time = stk_format_time (time_ns, pixel_ns);
  g_autofree char *what = NULL;
  StkMoment self = { 0 };

  if (track->kind == STK_TRACK_THREAD)
    what = find_activity (&self, answer->profile, track->id, time_ns, pixel_ns * TOLERANCE_PIXELS);
  else if (picture != NULL && track->kind == STK_TRACK_MARKS)
    what = find_mark (&self, answer->profile, picture->marks[MIN (row, track->n_rows - 1)], time_ns,
                      pixel_ns * TOLERANCE_PIXELS);
  else if (picture != NULL && picture->values != NULL)
    what = find_value (answer, track, time_ns);

  self.text = g_strjoin (" · ", time, title, what, NULL);
  return self;
}

void
stk_moment_clear (StkMoment *self)
{
  g_clear_pointer (&self->text, g_free);
}
