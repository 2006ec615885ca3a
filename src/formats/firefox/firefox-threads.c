#include "config.h"

#include "formats/firefox/firefox-threads.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/io/import.h"

#define GUID_DIGITS 32
#define YEAR_2000_MS 946684800000.0

typedef enum
{
  PHASE_INSTANT,
  PHASE_INTERVAL,
  PHASE_START,
  PHASE_END,
} Phase;

/* Walks a table's times, which may be given as differences. */
typedef struct
{
  StkBuilder *builder;
  StkFirefoxColumn times;
  StkFirefoxColumn deltas;
  gint64 offset_ns;
  double now_ms;
} Clock;

/* What the weights of a table of samples stand for. */
typedef struct
{
  const char *metric;
  StkUnit unit;
  gint64 factor;
  StkColumnId column;
  double remainder;
} Weighing;

guint32
stk_firefox_table_get_length (StkJson table)
{
  guint32 length = 0;
  StkJson column;

  if (stk_json_exists (stk_json_get (table, "schema")))
    return stk_json_count (stk_json_get (table, "data"));

  /* The stated length could be anything, so it can only shorten the table. */
  for (guint32 i = 0; stk_json_get_member (table, i, &column) != NULL; i++)
    length = MAX (length, stk_json_count (column));
  return MIN (length, (guint64) stk_json_integer (stk_json_get (table, "length"), length));
}

StkFirefoxColumn
stk_firefox_table_get_column (StkJson table, const char *name)
{
  StkJson schema = stk_json_get (table, "schema");
  gint64 position = stk_json_integer (stk_json_get (schema, name), -1);

  if (!stk_json_exists (schema))
    return (StkFirefoxColumn){ stk_json_get (table, name), -1 };
  return (StkFirefoxColumn){ position >= 0 ? stk_json_get (table, "data") : (StkJson){ 0 },
                             position };
}

StkModuleId
stk_firefox_intern_library (StkBuilder *builder, StkJson library)
{
  static const guint8 guid_order[GUID_DIGITS / 2] = { 3, 2, 1,  0,  5,  4,  7,  6,
                                                      8, 9, 10, 11, 12, 13, 14, 15 };
  const char *path = stk_json_text (stk_json_get (library, "path"));
  const char *guid = stk_json_text (stk_json_get (library, "breakpadId"));
  g_autoptr (GString) build_id = g_string_new (stk_json_text (stk_json_get (library, "codeId")));

  /* Breakpad's id is the start of the build id, with its first three fields turned round. */
  if (build_id->len == 0 && strlen (guid) >= GUID_DIGITS && strspn (guid, "0") < GUID_DIGITS)
    for (guint i = 0; i < G_N_ELEMENTS (guid_order); i++)
      g_string_append_len (build_id, guid + 2 * guid_order[i], 2);
  if (*path == '\0')
    path = stk_json_text (stk_json_get (library, "name"));
  return stk_builder_intern_module (builder, path, g_string_ascii_down (build_id)->str,
                                    g_str_has_prefix (path, "[kernel") ? STK_MODULE_KERNEL : 0);
}

static gint64
to_ns (const StkFirefoxReader *self, StkJson time_ms)
{
  return stk_scale (stk_json_amount (time_ms, 0, self->import->builder) + self->offset_ms,
                    STK_NS_PER_MS);
}

static Clock
start_clock (const StkFirefoxReader *self, StkJson table)
{
  return (Clock){ self->import->builder, stk_firefox_table_get_column (table, "time"),
                  stk_firefox_table_get_column (table, "timeDeltas"),
                  stk_scale (self->offset_ms, STK_NS_PER_MS) };
}

/* Call it once for each row, in order. */
static gint64
read_clock (Clock *clock, guint32 row)
{
  clock->now_ms += stk_json_amount (stk_firefox_cell (clock->deltas, row), 0, clock->builder);
  clock->now_ms =
      stk_json_amount (stk_firefox_cell (clock->times, row), clock->now_ms, clock->builder);
  return stk_add (stk_scale (clock->now_ms, STK_NS_PER_MS), clock->offset_ns);
}

/* An id may be text, such as "1234.1" for the second program that ran under that pid. */
static gint64
get_number (StkJson id)
{
  return stk_json_integer (id, g_ascii_strtoll (stk_json_text (id), NULL, 10));
}

static StkProcessId
get_process (StkFirefoxReader *self, StkJson pid)
{
  StkBuilder *builder = self->import->builder;
  StkProcessId *process =
      stk_id_map_slot (self->processes, get_number (pid), stk_json_intern (pid, builder));

  if (*process == 0 && stk_json_exists (pid))
    *process = stk_builder_add_process (builder, get_number (pid), NULL, 0);
  return *process;
}

static gboolean
get_stack (StkFirefoxReader *self, StkJson index, StkStackId *stack, GError **error)
{
  guint64 row = stk_json_integer (index, -1);

  if (row >= self->stacks->len)
    return stk_fail_damaged (error, _ ("a sample has a stack that the file lacks"));
  *stack = g_array_index (self->stacks, StkStackId, row);
  return TRUE;
}

static gboolean
get_weighing (StkFirefoxReader *self, StkJson type, Weighing *weighing, GError **error)
{
  StkJson noted = stk_json_get (stk_json_get (self->meta, STK_NOTE_KEY), "metric");

  if (!stk_json_exists (type) || stk_json_is (type, "samples"))
    *weighing = (Weighing){ STK_METRIC_SAMPLES, STK_UNIT_COUNT, 1 };
  else if (stk_json_is (type, "tracing-ms"))
    *weighing = (Weighing){ STK_METRIC_WALL, STK_UNIT_NANOSECONDS, STK_NS_PER_MS };
  else if (stk_json_is (type, "bytes"))
    *weighing = (Weighing){ "bytes", STK_UNIT_BYTES, 1 };
  else
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                           _ ("Its samples have a type of weight that this Stoker does not know"));
      return FALSE;
    }
  if (noted.type == STK_JSON_STRING)
    weighing->metric = noted.text;
  return TRUE;
}

/* Plain counts join the sample, and all other weights become values. */
static void
add_weight (StkBuilder *builder, Weighing *weighing, double weight, StkSample *sample)
{
  gint64 value = weighing->factor == 1 ? stk_round_with_carry (weight, &weighing->remainder)
                                       : stk_scale (weight, weighing->factor);

  if (g_str_equal (weighing->metric, STK_METRIC_SAMPLES) && value == (guint32) value)
    {
      sample->count = value;
      stk_builder_get_info (builder)->data |= STK_DATA_SAMPLES;
      return;
    }
  if (weighing->column == 0)
    weighing->column = stk_builder_intern_column (builder, weighing->metric, weighing->unit, FALSE);
  if (value != 0)
    stk_builder_add_value (builder, &(StkValue){ sample->time_ns, value, weighing->column,
                                                 sample->stack, sample->thread });
}

/* 0 if the file counts in cycles. */
static gint64
get_cpu_factor (StkJson meta)
{
  StkJson name = stk_json_get (stk_json_get (meta, "sampleUnits"), "threadCPUDelta");
  gint64 factor;
  StkUnit unit;

  return stk_parse_unit (stk_json_text (name), &unit, &factor) && unit == STK_UNIT_NANOSECONDS
             ? factor
             : 0;
}

static gboolean
add_samples (StkFirefoxReader *self, StkJson table, StkThreadId thread, GError **error)
{
  StkBuilder *builder = self->import->builder;
  StkFirefoxColumn stacks = stk_firefox_table_get_column (table, "stack");
  StkFirefoxColumn weights = stk_firefox_table_get_column (table, "weight");
  StkFirefoxColumn cpu_deltas = stk_firefox_table_get_column (table, "threadCPUDelta");
  guint32 length = stk_firefox_table_get_length (table);
  gint64 cpu_factor = get_cpu_factor (self->meta);
  Clock clock = start_clock (self, table);
  Weighing weighing;

  if (!get_weighing (self, stk_json_get (table, "weightType"), &weighing, error))
    return FALSE;
  if (g_str_equal (weighing.metric, STK_METRIC_CPU))
    cpu_factor = 0;
  if (length > 0)
    stk_builder_set_property (builder, STK_PROPERTY_DEFAULT_METRIC, weighing.metric);

  for (guint32 i = 0; i < length && stk_import_may_continue (self->import, 0); i++)
    {
      StkSample sample = { read_clock (&clock, i), .thread = thread };
      StkJson stack = stk_firefox_cell (stacks, i);
      double cpu = stk_json_amount (stk_firefox_cell (cpu_deltas, i), 0, builder);

      /* The Firefox Profiler counts these in no call tree either. A typed array has no null. */
      if (!stk_json_exists (stack) || stk_json_integer (stack, 0) == -1)
        continue;
      if (!get_stack (self, stack, &sample.stack, error))
        return FALSE;
      add_weight (builder, &weighing, stk_json_amount (stk_firefox_cell (weights, i), 1, builder),
                  &sample);
      sample.weight_ns = MAX (stk_scale (cpu, cpu_factor), 0);
      if (sample.weight_ns > 0)
        stk_builder_get_info (builder)->data |= STK_DATA_CPU;
      if (sample.count > 0 || sample.weight_ns > 0)
        stk_builder_add_sample (builder, &sample);
    }
  return TRUE;
}

static gboolean
add_allocations (StkFirefoxReader *self, StkJson table, StkThreadId thread, GError **error)
{
  StkBuilder *builder = self->import->builder;
  StkFirefoxColumn stacks = stk_firefox_table_get_column (table, "stack");
  StkFirefoxColumn weights = stk_firefox_table_get_column (table, "weight");
  guint32 length = stk_firefox_table_get_length (table);
  Clock clock = start_clock (self, table);

  for (guint32 i = 0; i < length && stk_import_may_continue (self->import, 0); i++)
    {
      StkValue row = { read_clock (&clock, i),
                       stk_round (stk_json_amount (stk_firefox_cell (weights, i), 0, builder)),
                       .thread = thread };

      /* Frees have negative weights. */
      if (row.value <= 0 || !stk_json_exists (stk_firefox_cell (stacks, i)))
        continue;
      if (!get_stack (self, stk_firefox_cell (stacks, i), &row.stack, error))
        return FALSE;
      row.column =
          stk_builder_intern_column (builder, STK_METRIC_ALLOC_BYTES, STK_UNIT_BYTES, TRUE);
      stk_builder_add_value (builder, &row);
    }
  return TRUE;
}

/* Some of a payload's fields hold the index of a string; only the marker's schema says which. */
static StkStringId
describe_payload (StkFirefoxReader *self, StkJson payload)
{
  StkJson schemas = stk_json_get (self->meta, "markerSchema");
  const char *type = stk_json_text (stk_json_get (payload, "type"));
  StkJson text = stk_json_get (payload, "name");

  if (text.type == STK_JSON_STRING)
    return stk_json_intern (text, self->import->builder);
  for (guint32 i = 0; i < MIN (stk_json_count (schemas), 256) && *type != '\0'; i++)
    {
      StkJson schema = stk_json_at (schemas, i);
      StkJson field;

      if (!stk_json_is (stk_json_get (schema, "name"), type))
        continue;
      field = stk_json_at (
          stk_json_or (stk_json_get (schema, "fields"), stk_json_get (schema, "data")), 0);
      if (stk_json_is (stk_json_get (field, "format"), "unique-string"))
        return stk_json_intern (
            stk_json_follow (self->strings,
                             stk_json_get (payload, stk_json_text (stk_json_get (field, "key")))),
            self->import->builder);
    }
  return stk_json_describe (payload, "type", self->import->builder);
}

/* Old files have one time for a marker, and the rest in its payload. */
static Phase
get_marker_times (StkJson table, guint32 row, StkJson payload, StkJson *start, StkJson *end)
{
  StkJson phase = stk_firefox_cell (stk_firefox_table_get_column (table, "phase"), row);
  StkJson interval = stk_json_get (payload, "interval");

  if (stk_json_exists (phase))
    {
      *start = stk_firefox_cell (stk_firefox_table_get_column (table, "startTime"), row);
      *end = stk_firefox_cell (stk_firefox_table_get_column (table, "endTime"), row);
      return stk_json_integer (phase, PHASE_INSTANT) & PHASE_END;
    }
  *start = stk_json_or (stk_json_get (payload, "startTime"),
                        stk_firefox_cell (stk_firefox_table_get_column (table, "time"), row));
  *end = stk_json_or (stk_json_get (payload, "endTime"), *start);
  if (stk_json_is (interval, "start"))
    return PHASE_START;
  return stk_json_is (interval, "end") ? PHASE_END : PHASE_INTERVAL;
}

static void
add_markers (StkFirefoxReader *self, StkJson table, StkThreadId thread)
{
  StkBuilder *builder = self->import->builder;
  StkFirefoxColumn names = stk_firefox_table_get_column (table, "name");
  StkFirefoxColumn payloads = stk_firefox_table_get_column (table, "data");
  StkFirefoxColumn categories = stk_firefox_table_get_column (table, "category");
  guint32 length = stk_firefox_table_get_length (table);
  g_autofree guint32 *outer = g_new (guint32, length); /* the start that was open before each */
  guint32 first = stk_builder_peek (builder)->n_marks, n_added = 0;
  g_auto (StkIdMap) open = { 0 }; /* by name, the number of the innermost start */

  stk_id_map_init (&open);
  for (guint32 i = 0; i < length && stk_import_may_continue (self->import, 0); i++)
    {
      StkJson payload = stk_firefox_cell (payloads, i), start, end;
      StkJson category = stk_json_follow (stk_json_get (self->meta, "categories"),
                                          stk_firefox_cell (categories, i));
      Phase phase = get_marker_times (table, i, payload, &start, &end);
      StkMark mark = {
        .time_ns = to_ns (self, phase == PHASE_END ? end : start),
        .thread = thread,
        .category = stk_json_intern (stk_json_get (category, "name"), builder),
        .name =
            stk_json_intern (stk_json_follow (self->strings, stk_firefox_cell (names, i)), builder),
      };
      guint32 *innermost = stk_id_map_slot (&open, mark.name, 0);

      if (phase == PHASE_END && *innermost != 0)
        {
          StkMark *started =
              stk_builder_edit_row (builder, STK_TABLE_MARKS, first + *innermost - 1);

          started->span_ns = MAX (stk_subtract (mark.time_ns, started->time_ns), 0);
          *innermost = outer[*innermost - 1];
          continue;
        }
      if (phase == PHASE_INTERVAL)
        mark.span_ns = MAX (stk_subtract (to_ns (self, end), mark.time_ns), 0);
      mark.message = describe_payload (self, payload);
      stk_builder_add_mark (builder, &mark);
      outer[n_added++] = *innermost;
      if (phase == PHASE_START)
        *innermost = n_added;
    }
}

static StkThreadId
define_thread (StkFirefoxReader *self, StkJson json)
{
  StkBuilder *builder = self->import->builder;
  StkProcessId process = get_process (self, stk_json_get (json, "pid"));
  StkJson end = stk_json_get (json, "unregisterTime");
  gint64 start_ns = to_ns (self, stk_json_get (json, "registerTime"));
  StkThreadId thread =
      stk_builder_add_thread (builder, process, get_number (stk_json_get (json, "tid")),
                              stk_json_text (stk_json_get (json, "name")), start_ns);
  StkStringId process_name = stk_json_intern (
      stk_json_or (stk_json_get (json, "processName"), stk_json_get (self->meta, "product")),
      builder);

  if (stk_json_exists (end) && to_ns (self, end) > start_ns)
    stk_builder_edit_thread (builder, thread)->end_ns = to_ns (self, end);
  if (process != 0 && process_name != 0)
    stk_builder_edit_process (builder, process)->name = process_name;
  return thread;
}

gboolean
stk_firefox_add_thread (StkFirefoxReader *self, StkJson json, GError **error)
{
  StkJson samples = stk_json_get (json, "samples");
  StkJson markers = stk_json_get (json, "markers");
  StkJson native = stk_json_get (json, "nativeAllocations");
  StkJson scripted = stk_json_get (json, "jsAllocations");
  StkThreadId thread;

  if (stk_firefox_table_get_length (samples) == 0 && stk_firefox_table_get_length (markers) == 0
      && !stk_json_exists (stk_json_or (native, scripted)))
    return TRUE;

  if (!stk_import_may_continue (self->import, 0))
    return FALSE;
  thread = define_thread (self, json);
  add_markers (self, markers, thread);
  return add_samples (self, samples, thread, error) && add_allocations (self, native, thread, error)
         && add_allocations (self, scripted, thread, error);
}

static void
add_counter (StkFirefoxReader *self, StkJson json, StkJson pid)
{
  StkBuilder *builder = self->import->builder;
  StkJson groups =
      stk_json_or (stk_json_get (json, "sampleGroups"), stk_json_get (json, "sample_groups"));
  StkJson table =
      stk_json_or (stk_json_get (json, "samples"),
                   stk_json_get (stk_json_or (stk_json_at (groups, 0), groups), "samples"));
  StkJson display = stk_json_get (json, "display");
  gboolean is_memory = stk_json_is (stk_json_get (json, "category"), "Memory");
  gboolean is_level = stk_json_exists (display)
                          ? stk_json_is (stk_json_get (display, "graphType"), "line-accumulated")
                          : is_memory;
  gboolean is_bytes =
      stk_json_exists (display) ? stk_json_is (stk_json_get (display, "unit"), "bytes") : is_memory;
  StkCounter counter = { stk_json_intern (stk_json_get (json, "category"), builder),
                         stk_json_intern (stk_json_get (json, "name"), builder),
                         get_process (self, stk_json_or (stk_json_get (json, "pid"), pid)),
                         is_bytes ? STK_UNIT_BYTES : STK_UNIT_COUNT };
  StkFirefoxColumn counts = stk_firefox_table_get_column (table, "count");
  guint32 length = stk_firefox_table_get_length (table);
  StkReading reading = { .counter = stk_builder_intern_counter (builder, &counter) };
  Clock clock = start_clock (self, table);

  for (guint32 i = 0; i < length && stk_import_may_continue (self->import, 0); i++)
    {
      reading.time_ns = read_clock (&clock, i);
      reading.value = (is_level ? reading.value : 0)
                      + stk_json_amount (stk_firefox_cell (counts, i), 0, builder);
      stk_builder_add_reading (builder, &reading);
    }
}

void
stk_firefox_add_counters (StkFirefoxReader *self, StkJson counters, StkJson pid)
{
  for (guint32 i = 0; i < stk_json_count (counters) && stk_import_may_continue (self->import, 0);
       i++)
    add_counter (self, stk_json_at (counters, i), pid);
}

void
stk_firefox_finish (StkFirefoxReader *self)
{
  StkProfileInfo *info = stk_builder_get_info (self->import->builder);
  double start_ms = stk_json_number (stk_json_get (self->meta, "startTime"), 0);
  gint64 origin_ns = stk_import_start_at_zero (self->import);

  /* Sizes of files are laid out along the axis of time, and so are totals that have no times. */
  if (!stk_json_is (stk_json_get (stk_json_get (self->meta, "sampleUnits"), "time"), "bytes")
      && stk_json_integer (stk_json_get (stk_json_get (self->meta, STK_NOTE_KEY), "times"), TRUE))
    info->data |= STK_DATA_TIMES;
  if (start_ms > YEAR_2000_MS)
    info->started_at_us = stk_add (stk_scale (start_ms, 1000), origin_ns / STK_NS_PER_US);
}
