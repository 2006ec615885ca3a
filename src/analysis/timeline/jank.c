#include "analysis/timeline/jank.h"

#include "analysis/query/names.h"
#include "analysis/query/order.h"
#include "analysis/query/own-code.h"
#include "analysis/timeline/timeline-private.h"
#include "base/key-hash.h"

#define MS 1000000
#define BUDGET_NS (1000 * MS / 60)
#define MIN_MEMBERS 10
#define MIN_EXCESS_NS (2 * MS)
#define FRAME_FACTOR 2
#define OTHER_FACTOR 3
#define MIN_SHARE_OF_EXCESS 0.3
#define HANDLER_FACTOR 10

/* Samples of one stretch of work follow each other more closely than this. */
#define MAX_GAP_NS (5 * MS)
/* Rows of one thread seldom overlap, so what covers a time starts shortly before it. */
#define LOOK_BACK 4

/* Visits the samples of a thread that touch a stretch of time. */
typedef struct
{
  const StkProfile *profile;
  gint64 from_ns;
  gint64 to_ns;
  guint32 next;
  guint32 end;
  const StkTracks *samples;

  const StkSample *sample;
  gint64 start_ns; /* of its part within the stretch */
  gint64 end_ns;
} Walk;

static Walk
start_walk (const StkProfile *profile, StkThreadId thread, gint64 from_ns, gint64 to_ns)
{
  const StkTracks *samples = stk_timeline_get_samples (profile);
  guint32 first = stk_tracks_seek (samples, thread, from_ns);

  first -= MIN (first - samples->starts[thread], LOOK_BACK);
  return (
      Walk){ profile, from_ns, to_ns, first, stk_tracks_seek (samples, thread, to_ns), samples };
}

static gboolean
walk_on (Walk *self)
{
  while (self->next < self->end)
    {
      self->sample = stk_tracks_get_row (self->samples, self->next++);
      self->start_ns = MAX (self->sample->time_ns, self->from_ns);
      self->end_ns = MIN (stk_timeline_get_sample_end (self->profile, self->sample), self->to_ns);
      if (self->end_ns > self->start_ns)
        return TRUE;
    }
  return FALSE;
}

static Walk
start_member_walk (const StkProfile *profile, const StkSeriesMember *member)
{
  return start_walk (profile, profile->marks[member->mark].thread, member->time_ns,
                     stk_add (member->time_ns, member->span_ns));
}

/* The part of the present sample's time that lies in the stretch. */
static gint64
get_time (const Walk *self)
{
  const StkSample *sample = self->sample;
  const gint64 length_ns = stk_subtract (self->end_ns, self->start_ns);

  return sample->span_ns > 0 && sample->weight_ns > 0
             ? stk_round ((double) length_ns * stk_fraction (sample->weight_ns, sample->span_ns))
             : length_ns;
}

static gboolean
is_frame (const char *name)
{
  static const char *const names[] = { "frame", "frameclock cycle",
                                       "Clutter::FrameClock::dispatch()" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    if (g_ascii_strcasecmp (name, names[i]) == 0)
      return TRUE;
  return FALSE;
}

static gboolean
is_idle (StkThreadState state)
{
  return state == STK_STATE_POLL || state == STK_STATE_CONDITION;
}

/* A timer's or a click's handler runs between the frames' marks, and still holds up the next frame.
 * Returns when such work began: that without a pause for over a budget, up to shortly before.
 */
static gint64
find_late_start (const StkProfile *profile, const StkMark *frame, gint64 after_ns)
{
  Walk walk = start_walk (profile, frame->thread, after_ns, frame->time_ns);
  gint64 from_ns = after_ns, to_ns = after_ns, start_ns = frame->time_ns;

  while (walk_on (&walk))
    if (is_idle (walk.sample->state))
      from_ns = to_ns = walk.end_ns;
    else
      {
        if (stk_subtract (walk.start_ns, to_ns) > MAX_GAP_NS)
          from_ns = walk.start_ns;
        to_ns = MAX (to_ns, walk.end_ns);
        if (stk_subtract (to_ns, from_ns) > BUDGET_NS
            && stk_subtract (frame->time_ns, to_ns) < 2 * BUDGET_NS)
          start_ns = MIN (start_ns, from_ns);
      }
  return start_ns;
}

/* A program's own loop may sleep between its frames on purpose, so only a main loop's count. */
static void
include_late_starts (const StkProfile *profile, GArray *members)
{
  for (guint i = members->len; i-- > 1;)
    {
      StkSeriesMember *member = &g_array_index (members, StkSeriesMember, i);
      const StkMark *mark = &profile->marks[member->mark];

      if (profile->marks[member[-1].mark].thread != mark->thread)
        continue;
      member->time_ns =
          find_late_start (profile, mark, stk_add (member[-1].time_ns, member[-1].span_ns));
      stk_accumulate (&member->span_ns, stk_subtract (mark->time_ns, member->time_ns));
    }
}

static void
judge (const StkProfile *profile, StkMarkSeries *self)
{
  StkSeriesMember *members = (StkSeriesMember *) self->members->data;
  const guint n_members = self->members->len;
  g_autofree gint64 *own_ns = g_new (gint64, n_members);
  g_autofree guint32 *order = NULL;

  for (guint i = 0; i < n_members; i++)
    {
      for (Walk walk = start_member_walk (profile, &members[i]); walk_on (&walk);)
        if (walk.sample->state == STK_STATE_PREEMPTED)
          stk_accumulate (&members[i].preempted_ns, get_time (&walk));
      members[i].preempted_ns = MIN (members[i].preempted_ns, members[i].span_ns);
      own_ns[i] = members[i].span_ns - members[i].preempted_ns;
    }

  order = stk_order_rows (own_ns, n_members, sizeof *own_ns);
  self->usual_ns = own_ns[order[n_members / 2]];
  self->limit_ns = self->budget_ns > 0
                       ? MAX (self->budget_ns, stk_round ((double) self->usual_ns * FRAME_FACTOR))
                       : MAX (stk_add (self->usual_ns, MIN_EXCESS_NS),
                              stk_round ((double) self->usual_ns * OTHER_FACTOR));

  /* The first sets everything up, and is slow in every program. */
  for (guint i = 1; i < n_members; i++)
    if (own_ns[i] > self->limit_ns)
      {
        members[i].is_slow = TRUE;
        self->n_slow++;
      }
}

static void
clear_series (gpointer series)
{
  g_array_unref (((StkMarkSeries *) series)->members);
}

static guint64
make_key (StkStringId category, StkStringId name)
{
  return (guint64) category << 32 | name;
}

GArray *
stk_mark_series_list (const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (GArray) marks = stk_marks_list (profile, selection);
  g_autoptr (GArray) groups = stk_marks_group (profile, marks);
  g_autoptr (GHashTable) members = g_hash_table_new (stk_int64_hash, g_int64_equal);
  g_autofree guint64 *keys = g_new (guint64, groups->len);
  GArray *all = g_array_sized_new (FALSE, FALSE, sizeof (StkMarkSeries), groups->len);

  g_array_set_clear_func (all, clear_series);
  for (guint i = 0; i < groups->len; i++)
    {
      StkMarkSeries series = { g_array_index (groups, StkMarkGroup, i),
                               g_array_new (FALSE, FALSE, sizeof (StkSeriesMember)) };

      keys[i] = make_key (series.group.category, series.group.name);
      g_hash_table_insert (members, &keys[i], series.members);
      g_array_append_val (all, series);
    }

  for (guint i = 0; i < marks->len; i++)
    {
      const guint32 index = g_array_index (marks, guint32, i);
      const StkMark *mark = &profile->marks[index];
      const guint64 key = make_key (mark->category, mark->name);
      StkSeriesMember member = { mark->time_ns, mark->span_ns, .mark = index };

      g_array_append_val (g_hash_table_lookup (members, &key), member);
    }

  for (guint i = 0; i < all->len; i++)
    {
      StkMarkSeries *series = &g_array_index (all, StkMarkSeries, i);
      const char *name = profile->strings[series->group.name];

      series->budget_ns = is_frame (name) ? BUDGET_NS : 0;
      if (series->budget_ns > 0 && g_ascii_strcasecmp (name, "frame") != 0)
        include_late_starts (profile, series->members);
      if (series->members->len >= MIN_MEMBERS
          && (series->budget_ns > 0 || series->group.max_ns > MIN_EXCESS_NS))
        judge (profile, series);
    }
  return all;
}

GArray *
stk_mark_series_list_slow (const StkMarkSeries *series)
{
  GArray *slow = g_array_sized_new (FALSE, FALSE, sizeof (StkSeriesMember), series->n_slow);

  for (guint i = 0; i < series->members->len; i++)
    if (g_array_index (series->members, StkSeriesMember, i).is_slow)
      g_array_append_val (slow, g_array_index (series->members, StkSeriesMember, i));
  return slow;
}

gint64
stk_slow_cause_get_lost_time (const StkSlowCause *self)
{
  return stk_round ((double) stk_subtract (self->slow_ns, self->usual_ns) * (double) self->n_slow);
}

static int
compare_causes (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (stk_slow_cause_get_lost_time (b), stk_slow_cause_get_lost_time (a));
}

/* Goes on to the next sample of @member that is to be blamed on a function. */
static gboolean
walk_to_work (Walk *self, const StkSeriesMember *member, const StkFunctionId *own_functions)
{
  /* Between late work and its frame, the main loop waits for the display. */
  while (walk_on (self))
    if (self->sample->state != STK_STATE_PREEMPTED
        && own_functions[self->sample->stack] != STK_FUNCTION_DROPPED
        && !(self->start_ns < self->profile->marks[member->mark].time_ns
             && is_idle (self->sample->state)))
      return TRUE;
  return FALSE;
}

typedef struct
{
  const StkProfile *profile;
  const StkMarkSeries *series;
  const StkFunctionId *own_functions;
  StkSlowCause *causes; /* by function; sums, but for usual_ns */
  gint64 *member_ns;    /* by function; zero between members */
  gint64 *stack_ns;
} Blame;

static void
blame_member (Blame *self, const StkSeriesMember *member)
{
  const gint64 span_ns = member->span_ns - member->preempted_ns;
  StkFunctionId worst = 0;
  gint64 excess_ns = 0;
  gboolean is_blamed;
  StkSlowCause *cause;

  for (Walk walk = start_member_walk (self->profile, member);
       walk_to_work (&walk, member, self->own_functions);)
    {
      StkFunctionId function = self->own_functions[walk.sample->stack];

      stk_accumulate (&self->member_ns[function], get_time (&walk));
      if (self->member_ns[function] - self->causes[function].usual_ns > excess_ns)
        {
          excess_ns = self->member_ns[function] - self->causes[function].usual_ns;
          worst = function;
        }
    }

  cause = &self->causes[worst];
  is_blamed = stk_fraction (excess_ns, span_ns - self->series->usual_ns) >= MIN_SHARE_OF_EXCESS;
  if (is_blamed)
    {
      cause->function = worst;
      cause->n_slow++;
      stk_accumulate (&cause->span_ns, span_ns);
      stk_accumulate (&cause->slow_ns, self->member_ns[worst]);
    }

  for (Walk walk = start_member_walk (self->profile, member);
       walk_to_work (&walk, member, self->own_functions);)
    {
      const StkStackId stack = walk.sample->stack;

      self->member_ns[self->own_functions[stack]] = 0;
      if (!is_blamed || self->own_functions[stack] != worst)
        continue;
      stk_accumulate (&self->stack_ns[stack], get_time (&walk));
      if (cause->stack == 0 || self->stack_ns[stack] > self->stack_ns[cause->stack])
        cause->stack = stack;
    }
}

/* main() stands for all that the toolkit does by itself, such as waiting for a busy display. A
 * handler of the program's is what its author can mend, unless it is a trifle beside that.
 */
static void
put_handler_first (const StkProfile *profile, GArray *list)
{
  StkSlowCause *causes = (StkSlowCause *) list->data;

  if (list->len > 1 && stk_function_is (profile, causes[0].function, "main", NULL)
      && causes[1].n_slow > 1
      && stk_slow_cause_get_lost_time (&causes[1])
             > stk_slow_cause_get_lost_time (&causes[0]) / HANDLER_FACTOR)
    {
      const StkSlowCause handler = causes[1];

      causes[1] = causes[0];
      causes[0] = handler;
    }
}

GArray *
stk_mark_series_list_causes (const StkProfile *profile,
                             const StkMarkSeries *series,
                             const StkFunctionId *own_functions)
{
  const StkSeriesMember *members = (const StkSeriesMember *) series->members->data;
  GArray *list = g_array_new (FALSE, FALSE, sizeof (StkSlowCause));
  g_autofree StkSlowCause *causes = g_new0 (StkSlowCause, profile->n_functions);
  g_autofree gint64 *member_ns = g_new0 (gint64, profile->n_functions);
  g_autofree gint64 *stack_ns = g_new0 (gint64, profile->n_stacks);
  Blame blame = { profile, series, own_functions, causes, member_ns, stack_ns };

  for (guint i = 1; i < series->members->len; i++)
    for (Walk walk = start_member_walk (profile, &members[i]);
         !members[i].is_slow && walk_to_work (&walk, &members[i], own_functions);)
      stk_accumulate (&causes[own_functions[walk.sample->stack]].usual_ns, get_time (&walk));
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    causes[function].usual_ns /= MAX (series->members->len - 1 - series->n_slow, 1);

  for (guint i = 0; i < series->members->len; i++)
    if (members[i].is_slow)
      blame_member (&blame, &members[i]);

  for (StkSlowCause *cause = causes; cause < causes + profile->n_functions; cause++)
    if (cause->n_slow > 0)
      {
        cause->span_ns /= cause->n_slow;
        cause->slow_ns /= cause->n_slow;
        g_array_append_val (list, *cause);
      }
  g_array_sort (list, compare_causes);
  put_handler_first (profile, list);
  return list;
}

guint
stk_mark_series_find_worst (const GArray *all)
{
  guint worst = 0, best_rank = 0;

  for (guint i = 0; i < all->len; i++)
    {
      const StkMarkSeries *series = &g_array_index (all, StkMarkSeries, i);
      guint rank = 2 * (series->n_slow > 0) + (series->budget_ns > 0);

      if (rank > best_rank)
        {
          worst = i;
          best_rank = rank;
        }
    }
  return worst;
}
