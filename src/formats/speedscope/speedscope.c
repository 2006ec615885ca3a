/* speedscope's files. Their frames may come last, so stacks are first kept as frame indexes. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/io/import.h"
#include "formats/io/json.h"
#include "formats/io/slices.h"
#include "formats/speedscope/speedscope-write.h"

#define MAX_MISNESTING 256 /* how far out a frame that closes too early is looked for */

typedef struct
{
  double at;
  guint32 frame;
  gboolean is_opening;
} Event;

typedef struct
{
  gint64 time;
  gint64 value;
  guint32 path;
  StkThreadId thread;
  StkUnit unit;
} Row;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkIdMap paths; /* of (parent path, frame index); later to their stacks */
  GArray *rows;

  /* The profile being read. */
  GArray *samples; /* paths */
  GArray *events;
  Row row;
  gint64 factor;
  double remainder;
} Reader;

static gboolean
get_frame_index (StkJson json, guint32 *index, GError **error)
{
  gint64 number = stk_json_integer (json, -1);

  *index = (guint32) number;
  return number == *index || stk_fail_damaged (error, _ ("a frame is not given by its index"));
}

static gboolean
take_sample (gpointer data, StkJson frames, GError **error)
{
  Reader *self = data;
  guint32 path = 0, index;

  if (frames.type < STK_JSON_ARRAY)
    return stk_fail_damaged (error, _ ("a frame is not given by its index"));
  if (!stk_check_stack_depth (stk_json_count (frames), error)
      || !stk_import_has_room_for_stack (self->import, stk_json_count (frames)))
    return FALSE;
  for (guint32 i = 0; i < stk_json_count (frames); i++)
    {
      if (!get_frame_index (stk_json_at (frames, i), &index, error))
        return FALSE;
      path = stk_id_map_intern (&self->paths, path, index);
    }
  g_array_append_val (self->samples, path);
  return TRUE;
}

static gboolean
take_event (gpointer data, StkJson json, GError **error)
{
  Reader *self = data;
  Event event = { stk_json_number (stk_json_get (json, "at"), 0),
                  .is_opening = stk_json_is (stk_json_get (json, "type"), "O") };

  if (stk_json_get (json, "at").type != STK_JSON_NUMBER)
    return stk_fail_damaged (error, _ ("the time of an event is not a number"));
  if (!event.is_opening && !stk_json_is (stk_json_get (json, "type"), "C"))
    return stk_fail_damaged (error, _ ("an event neither opens nor closes a frame"));
  if (!get_frame_index (stk_json_get (json, "frame"), &event.frame, error))
    return FALSE;
  g_array_append_val (self->events, event);
  return TRUE;
}

static gint64
convert (Reader *self, double amount)
{
  return self->row.unit == STK_UNIT_NANOSECONDS ? stk_scale (amount, self->factor)
                                                : stk_round_with_carry (amount, &self->remainder);
}

/* Time with nothing open is idle, and counts for nothing. */
static void
add_row (Reader *self, guint32 path, gint64 value)
{
  self->row.path = path;
  self->row.value = value;
  if (path != 0 && value != 0)
    g_array_append_val (self->rows, self->row);
  stk_accumulate (&self->row.time, value);
}

static guint32
close_frame (Reader *self, guint32 path, guint32 frame)
{
  guint32 inner[MAX_MISNESTING];
  guint n_inner = 0;
  guint32 outer = path;

  for (; outer != 0 && n_inner < MAX_MISNESTING; n_inner++)
    {
      const StkIdEntry *entry = stk_id_map_get_entry (&self->paths, outer);

      outer = entry->first;
      inner[n_inner] = entry->second;
      if (entry->second != frame)
        continue;

      if (n_inner > 0)
        stk_slices_report_bad_nesting (self->builder);
      stk_import_may_continue (self->import, n_inner * 2 * sizeof *entry);
      while (n_inner > 0)
        outer = stk_id_map_intern (&self->paths, outer, inner[--n_inner]);
      return outer;
    }
  stk_slices_report_bad_nesting (self->builder);
  return path;
}

static int
compare_events (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Event *) a)->at, ((const Event *) b)->at);
}

static void
add_events (Reader *self, double end)
{
  guint32 path = 0;

  g_array_sort (self->events, compare_events); /* stably */
  for (guint i = 0; i < self->events->len && stk_import_may_continue (self->import, 0); i++)
    {
      const Event *event = &g_array_index (self->events, Event, i);

      add_row (self, path, stk_subtract (stk_scale (event->at, self->factor), self->row.time));
      path = event->is_opening ? stk_id_map_intern (&self->paths, path, event->frame)
                               : close_frame (self, path, event->frame);
    }
  if (path != 0)
    {
      stk_slices_report_bad_nesting (self->builder);
      add_row (self, path, MAX (stk_subtract (stk_scale (end, self->factor), self->row.time), 0));
    }
}

static gboolean
set_unit (Reader *self, StkJson name, GError **error)
{
  self->row.unit = STK_UNIT_COUNT;
  self->factor = 1;
  if (!stk_json_exists (name) || stk_json_is (name, "none")
      || stk_parse_unit (stk_json_text (name), &self->row.unit, &self->factor))
    return TRUE;
  g_set_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
               _ ("It uses a unit that this Stoker does not know, “%s”"),
               stk_builder_get_string (self->builder, stk_json_intern (name, self->builder)));
  return FALSE;
}

static gboolean
take_profile (gpointer data, StkJson profile, GError **error)
{
  Reader *self = data;
  StkJson type = stk_json_get (profile, "type");
  StkJson weights = stk_json_get (profile, "weights");

  if (!stk_json_is (type, "sampled") && !stk_json_is (type, "evented"))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                   _ ("It has a type of profile that this Stoker does not know, “%s”"),
                   stk_builder_get_string (self->builder, stk_json_intern (type, self->builder)));
      return FALSE;
    }
  if (stk_json_count (weights) != self->samples->len)
    return stk_fail_damaged (error, _ ("a profile has %u samples but %u weights"),
                             self->samples->len, stk_json_count (weights));
  for (guint32 i = 0; i < stk_json_count (weights); i++)
    if (stk_json_at (weights, i).type != STK_JSON_NUMBER)
      return stk_fail_damaged (error, _ ("weight %u of a profile is not a number"), i);
  if (!set_unit (self, stk_json_get (profile, "unit"), error))
    return FALSE;

  self->row.time =
      stk_scale (stk_json_number (stk_json_get (profile, "startValue"), 0), self->factor);
  if (self->samples->len > 0 || self->events->len > 0)
    self->row.thread =
        stk_builder_add_thread (self->builder, 0, stk_builder_peek (self->builder)->n_threads,
                                stk_json_text (stk_json_get (profile, "name")), 0);
  for (guint i = 0; i < self->samples->len; i++)
    add_row (self, g_array_index (self->samples, guint32, i),
             convert (self, stk_json_number (stk_json_at (weights, i), 0)));
  add_events (self, stk_json_number (stk_json_get (profile, "endValue"), 0));
  g_array_set_size (self->samples, 0);
  g_array_set_size (self->events, 0);
  return TRUE;
}

static StkStackId
get_stack (Reader *self, guint32 path)
{
  return path != 0 ? stk_id_map_get_entry (&self->paths, path)->value : 0;
}

/* The format leaves open whether a frame's line is the first of its function or the one that ran.
 * py-spy and rbspy mean the latter, and have a frame for each.
 */
static gboolean
has_first_lines (StkJson root, StkJson frames, const StkFunction *functions)
{
  const char *exporter = stk_json_text (stk_json_get (root, "exporter"));
  g_auto (StkIdMap) names = { 0 };

  if (g_str_has_prefix (exporter, "py-spy") || g_str_has_prefix (exporter, "rbspy"))
    return FALSE;
  if (g_str_has_prefix (exporter, "pyinstrument") || stk_json_get (root, STK_NOTE_KEY).type != 0)
    return TRUE;

  stk_id_map_init (&names);
  for (guint32 i = 0; i < stk_json_count (frames); i++)
    if (functions[i].line != 0
        && stk_json_get (stk_json_at (frames, i), "col").type != STK_JSON_NUMBER
        && (*stk_id_map_slot (&names, functions[i].name, functions[i].file))++ > 0)
      return FALSE;
  return TRUE;
}

static gboolean
intern_stacks (Reader *self, StkJson root, GError **error)
{
  StkJson frames = stk_json_get (stk_json_get (root, "shared"), "frames");
  g_autofree StkFunction *functions = g_new (StkFunction, stk_json_count (frames));
  g_autofree StkFrameId *ids = g_new (StkFrameId, stk_json_count (frames));
  gboolean are_first_lines;

  for (guint32 i = 0; i < stk_json_count (frames); i++)
    {
      StkJson frame = stk_json_at (frames, i);

      if (!stk_import_may_continue (self->import, 0))
        return FALSE;
      functions[i] = (StkFunction){
        .name = stk_json_intern (stk_json_get (frame, "name"), self->builder),
        .file = stk_json_intern (stk_json_get (frame, "file"), self->builder),
        .line = stk_to_line (stk_json_integer (stk_json_get (frame, "line"), 0)),
      };
    }
  are_first_lines = has_first_lines (root, frames, functions);
  for (guint32 i = 0; i < stk_json_count (frames); i++)
    {
      guint32 line = functions[i].line;

      if (!stk_import_may_continue (self->import, 0))
        return FALSE;
      functions[i].line = are_first_lines ? line : 0;
      ids[i] = stk_intern_source_frame (self->builder, &functions[i], line);
    }
  for (guint32 path = 1; path <= stk_id_map_get_size (&self->paths); path++)
    {
      StkIdEntry *entry = stk_id_map_get_entry (&self->paths, path);

      if (entry->second >= stk_json_count (frames))
        return stk_fail_damaged (error, _ ("it uses frame %u but has only %u"),
                                 (guint) entry->second, stk_json_count (frames));
      entry->value = stk_builder_intern_stack (self->builder, get_stack (self, entry->first),
                                               ids[entry->second]);
    }
  return TRUE;
}

static void
add_rows (Reader *self, const char *metric)
{
  static const char *const names[] = {
    [STK_UNIT_COUNT] = STK_METRIC_SAMPLES,
    [STK_UNIT_NANOSECONDS] = STK_METRIC_WALL,
    [STK_UNIT_BYTES] = "bytes",
  };
  StkColumnId columns[G_N_ELEMENTS (names)] = { 0 };

  for (guint i = 0; i < self->rows->len && stk_import_may_continue (self->import, 0); i++)
    {
      const Row *row = &g_array_index (self->rows, Row, i);
      StkStackId stack = get_stack (self, row->path);

      /* Stoker's own files leave out the gaps, so their weights are no timeline. */
      if (row->unit == STK_UNIT_NANOSECONDS && row->value > 0 && *metric == '\0')
        {
          stk_builder_add_sample (self->builder,
                                  &(StkSample){ row->time, row->value, row->value, stack,
                                                row->thread, 0, STK_STATE_UNKNOWN });
          stk_builder_get_info (self->builder)->data |= STK_DATA_TIMES | STK_DATA_WALL;
          continue;
        }
      if (columns[row->unit] == 0)
        columns[row->unit] = stk_builder_intern_column (
            self->builder, *metric != '\0' ? metric : names[row->unit], row->unit, FALSE);
      stk_builder_add_value (self->builder,
                             &(StkValue){ 0, row->value, columns[row->unit], stack, row->thread });
    }
}

static gboolean
read_speedscope (StkImport *import, GError **error)
{
  static const StkJsonStream streams[] = {
    { "profiles[]", take_profile },
    { "profiles[].samples[]", take_sample },
    { "profiles[].events[]", take_event },
    { NULL },
  };
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, sizeof (Row));
  g_autoptr (GArray) samples = g_array_new (FALSE, FALSE, sizeof (guint32));
  g_autoptr (GArray) events = g_array_new (FALSE, FALSE, sizeof (Event));
  Reader self = { import, import->builder, .rows = rows, samples, events };
  g_auto (StkArena) arena = { 0 };
  gboolean is_read;
  StkJson root;

  stk_id_map_init (&self.paths);
  is_read = stk_json_read (import, &(StkJsonReading){ streams, &self }, &arena, &root, error)
            && intern_stacks (&self, root, error);
  if (is_read)
    {
      add_rows (&self, stk_json_text (stk_json_get (stk_json_get (root, STK_NOTE_KEY), "metric")));
      stk_import_start_at_zero (import);
    }
  stk_id_map_clear (&self.paths);
  return is_read;
}

const StkFormat stk_format_speedscope = {
  .name = "speedscope",
  .title = N_ ("speedscope profile"),
  .extension = ".speedscope.json",
  .json_paths =
      (const char *const[]){
          "shared.frames",
          "profiles[].events",
          "profiles[].samples",
          "profiles[].weights",
          NULL,
      },
  .read = read_speedscope,
  .write = stk_speedscope_write,
};
