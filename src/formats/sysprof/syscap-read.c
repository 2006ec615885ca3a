/* Sysprof's captures, from version 3.46 on.
 *
 * Each source writes its frames in batches, so they are in no order. A first pass lists them and
 * gathers names and definitions. Then the frames that describe processes are applied by time, and
 * then the events, which may precede the description of a process that was already running.
 */
#include "config.h"

#include <glib/gi18n.h>
#include <math.h>

#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/io/naming.h"
#include "formats/sysprof/syscap-heap.h"
#include "formats/sysprof/syscap-names.h"
#include "formats/sysprof/syscap.h"
#include "stacks/tasks.h"
#include "symbols/build-id.h"

typedef struct
{
  gint64 time_ns;
  const guint8 *start;
} Listed;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkResolver *resolver;
  StkSyscapNames *names;
  StkTasks *tasks;
  gboolean swapped;

  GArray *descriptions;
  GArray *events;
  gint64 origin_ns;
  StkIdMap pids;     /* that have frames of their own */
  StkIdMap counters; /* by id, to twice the builder's id, plus one for floating point */
  GArray *heap_events;

  /* What a sample stands for, in a file that Stoker wrote. */
  gint64 sample_value;
  gboolean is_value_cpu_time;
  StkColumnId value_column;
} Reader;

static gboolean
recognise_syscap (const StkHead *head)
{
  guint32 magic = stk_field_u32 (stk_cursor_make (head->bytes, head->size, 0), 0);

  return magic == STK_SYSCAP_MAGIC || magic == GUINT32_SWAP_LE_BE (STK_SYSCAP_MAGIC);
}

static StkStringId
intern_text (Reader *self, StkCursor frame, gsize offset, gsize max_length)
{
  g_autofree char *text = stk_field_dup_text (frame, offset, max_length);

  return stk_builder_intern (self->builder, text);
}

/* Takes the frame's count of entries of @size, as far as they fit. */
static StkCursor
get_entries (StkCursor frame, gsize count_offset, gsize offset, gsize size)
{
  StkCursor entries = stk_field_at (frame, offset);
  gsize count = stk_field_u16 (frame, count_offset);

  return stk_cursor_split (&entries,
                           size * MIN (count, stk_cursor_get_remaining (&entries) / size));
}

static guint32
get_counter_id (StkCursor definition)
{
  guint32 word = stk_field_u32 (definition, STK_SYSCAP_COUNTER_ID);
  gboolean is_big_endian = definition.swapped == (G_BYTE_ORDER == G_LITTLE_ENDIAN);

  return is_big_endian ? word >> 8 : word & 0xffffff;
}

static gint64
get_pid (StkCursor frame)
{
  return MAX ((gint32) stk_field_u32 (frame, STK_SYSCAP_FRAME_PID), STK_NO_PID);
}

static void
define_counters (Reader *self, StkCursor frame)
{
  StkCursor entries = get_entries (frame, STK_SYSCAP_FRAME_BODY, STK_SYSCAP_COUNTER_ENTRIES,
                                   STK_SYSCAP_COUNTER_SIZE);

  while (stk_cursor_get_remaining (&entries) > 0)
    {
      StkCursor entry = stk_cursor_split (&entries, STK_SYSCAP_COUNTER_SIZE);
      StkCounter counter = {
        .category = intern_text (self, entry, 0, STK_SYSCAP_COUNTER_TEXT_SIZE),
        .name = intern_text (self, entry, STK_SYSCAP_COUNTER_NAME, STK_SYSCAP_COUNTER_TEXT_SIZE),
        .process = stk_tasks_get_process (self->tasks, get_pid (frame), G_MAXINT64),
      };
      const char *category = stk_builder_get_string (self->builder, counter.category);

      /* The format has no units, but these are Sysprof's own categories. */
      if (g_str_equal (category, "CPU Percent") || g_str_equal (category, "CPU Frequency"))
        counter.unit = STK_UNIT_PERCENT;
      else if (g_str_equal (category, "Memory"))
        counter.unit = STK_UNIT_BYTES;

      *stk_id_map_slot (&self->counters, get_counter_id (entry), 0) =
          2 * stk_builder_intern_counter (self->builder, &counter)
          + (stk_field_u8 (entry, STK_SYSCAP_COUNTER_IS_REAL) != 0);
    }
}

static void
read_metadata (Reader *self, StkCursor frame)
{
  g_autofree char *id =
      stk_field_dup_text (frame, STK_SYSCAP_FRAME_BODY, STK_SYSCAP_METADATA_ID_SIZE);
  g_autofree char *text = stk_field_dup_text (frame, STK_SYSCAP_METADATA_TEXT, G_MAXSIZE);
  g_auto (GStrv) words = g_strsplit (text, " ", 3);
  guint64 unit;

  if (!g_str_equal (id, STK_SYSCAP_SAMPLE_VALUE_ID) || g_strv_length (words) != 3
      || !g_ascii_string_to_signed (words[0], 10, 1, G_MAXINT64, &self->sample_value, NULL)
      || !g_ascii_string_to_unsigned (words[1], 10, 0, STK_N_UNITS - 1, &unit, NULL))
    return;

  self->is_value_cpu_time = g_str_equal (words[2], "cpu");
  if (self->is_value_cpu_time)
    stk_builder_get_info (self->builder)->data |= STK_DATA_CPU;
  else
    {
      self->value_column = stk_builder_intern_column (self->builder, words[2], unit, FALSE);
      stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC, words[2]);
    }
}

static void
list_frame (Reader *self, StkCursor frame)
{
  Listed listed = { stk_field_u64 (frame, STK_SYSCAP_FRAME_TIME), frame.at };
  guint8 type = stk_field_u8 (frame, STK_SYSCAP_FRAME_TYPE);

  if (type == STK_SYSCAP_SAMPLE || type == STK_SYSCAP_ALLOCATION || type == STK_SYSCAP_MARK
      || type == STK_SYSCAP_PROCESS || type == STK_SYSCAP_MAP)
    *stk_id_map_slot (&self->pids, stk_field_u32 (frame, STK_SYSCAP_FRAME_PID), 0) = TRUE;

  switch (type)
    {
    case STK_SYSCAP_MAP:
    case STK_SYSCAP_PROCESS:
    case STK_SYSCAP_FORK:
    case STK_SYSCAP_EXIT:
    case STK_SYSCAP_COUNTERS:
      g_array_append_val (self->descriptions, listed);
      break;
    case STK_SYSCAP_SAMPLE:
    case STK_SYSCAP_READINGS:
    case STK_SYSCAP_MARK:
    case STK_SYSCAP_LOG:
    case STK_SYSCAP_ALLOCATION:
      g_array_append_val (self->events, listed);
      if (listed.time_ns > 0)
        self->origin_ns = MIN (self->origin_ns, listed.time_ns);
      break;
    case STK_SYSCAP_JITMAP:
      stk_syscap_names_add_jitmap (self->names, frame);
      break;
    case STK_SYSCAP_FILE_CHUNK:
      stk_syscap_names_add_file_chunk (self->names, frame);
      break;
    case STK_SYSCAP_METADATA:
      read_metadata (self, frame);
      break;
    default:
      break;
    }
}

static void
list_frames (Reader *self, StkCursor frames)
{
  while (stk_cursor_get_remaining (&frames) > 0)
    {
      guint16 size = stk_field_u16 (frames, 0);

      if (!stk_import_may_continue (self->import, 0))
        return;
      if (size < STK_SYSCAP_FRAME_BODY || size > stk_cursor_get_remaining (&frames))
        {
          stk_import_mark_truncated (self->import, stk_cursor_get_offset (&frames));
          return;
        }
      list_frame (self, stk_cursor_split (&frames, size));
    }
}

static void
read_map (Reader *self, StkCursor frame, StkProcessId process, gint64 time_ns)
{
  g_autofree char *path = stk_field_dup_text (frame, STK_SYSCAP_MAP_PATH, G_MAXSIZE);
  g_autofree char *extra =
      stk_field_dup_text (frame, STK_SYSCAP_MAP_PATH + strlen (path) + 1, G_MAXSIZE);
  StkMapping mapping = {
    .start = stk_field_u64 (frame, STK_SYSCAP_FRAME_BODY),
    .end = stk_field_u64 (frame, STK_SYSCAP_MAP_END),
    .offset = stk_field_u64 (frame, STK_SYSCAP_MAP_OFFSET),
    .path = path,
    .build_id = extra[0] == '@' && stk_build_id_is_valid (extra + 1) ? extra + 1 : NULL,
    .inode = stk_field_u64 (frame, STK_SYSCAP_MAP_INODE),
  };

  if (mapping.inode == 0)
    mapping.inode = STK_INODE_FOREIGN;
  stk_resolver_map (self->resolver, process, time_ns, &mapping);
}

static void
name_process (Reader *self, StkCursor frame, StkProcessId process)
{
  g_autofree char *command = stk_field_dup_text (frame, STK_SYSCAP_FRAME_BODY, G_MAXSIZE);
  StkStringId command_line = stk_builder_intern (self->builder, command), name;
  const char *slash;

  command[strcspn (command, " ")] = '\0';
  slash = strrchr (command, '/');
  name =
      stk_builder_intern (self->builder, slash != NULL && command[0] != '[' ? slash + 1 : command);
  if (process != 0 && name != 0)
    {
      stk_builder_edit_process (self->builder, process)->name = name;
      stk_builder_edit_process (self->builder, process)->command_line = command_line;
    }
}

static void
apply_description (Reader *self, StkCursor frame, gint64 time_ns)
{
  guint32 pid = stk_field_u32 (frame, STK_SYSCAP_FRAME_PID);
  guint32 child = stk_field_u32 (frame, STK_SYSCAP_FRAME_BODY);
  guint8 type = stk_field_u8 (frame, STK_SYSCAP_FRAME_TYPE);
  StkProcessId process = 0;

  /* New threads are reported as forks too, and only the other frames tell them from processes. */
  if (stk_id_map_lookup (&self->pids, pid, 0) != 0)
    process = stk_tasks_get_process (self->tasks, get_pid (frame), G_MAXINT64);

  if (type == STK_SYSCAP_COUNTERS)
    define_counters (self, frame);
  else if (type == STK_SYSCAP_MAP)
    read_map (self, frame, process, time_ns);
  else if (type == STK_SYSCAP_PROCESS)
    name_process (self, frame, process);
  else if (type == STK_SYSCAP_FORK && child != pid
           && stk_id_map_lookup (&self->pids, child, 0) != 0)
    stk_tasks_start_thread (
        self->tasks,
        process != 0 ? stk_tasks_ensure_thread_at (self->tasks, pid, pid, G_MAXINT64) : NULL,
        (gint32) child, (gint32) child, time_ns);
  else if (type == STK_SYSCAP_EXIT && process != 0)
    stk_tasks_end_process (self->tasks, stk_tasks_lookup_process (self->tasks, pid), time_ns);
}

/* An event may be stamped after the exit of its process, which then has to end later. */
static StkThreadId
get_thread (Reader *self, StkCursor frame, gsize tid_offset, gint64 time_ns)
{
  StkThreadId thread = stk_tasks_get_thread (self->tasks, get_pid (frame),
                                             (gint32) stk_field_u32 (frame, tid_offset), time_ns);
  const StkProfile *profile = stk_builder_peek (self->builder);

  if (profile->threads[thread].end_ns < time_ns)
    {
      StkProcess *row = stk_builder_edit_process (self->builder, profile->threads[thread].process);

      row->end_ns = MAX (row->end_ns, time_ns);
      stk_builder_edit_thread (self->builder, thread)->end_ns = time_ns;
    }
  return thread;
}

static void
read_sample (Reader *self, StkCursor frame, StkProcessId process, gint64 time_ns)
{
  StkSample sample = {
    .time_ns = time_ns,
    .weight_ns = self->is_value_cpu_time ? self->sample_value : 0,
    .thread = get_thread (self, frame, STK_SYSCAP_SAMPLE_TID, time_ns),
    .count = 1,
  };

  sample.stack = stk_syscap_names_intern_stack (
      self->names, process, time_ns,
      get_entries (frame, STK_SYSCAP_FRAME_BODY, STK_SYSCAP_SAMPLE_STACK, sizeof (guint64)), FALSE);
  stk_builder_get_info (self->builder)->data |= STK_DATA_SAMPLES;
  stk_builder_add_sample (self->builder, &sample);
  if (self->value_column != 0)
    stk_builder_add_value (self->builder,
                           &(StkValue){ time_ns, self->sample_value, self->value_column,
                                        sample.stack, sample.thread });
}

static void
read_allocation (Reader *self, StkCursor frame, StkProcessId process, gint64 time_ns)
{
  StkHeapEvent event = {
    .time_ns = time_ns,
    .address = stk_field_u64 (frame, STK_SYSCAP_FRAME_BODY),
    .size = MAX ((gint64) stk_field_u64 (frame, STK_SYSCAP_ALLOCATION_SIZE), 0),
    .thread = get_thread (self, frame, STK_SYSCAP_ALLOCATION_TID, time_ns),
  };

  event.stack =
      stk_syscap_names_intern_stack (self->names, process, time_ns,
                                     get_entries (frame, STK_SYSCAP_ALLOCATION_DEPTH,
                                                  STK_SYSCAP_ALLOCATION_STACK, sizeof (guint64)),
                                     TRUE);
  stk_builder_get_info (self->builder)->data |= STK_DATA_HEAP | STK_DATA_HEAP_THREADS;

  /* Failed calls are logged too. */
  if (event.address != 0)
    g_array_append_val (self->heap_events, event);
}

static void
read_readings (Reader *self, StkCursor frame, gint64 time_ns)
{
  StkCursor groups =
      get_entries (frame, STK_SYSCAP_FRAME_BODY, STK_SYSCAP_COUNTER_ENTRIES, STK_SYSCAP_GROUP_SIZE);

  while (stk_cursor_get_remaining (&groups) > 0)
    {
      StkCursor ids = stk_cursor_split (&groups, STK_SYSCAP_GROUP_SIZE);
      StkCursor values = stk_field_at (ids, STK_SYSCAP_GROUP_VALUES);

      for (guint i = 0; i < STK_SYSCAP_GROUP_SLOTS; i++)
        {
          guint32 id = stk_cursor_read_u32 (&ids);
          guint32 counter = id != 0 ? stk_id_map_lookup (&self->counters, id, 0) : 0;
          gint64 bits = stk_cursor_read_u64 (&values);
          StkReading reading = { time_ns, (double) bits, counter / 2 };

          if (counter % 2 == 1)
            memcpy (&reading.value, &bits, sizeof bits);
          if (reading.counter != 0 && isfinite (reading.value))
            stk_builder_add_reading (self->builder, &reading);
        }
    }
}

static void
read_mark (Reader *self, StkCursor frame, StkProcessId process, gint64 time_ns)
{
  StkMark mark = {
    .time_ns = time_ns,
    .span_ns = MAX ((gint64) stk_field_u64 (frame, STK_SYSCAP_FRAME_BODY), 0),
    .category = intern_text (self, frame, STK_SYSCAP_MARK_GROUP, STK_SYSCAP_MARK_GROUP_SIZE),
    .name = intern_text (self, frame, STK_SYSCAP_MARK_NAME, STK_SYSCAP_MARK_NAME_SIZE),
    .message = intern_text (self, frame, STK_SYSCAP_MARK_MESSAGE, G_MAXSIZE),
  };

  /* A mark has no thread, so it goes to its process's first. */
  if (process != 0)
    mark.thread = get_thread (self, frame, STK_SYSCAP_FRAME_PID, time_ns);
  stk_builder_add_mark (self->builder, &mark);
}

static void
read_log (Reader *self, StkCursor frame, StkProcessId process, gint64 time_ns)
{
  g_autofree char *domain =
      stk_field_dup_text (frame, STK_SYSCAP_LOG_DOMAIN, STK_SYSCAP_LOG_DOMAIN_SIZE);
  g_autofree char *message = stk_field_dup_text (frame, STK_SYSCAP_LOG_MESSAGE, G_MAXSIZE);
  g_autofree char *text =
      g_strconcat (domain, domain[0] != '\0' ? ": " : "", g_strchomp (message), NULL);

  stk_builder_add_log (
      self->builder,
      &(StkLog){ time_ns, process, stk_builder_intern (self->builder, text), STK_LOG_MESSAGE });
}

static void
apply_event (Reader *self, StkCursor frame, gint64 time_ns)
{
  StkProcessId process = stk_tasks_get_process (self->tasks, get_pid (frame), time_ns);

  time_ns = MAX (time_ns, 0);
  switch (stk_field_u8 (frame, STK_SYSCAP_FRAME_TYPE))
    {
    case STK_SYSCAP_SAMPLE:
      read_sample (self, frame, process, time_ns);
      break;
    case STK_SYSCAP_ALLOCATION:
      read_allocation (self, frame, process, time_ns);
      break;
    case STK_SYSCAP_READINGS:
      read_readings (self, frame, time_ns);
      break;
    case STK_SYSCAP_MARK:
      read_mark (self, frame, process, time_ns);
      break;
    default:
      read_log (self, frame, process, time_ns);
      break;
    }
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  gint64 first = ((const Listed *) a)->time_ns, second = ((const Listed *) b)->time_ns;

  return (first > second) - (first < second);
}

static void
apply_by_time (Reader *self, GArray *list, void (*apply) (Reader *, StkCursor, gint64))
{
  g_array_sort (list, compare_times); /* stable */
  for (guint i = 0; i < list->len; i++)
    {
      const Listed *listed = &g_array_index (list, Listed, i);
      StkCursor frame = stk_cursor_make (listed->start, STK_SYSCAP_FRAME_BODY, 0);

      frame.swapped = self->swapped;
      frame.end = frame.at + stk_field_u16 (frame, 0);
      if (!stk_import_may_continue (self->import, stk_cursor_get_remaining (&frame)
                                                      + stk_resolver_take_work (self->resolver)))
        return;
      apply (self, frame, MAX (listed->time_ns, 0) - self->origin_ns);
    }
}

static void
read_date (Reader *self, StkCursor file)
{
  g_autofree char *text =
      stk_field_dup_text (file, STK_SYSCAP_HEADER_DATE, STK_SYSCAP_HEADER_DATE_SIZE);
  g_autoptr (GTimeZone) utc = g_time_zone_new_utc ();
  g_autoptr (GDateTime) date = g_date_time_new_from_iso8601 (text, utc);

  if (date != NULL)
    stk_builder_get_info (self->builder)->started_at_us =
        g_date_time_to_unix (date) * G_USEC_PER_SEC;
}

static void
read_frames (Reader *self, StkCursor file)
{
  stk_builder_get_info (self->builder)->data = STK_DATA_TIMES;
  read_date (self, file);
  list_frames (self, stk_field_at (file, STK_SYSCAP_HEADER_SIZE));
  if (self->origin_ns == G_MAXINT64)
    self->origin_ns = MAX ((gint64) stk_field_u64 (file, STK_SYSCAP_HEADER_START), 0);

  stk_resolver_set_epoch (self->resolver, self->origin_ns);
  stk_syscap_names_prepare (self->names, self->import, self->swapped);
  apply_by_time (self, self->descriptions, apply_description);
  apply_by_time (self, self->events, apply_event);
  if (!stk_import_may_continue (self->import, 0))
    return;

  stk_syscap_pair_blocks (self->builder, (const StkHeapEvent *) self->heap_events->data,
                          self->heap_events->len);
  stk_resolver_finish (self->resolver, self->import->cancellable);
}

static gboolean
read_syscap (StkImport *import, GError **error)
{
  g_autoptr (GBytes) contents = stk_input_read_all (import->input);
  g_autoptr (StkDebugSearch) search = stk_import_make_search (import);
  g_autoptr (StkResolver) resolver =
      stk_resolver_new_for_file (import->builder, search, import->cancellable);
  g_autoptr (StkSyscapNames) names = stk_syscap_names_new (import->builder, resolver);
  g_autoptr (GArray) descriptions = g_array_new (FALSE, FALSE, sizeof (Listed));
  g_autoptr (GArray) events = g_array_new (FALSE, FALSE, sizeof (Listed));
  g_autoptr (GArray) heap_events = g_array_new (FALSE, FALSE, sizeof (StkHeapEvent));
  StkCursor file =
      stk_cursor_make (g_bytes_get_data (contents, NULL), g_bytes_get_size (contents), 0);
  guint8 version = stk_field_u8 (file, STK_SYSCAP_HEADER_VERSION);
  Reader self = { import,
                  import->builder,
                  resolver,
                  names,
                  .descriptions = descriptions,
                  .events = events,
                  .origin_ns = G_MAXINT64,
                  .heap_events = heap_events };

  if (version > STK_SYSCAP_VERSION)
    return stk_fail_newer (error, "Sysprof", version, STK_SYSCAP_VERSION);
  if (file.end_offset < STK_SYSCAP_HEADER_SIZE)
    return stk_fail_cut_short (error, file.end_offset);

  import->naming = STK_NAMING_DONE;
  file.swapped = self.swapped = stk_field_u32 (file, 0) != STK_SYSCAP_MAGIC;
  self.tasks = stk_tasks_new_for_file (self.builder, resolver);
  stk_id_map_init (&self.pids);
  stk_id_map_init (&self.counters);
  read_frames (&self, file);
  stk_id_map_clear (&self.counters);
  stk_id_map_clear (&self.pids);
  stk_tasks_free (self.tasks);
  return TRUE;
}

const StkFormat stk_format_syscap = {
  .name = "syscap",
  .title = N_ ("Sysprof capture"),
  .extension = ".syscap",
  .flags = STK_FORMAT_PRIVATE | STK_FORMAT_BINARY,
  .recognise = recognise_syscap,
  .read = read_syscap,
  .write = stk_syscap_write,
};
