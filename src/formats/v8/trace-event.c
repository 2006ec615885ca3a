/* Chrome's trace events, taken one at a time.
 *
 * Slices give stacks with wall time, V8's profiles in the trace give samples, instant and
 * asynchronous events give marks, and counters give readings.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/arithmetic.h"
#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/io/slices.h"
#include "formats/io/str.h"
#include "formats/v8/v8-tree.h"
#include "stacks/tasks.h"

#define FIRST_MADE_UP_ID 1000000000 /* for processes and threads that have a name for an id */
#define UNFINISHED (-1.0)           /* a duration; Chrome leaves it out instead */

/* One end of a slice, or of an asynchronous event. Events may be out of time order. */
typedef struct
{
  gint64 time_ns;
  guint32 track; /* within which starts and ends pair up */
  gboolean is_start;
  StkFrameId frame; /* of a slice */
  StkMark mark;     /* else this; the thread is always set */
} Edge;

typedef struct
{
  StkV8Tree *tree;
  StkThreadId thread;
  gint64 start_ns;
} CpuProfile;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkTasks *tasks;
  StkIdMap thread_names; /* by process and tid, as most named threads have no events */
  StkIdMap tracks;
  StkIdMap profile_numbers;
  GArray *profiles;
  GArray *edges;
  GArray *slices;
  GArray *last_times; /* for each thread */
} Reader;

typedef struct
{
  StkJson json;
  StkJson args;
  gint64 time_ns;
  StkProcessId process;
  gint64 tid;
} Event;

static gint64
get_id (Reader *self, StkJson id)
{
  guint64 number;

  if (id.type != STK_JSON_STRING)
    return stk_json_integer (id, 0);
  if (stk_str_parse_integer (stk_str_of (id.text), 10, &number))
    return stk_to_signed (number);
  return FIRST_MADE_UP_ID + (gint64) stk_json_intern (id, self->builder);
}

static gint64
get_time (Reader *self, StkJson time)
{
  return stk_scale (stk_json_amount (time, 0, self->builder), STK_NS_PER_US);
}

/* At time 0 it would stretch the profile back to the machine's start, so it is left out. */
static gboolean
has_bad_time (Reader *self, StkJson event)
{
  StkJson time = stk_json_get (event, "ts");
  double value;

  if (!stk_json_exists (time) || stk_json_parse_number (time, &value))
    return FALSE;
  stk_json_report_bad_number (self->builder);
  return TRUE;
}

static StkStringId
get_string (Reader *self, StkJson object, const char *key)
{
  return stk_json_intern (stk_json_get (object, key), self->builder);
}

static Event
parse_event (Reader *self, StkJson json)
{
  StkJson pid = stk_json_get (json, "pid");
  StkJson tid = stk_json_or (stk_json_get (json, "tid"), pid);
  Event event = { json, stk_json_get (json, "args"), get_time (self, stk_json_get (json, "ts")),
                  stk_tasks_get_process (self->tasks, get_id (self, pid), 0), get_id (self, tid) };

  if (pid.type == STK_JSON_STRING && get_id (self, pid) >= FIRST_MADE_UP_ID)
    stk_builder_edit_process (self->builder, event.process)->name = get_string (self, json, "pid");
  if (tid.type == STK_JSON_STRING && event.tid >= FIRST_MADE_UP_ID)
    *stk_id_map_slot (&self->thread_names, event.process, event.tid) =
        stk_json_intern (tid, self->builder);
  return event;
}

static StkThreadId
get_thread (Reader *self, const Event *event)
{
  gint64 pid = event->process != 0 ? stk_builder_peek (self->builder)->processes[event->process].pid
                                   : STK_NO_PID;

  return stk_tasks_get_thread (self->tasks, pid, event->tid, 0);
}

static void
note_time (Reader *self, StkThreadId thread, gint64 time_ns)
{
  gint64 *last_ns = stk_array_slot (self->last_times, thread);

  *last_ns = MAX (*last_ns, time_ns);
}

static StkFrameId
get_frame (Reader *self, StkJson named)
{
  StkStringId name = get_string (self, named, "name");

  if (name == 0)
    name = stk_builder_intern (self->builder, STK_NAME_UNKNOWN);
  return stk_intern_source_frame (self->builder, &(StkFunction){ name }, 0);
}

static StkMark
get_mark (Reader *self, const Event *event)
{
  return (StkMark){
    .time_ns = event->time_ns,
    .thread = get_thread (self, event),
    .category = get_string (self, event->json, "cat"),
    .name = get_string (self, event->json, "name"),
    .message = stk_json_describe (stk_json_or (stk_json_get (event->args, "data"), event->args),
                                  NULL, self->builder),
  };
}

static void
add_slice_edge (Reader *self, const Event *event, gboolean is_start)
{
  StkThreadId thread = get_thread (self, event);
  Edge edge = { event->time_ns, stk_id_map_intern (&self->tracks, thread, G_MAXUINT64), is_start,
                get_frame (self, event->json), .mark.thread = thread };

  note_time (self, thread, event->time_ns);
  g_array_append_val (self->edges, edge);
}

static void
add_whole_slice (Reader *self, const Event *event)
{
  double span_us = stk_json_amount (stk_json_get (event->json, "dur"), UNFINISHED, self->builder);
  gint64 span_ns = MAX (stk_scale (span_us, STK_NS_PER_US), 0);
  StkSlice slice = { event->time_ns, stk_add (event->time_ns, span_ns), get_thread (self, event),
                     get_frame (self, event->json) };

  note_time (self, slice.thread, slice.end_ns);
  if (span_us == UNFINISHED)
    slice.end_ns = STK_TIME_OPEN;
  g_array_append_val (self->slices, slice);
}

static gint64
get_event_id (Reader *self, const Event *event)
{
  StkJson scoped = stk_json_get (event->json, "id2");

  return get_id (self, stk_json_or (stk_json_get (event->json, "id"),
                                    stk_json_or (stk_json_get (scoped, "local"),
                                                 stk_json_get (scoped, "global"))));
}

static void
add_asynchronous_edge (Reader *self, const Event *event, gboolean is_start)
{
  Edge edge = { event->time_ns, .is_start = is_start, .mark = get_mark (self, event) };
  gboolean is_local = stk_json_exists (stk_json_get (stk_json_get (event->json, "id2"), "local"));
  guint64 kind = stk_id_map_intern (
      &self->tracks, (guint64) edge.mark.category << 32 | edge.mark.name, G_MAXUINT64 - 1);

  /* Unless its id is local, an event may end in another process. */
  edge.track = stk_id_map_intern (&self->tracks, kind << 32 | (is_local ? event->process : 0),
                                  get_event_id (self, event));
  g_array_append_val (self->edges, edge);
}

/* Counters of one name with different ids are different counters. */
static StkStringId
get_counter_name (Reader *self, const Event *event)
{
  const char *name = stk_json_text (stk_json_get (event->json, "name"));
  StkJson id = stk_json_get (event->json, "id");
  g_autofree char *numbered = NULL;

  if (id.type == STK_JSON_STRING)
    name = numbered = g_strdup_printf ("%s[%s]", name, id.text);
  else if (stk_json_exists (id))
    name = numbered = g_strdup_printf ("%s[%" G_GINT64_FORMAT "]", name, stk_json_integer (id, 0));
  return stk_builder_intern (self->builder, name);
}

static void
add_readings (Reader *self, const Event *event)
{
  StkCounter counter = { .category = get_counter_name (self, event), .process = event->process };
  const char *key;
  StkJson value;
  double number;

  for (guint32 i = 0; (key = stk_json_get_member (event->args, i, &value)) != NULL; i++)
    if (stk_json_parse_number (value, &number))
      {
        counter.name = stk_builder_intern (self->builder, key);
        stk_builder_add_reading (
            self->builder, &(StkReading){ event->time_ns, number,
                                          stk_builder_intern_counter (self->builder, &counter) });
      }
}

static void
add_metadata (Reader *self, const Event *event)
{
  StkJson kind = stk_json_get (event->json, "name");
  StkStringId name = get_string (self, event->args, "name");

  if (stk_json_is (kind, "thread_name"))
    *stk_id_map_slot (&self->thread_names, event->process, event->tid) = name;
  else if (stk_json_is (kind, "process_name") && event->process != 0)
    stk_builder_edit_process (self->builder, event->process)->name = name;
}

static CpuProfile *
get_profile (Reader *self, guint64 owner, gint64 id)
{
  CpuProfile *profile =
      stk_array_slot (self->profiles, stk_id_map_intern (&self->profile_numbers, owner, id) - 1);

  if (profile->tree == NULL)
    profile->tree = stk_v8_tree_new (self->import);
  return profile;
}

static void
add_profile_part (Reader *self, const Event *event)
{
  CpuProfile *profile = get_profile (self, event->process, get_event_id (self, event));
  StkJson data = stk_json_get (event->args, "data");
  StkJson part = stk_json_get (data, "cpuProfile");
  StkJson start = stk_json_or (stk_json_get (data, "startTime"), stk_json_get (part, "startTime"));

  /* Chunks are written by another thread than the one that was sampled. */
  if (profile->thread == 0 || stk_json_is (stk_json_get (event->json, "name"), "Profile"))
    {
      profile->thread = get_thread (self, event);
      profile->start_ns = stk_json_exists (start) ? get_time (self, start) : event->time_ns;
    }
  stk_v8_tree_add_nodes (profile->tree, stk_json_get (part, "nodes"));
  stk_v8_tree_add_samples (
      profile->tree, stk_json_get (part, "samples"),
      stk_json_or (stk_json_get (data, "timeDeltas"), stk_json_get (part, "timeDeltas")));
}

/* Clang ends a trace with "Total Frontend" and the like: sums of other slices, each on a thread. */
static gboolean
is_summary (StkJson event)
{
  return g_str_has_prefix (stk_json_text (stk_json_get (event, "name")), "Total ")
         && stk_json_exists (stk_json_get (stk_json_get (event, "args"), "avg ms"));
}

static gboolean
take_event (gpointer data, StkJson json, GError **error)
{
  Reader *self = data;
  char phase = *stk_json_text (stk_json_get (json, "ph"));
  StkJson name = stk_json_get (json, "name");
  Event event;

  if (phase == '\0' || has_bad_time (self, json))
    return TRUE;
  if (phase == 'X' && is_summary (json))
    return TRUE;
  event = parse_event (self, json);
  if (phase == 'B' || phase == 'E')
    add_slice_edge (self, &event, phase == 'B');
  else if (phase == 'X')
    add_whole_slice (self, &event);
  else if (stk_json_is (name, "Profile") || stk_json_is (name, "ProfileChunk"))
    add_profile_part (self, &event);
  else if (stk_json_is (name, "CpuProfile"))
    {
      /* Older browsers write each profile as one instant event, with no id. */
      StkJson whole = stk_json_get (stk_json_get (event.args, "data"), "cpuProfile");
      CpuProfile *profile = get_profile (self, G_MAXUINT64, self->profiles->len);

      profile->thread = get_thread (self, &event);
      profile->start_ns = get_time (self, stk_json_get (whole, "startTime"));
      stk_v8_tree_add_nodes (profile->tree, stk_json_get (whole, "nodes"));
      stk_v8_tree_add_samples (profile->tree, stk_json_get (whole, "samples"),
                               stk_json_get (whole, "timeDeltas"));
    }
  else if (strchr ("beSF", phase) != NULL)
    add_asynchronous_edge (self, &event, phase == 'b' || phase == 'S');
  else if (strchr ("iInR", phase) != NULL)
    {
      StkMark mark = get_mark (self, &event);

      stk_builder_add_mark (self->builder, &mark);
    }
  else if (phase == 'C')
    add_readings (self, &event);
  else if (phase == 'M')
    add_metadata (self, &event);
  return TRUE;
}

static int
compare_edges (gconstpointer first, gconstpointer second)
{
  const Edge *a = first, *b = second;

  return a->track != b->track ? STK_COMPARE (a->track, b->track)
                              : STK_COMPARE (a->time_ns, b->time_ns);
}

/* Gives each start the time until its end as its mark's span, or -1 if it has none. */
static void
pair_edges (Reader *self)
{
  g_autoptr (GPtrArray) open = g_ptr_array_new ();

  g_array_sort (self->edges, compare_edges); /* stably */
  for (guint i = 0; i < self->edges->len; i++)
    {
      Edge *edge = &g_array_index (self->edges, Edge, i);

      if (i > 0 && edge[-1].track != edge->track)
        g_ptr_array_set_size (open, 0);
      edge->mark.span_ns = -1;
      if (edge->is_start)
        g_ptr_array_add (open, edge);
      else if (open->len > 0)
        {
          Edge *start = g_ptr_array_steal_index (open, open->len - 1);

          start->mark.span_ns = stk_subtract (edge->time_ns, start->time_ns);
        }
      else if (edge->frame != 0)
        stk_slices_report_bad_nesting (self->builder);
    }
}

static void
add_paired_edges (Reader *self)
{
  for (guint i = 0; i < self->edges->len; i++)
    {
      Edge *edge = &g_array_index (self->edges, Edge, i);
      StkSlice slice = { edge->time_ns, stk_add (edge->time_ns, edge->mark.span_ns),
                         edge->mark.thread, edge->frame };

      if (edge->is_start && edge->frame == 0)
        {
          edge->mark.span_ns = MAX (edge->mark.span_ns, 0);
          stk_builder_add_mark (self->builder, &edge->mark);
        }
      else if (edge->is_start)
        {
          if (edge->mark.span_ns < 0)
            slice.end_ns = STK_TIME_OPEN;
          g_array_append_val (self->slices, slice);
        }
    }
}

/* They were still running when tracing stopped. */
static void
end_unfinished_slices (Reader *self)
{
  for (guint i = 0; i < self->slices->len; i++)
    {
      StkSlice *slice = &g_array_index (self->slices, StkSlice, i);

      if (slice->end_ns == STK_TIME_OPEN)
        slice->end_ns = g_array_index (self->last_times, gint64, slice->thread);
    }
}

/* The samples that stand beside the events, with their frames in "stackFrames". */
static void
add_listed_samples (Reader *self, StkJson root)
{
  g_autoptr (StkV8Tree) tree = stk_v8_tree_new (self->import);
  StkJson frames = stk_json_get (root, "stackFrames");
  StkJson samples = stk_json_get (root, "samples");
  const char *key;
  StkJson frame;

  for (guint32 i = 0; (key = stk_json_get_member (frames, i, &frame)) != NULL; i++)
    {
      gint64 id = get_id (self, (StkJson){ STK_JSON_STRING, strlen (key), .text = key });
      StkJson parent = stk_json_get (frame, "parent");

      stk_v8_tree_add_node (tree, id, get_frame (self, frame));
      if (stk_json_exists (parent))
        stk_v8_tree_set_parent (tree, id, get_id (self, parent));
    }
  for (guint32 i = 0; i < stk_json_count (samples) && stk_import_may_continue (self->import, 0);
       i++)
    {
      Event event = parse_event (self, stk_json_at (samples, i));
      StkSample sample = { event.time_ns, .thread = get_thread (self, &event), .count = 1,
                           .state = STK_STATE_UNKNOWN };

      stk_v8_tree_get_stack (tree, get_id (self, stk_json_get (event.json, "sf")), &sample.stack);
      stk_builder_add_sample (self->builder, &sample);
      stk_builder_get_info (self->builder)->data |= STK_DATA_SAMPLES;
    }
}

static void
name_threads (Reader *self)
{
  for (StkThreadId id = 1; id < stk_builder_peek (self->builder)->n_threads; id++)
    {
      StkThread *thread = stk_builder_edit_thread (self->builder, id);

      thread->name = stk_id_map_lookup (&self->thread_names, thread->process, thread->tid);
    }
}

static gboolean
read_events (Reader *self, StkImport *import, GError **error)
{
  static const StkJsonStream streams[] = {
    { "[]", take_event },
    { "traceEvents[]", take_event },
    { NULL },
  };
  StkJsonReading reading = { streams, self, .may_be_cut = TRUE };
  g_auto (StkArena) arena = { 0 };
  StkJson root;

  if (!stk_json_read (import, &reading, &arena, &root, error))
    return FALSE;
  pair_edges (self);
  add_paired_edges (self);
  end_unfinished_slices (self);
  if (!stk_slices_add_samples (self->slices, self->builder, error))
    return FALSE;

  /* Samples cover the same time as slices do, and it must not count twice. */
  for (guint i = 0; i < self->profiles->len; i++)
    {
      const CpuProfile *profile = &g_array_index (self->profiles, CpuProfile, i);

      stk_v8_tree_finish (profile->tree, profile->thread, profile->start_ns, G_MININT64,
                          self->slices->len == 0);
    }
  add_listed_samples (self, root);
  if (stk_builder_get_info (self->builder)->data & STK_DATA_SAMPLES)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC,
                              stk_builder_get_info (self->builder)->data & STK_DATA_CPU
                                  ? STK_METRIC_CPU
                                  : STK_METRIC_SAMPLES);
  name_threads (self);
  stk_import_start_at_zero (import);
  return TRUE;
}

static void
clear_profile (gpointer profile)
{
  stk_v8_tree_free (((CpuProfile *) profile)->tree);
}

static gboolean
read_trace (StkImport *import, GError **error)
{
  g_autoptr (GArray) profiles = g_array_new (FALSE, TRUE, sizeof (CpuProfile));
  g_autoptr (GArray) edges = g_array_new (FALSE, FALSE, sizeof (Edge));
  g_autoptr (GArray) slices = g_array_new (FALSE, FALSE, sizeof (StkSlice));
  g_autoptr (GArray) last_times = g_array_new (FALSE, TRUE, sizeof (gint64));
  Reader self = { import, import->builder, .profiles = profiles, edges, slices, last_times };
  gboolean is_read;

  g_array_set_clear_func (profiles, clear_profile);
  stk_builder_get_info (self.builder)->data = STK_DATA_TIMES;
  self.tasks = stk_tasks_new_for_file (self.builder, NULL);
  stk_id_map_init (&self.thread_names);
  stk_id_map_init (&self.tracks);
  stk_id_map_init (&self.profile_numbers);
  is_read = read_events (&self, import, error);
  stk_id_map_clear (&self.profile_numbers);
  stk_id_map_clear (&self.tracks);
  stk_id_map_clear (&self.thread_names);
  stk_tasks_free (self.tasks);
  return is_read;
}

const StkFormat stk_format_trace_event = {
  .name = "trace-event",
  .title = N_ ("Chrome trace events"),
  .json_paths = (const char *const[]){ "traceEvents", "[].ph", "stackFrames", NULL },
  .read = read_trace,
};
