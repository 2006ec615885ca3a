#include "config.h"

#include "app/model/moment.h"

#include <glib/gi18n.h>
#include <math.h>

#include "analysis/locks/locks.h"
#include "analysis/query/names.h"
#include "analysis/query/own-code.h"
#include "analysis/query/stack-list.h"
#include "analysis/query/units.h"
#include "analysis/timeline/timeline.h"
#include "analysis/waits/waits.h"

#define TOLERANCE_PIXELS 2
#define MAX_WAKER_FRAMES 4
#define MAX_NAME_COLUMNS 30

static char *
describe_wait (const StkProfile *profile, const StkWait *wait, StkThreadId holder_id)
{
  g_autofree char *lock = stk_lock_describe (profile, wait->lock);
  g_autofree char *holder = holder_id != 0 ? stk_thread_describe (profile, holder_id) : NULL;

  if (holder != NULL)
    return g_strdup_printf (_ ("Waits for %1$s, held by %2$s"), lock, holder);
  return g_strdup_printf (_ ("Waits for %s"), lock);
}

/* The stack is in the line, from the program's own code outwards: a tooltip would cover the arrow.
 */
static void
append_waker (GString *text, const StkProfile *profile, const StkLaneWait *wait)
{
  g_autoptr (GArray) functions = stk_stack_list_functions (profile, NULL, wait->waker_stack);
  g_autofree char *thread = stk_thread_describe (profile, wait->waker);
  const guint8 *kinds = stk_code_kinds_get (profile);
  StkCodeKind lowest = STK_CODE_RUNTIME;
  guint n_shown = 0;

  for (guint i = 0; i < functions->len; i++)
    if (kinds[g_array_index (functions, StkFunctionId, i)] >= STK_CODE_LIBRARY)
      lowest = STK_CODE_LIBRARY;

  g_string_append_printf (
      g_string_append (text, " · "),
      wait->flags & STK_WAKEUP_INFERRED ? _ ("probably woken by %s") : _ ("woken by %s"), thread);
  for (guint i = functions->len; i-- > 0 && n_shown < MAX_WAKER_FRAMES;)
    if (kinds[g_array_index (functions, StkFunctionId, i)] >= lowest)
      {
        g_autofree char *name = stk_name_shorten (
            stk_function_get_name (profile, g_array_index (functions, StkFunctionId, i)),
            MAX_NAME_COLUMNS);

        g_string_append_printf (text, "%s%s", n_shown++ == 0 ? ": " : " ‹ ", name);
      }
}

/* Adds to @what the length, the subject and the waker of the wait that is there, if any. */
static char *
add_wait (StkMoment *self,
          const StkProfile *profile,
          StkThreadId thread,
          gint64 time_ns,
          const char *what)
{
  const StkLaneWait *wait = stk_wait_find (profile, thread, time_ns);
  g_autofree char *length = NULL;
  g_autofree char *subject = NULL;
  GString *text;

  if (wait == NULL || (self->holder != 0 && wait->waker == 0))
    return g_strdup (what);

  text = g_string_new (what);
  length = stk_format_value (wait->wait_ns, STK_UNIT_NANOSECONDS);
  subject = stk_wait_describe_subject (profile, wait);
  if (stk_lane_wait_is_single (wait))
    {
      g_string_append_printf (text, " · %s", length);
      self->span = (StkTimeRange){ wait->start_ns, wait->end_ns };
      self->woke_ns = wait->waker != 0 ? wait->woke_ns : 0;
    }
  if (*subject != '\0')
    g_string_append_printf (text, " · %s", subject);
  if (wait->waker != 0)
    {
      append_waker (text, profile, wait);
      self->holder = wait->waker;
    }
  return g_string_free (text, FALSE);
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
  g_autofree char *what = NULL;

  if (wait != NULL
      && (sample == NULL || stk_state_is_off_cpu (sample->state) || wait->event == STK_WAIT_SPIN))
    {
      self->stack = wait->stack;
      self->span = (StkTimeRange){ wait->time_ns, stk_add (wait->time_ns, wait->span_ns) };
      what = describe_wait (profile, wait, self->holder);
      return add_wait (self, profile, thread, time_ns, what);
    }

  self->holder = 0;
  if (sample == NULL)
    return NULL;

  self->stack = sample->stack;
  if (sample->state > STK_STATE_PREEMPTED)
    return add_wait (self, profile, thread, time_ns, stk_state_get_title (sample->state));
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
