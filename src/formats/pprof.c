/* pprof's protocol buffers.
 *
 * Samples are most of a file, and what they refer to may come after them. So a first pass gathers
 * all else for protobuf-c to unpack, and a second has it unpack one sample at a time.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "formats/arena.h"
#include "formats/cursor.h"
#include "formats/format-list.h"
#include "formats/import.h"
#include "formats/pprof-names.h"
#include "pprof.pb-c.h"

#define FIELD_SAMPLE 2
#define FIELD_STRING 6
#define LAST_MESSAGE_FIELD 5
#define LAST_LIKELY_FIELD 31
#define MAX_LABEL_SETS 4096

typedef enum
{
  WIRE_VARINT = 0,
  WIRE_64_BITS = 1,
  WIRE_SIZED = 2,
  WIRE_32_BITS = 5,
} WireType;

typedef struct
{
  guint64 number;
  WireType type;
  StkCursor body;
} Field;

typedef struct
{
  StkFrameId frame;
  /* What is left of it as the first match of the file's pattern of frames to drop. */
  gboolean is_match;
  StkFrameId kept;
} Location;

typedef struct
{
  StkColumnId column;
  gint64 factor;
} Type;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkArena arena;
  ProtobufCAllocator allocator;
  const Pprof__Profile *profile;
  gboolean has_bad_string;

  GArray *types;
  GArray *locations;
  /* From ids to one more than the index. */
  StkIdMap mapping_numbers;
  StkIdMap function_numbers;
  StkIdMap location_numbers;
  gboolean has_dense_ids;
  GRegex *drop;
  GRegex *keep;

  StkThreadTable threads;
  StkIdMap label_sets;
  GString *labels;
} Reader;

/* Returns FALSE for what is no field. One that is cut short makes the cursor overrun instead. */
static gboolean
read_field (StkCursor *cursor, Field *field)
{
  guint64 key = stk_cursor_read_varint (cursor);

  *field = (Field){ key >> 3, key & 7 };
  if (field->type == WIRE_VARINT)
    stk_cursor_read_varint (cursor);
  else if (field->type == WIRE_SIZED)
    field->body = stk_cursor_split (cursor, stk_cursor_read_varint (cursor));
  else if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
    stk_cursor_take (cursor, field->type == WIRE_64_BITS ? 8 : 4);
  else
    return FALSE;
  return cursor->overrun
         || (field->number > 0 && (field->number > FIELD_STRING || field->type == WIRE_SIZED));
}

static gboolean
is_message (StkCursor cursor)
{
  Field field;

  while (stk_cursor_get_remaining (&cursor) > 0)
    {
      guint8 type = *cursor.at & 7;

      if (!read_field (&cursor, &field) && (type != WIRE_VARINT || field.number == 0))
        return FALSE;
    }
  return !cursor.overrun;
}

/* It has no magic. Its fields must all fit, and some must be pprof's. */
static gboolean
recognise_pprof (const StkHead *head)
{
  StkCursor cursor = stk_cursor_make (head->bytes, head->size, 0);
  guint n_messages = 0, n_strings = 0;
  Field field;

  while (stk_cursor_get_remaining (&cursor) > 0)
    {
      if (!read_field (&cursor, &field) || field.number > LAST_LIKELY_FIELD)
        return FALSE;
      if (cursor.overrun)
        break;
      if (field.number == FIELD_STRING && n_strings++ == 0 && field.body.at != field.body.end)
        return FALSE;
      if (field.number <= LAST_MESSAGE_FIELD && !is_message (field.body))
        return FALSE;
      n_messages += field.number <= LAST_MESSAGE_FIELD && field.body.at != field.body.end;
    }
  return n_messages > 0 ? n_messages + n_strings > 1 || !head->is_whole || !cursor.overrun
                        : n_strings > 1 || (n_strings == 1 && !cursor.overrun && head->size > 2);
}

static void *
allocate (void *arena, size_t size)
{
  return stk_arena_allocate (arena, size);
}

static void
keep_until_rewound (void *arena, void *pointer)
{
}

static gboolean
fail_at (GError **error, guint64 offset)
{
  return stk_fail_damaged (error, _ ("the record at offset %llu makes no sense"),
                           (unsigned long long) offset);
}

static gboolean
unpack_all_but_samples (Reader *self, StkCursor cursor, GError **error)
{
  g_autoptr (GString) rest = g_string_new (NULL);
  guint64 size = cursor.end_offset;
  Field field;

  while (stk_cursor_get_remaining (&cursor) > 0)
    {
      StkCursor start = cursor;

      if (!read_field (&cursor, &field))
        return fail_at (error, stk_cursor_get_offset (&start));
      if (cursor.overrun)
        return stk_fail_cut_short (error, size);
      if (field.number != FIELD_SAMPLE)
        g_string_append_len (rest, (const char *) start.at, cursor.at - start.at);
    }

  self->profile = pprof__profile__unpack (&self->allocator, rest->len, (const guint8 *) rest->str);
  if (self->profile == NULL)
    return stk_fail_damaged (error, _ ("its tables make no sense"));
  return TRUE;
}

static StkStringId
get_string (Reader *self, guint64 index)
{
  if (index < self->profile->n_strings)
    return stk_builder_intern_len (self->builder, (const char *) self->profile->strings[index].data,
                                   self->profile->strings[index].len);
  self->has_bad_string = TRUE;
  return 0;
}

static const char *
get_text (Reader *self, guint64 index)
{
  return stk_builder_get_string (self->builder, get_string (self, index));
}

static void
read_types (Reader *self)
{
  const Pprof__Profile *profile = self->profile;
  const char *wanted = get_text (self, profile->default_sample_type);
  const char *chosen = NULL;

  for (gsize i = 0; i < profile->n_sample_types; i++)
    {
      const char *name = get_text (self, profile->sample_types[i]->name);
      const char *metric = stk_pprof_type_to_metric (name);
      gboolean is_estimate = profile->period > 1 && metric != name;
      guint32 n_columns = stk_builder_peek (self->builder)->n_columns;
      StkUnit unit = STK_UNIT_COUNT;
      Type type = { .factor = 1 };

      stk_parse_unit (get_text (self, profile->sample_types[i]->unit), &unit, &type.factor);
      type.column = stk_builder_intern_column (self->builder, metric, unit, is_estimate);
      if (type.column < n_columns)
        {
          g_autofree char *numbered = g_strdup_printf ("%s-%zu", metric, i + 1);

          type.column = stk_builder_intern_column (self->builder, numbered, unit, is_estimate);
        }
      g_array_append_val (self->types, type);
      if (chosen == NULL && (g_str_equal (name, wanted) || i + 1 == profile->n_sample_types))
        chosen = metric;
    }
  if (chosen != NULL)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC, chosen);
}

static GRegex *
compile_pattern (Reader *self, guint64 index)
{
  g_autofree char *whole = NULL;
  g_autofree char *pattern = NULL;

  if (get_string (self, index) == 0)
    return NULL;
  pattern = g_strndup ((const char *) self->profile->strings[index].data,
                       self->profile->strings[index].len);
  whole = g_strdup_printf ("(*LIMIT_MATCH=10000)^(?:%s)$", pattern);
  return g_regex_new (whole, G_REGEX_RAW, 0, NULL);
}

/* Patterns are written for names without their parameters. */
static gboolean
is_dropped (Reader *self, const char *name)
{
  static const char *const parts_of_names[] = { "(anonymous namespace)", "operator()" };
  const char *end = name += *name == '.';
  g_autofree char *bare = NULL;

  if (self->drop == NULL)
    return FALSE;
  while (*end != '\0')
    {
      gsize step = *end != '(';

      for (guint i = 0; i < G_N_ELEMENTS (parts_of_names); i++)
        if (g_str_has_prefix (end, parts_of_names[i]))
          step = strlen (parts_of_names[i]);
      if (step == 0)
        break;
      end += step;
    }
  bare = g_strndup (name, end - name);
  return g_regex_match (self->drop, bare, 0, NULL)
         && (self->keep == NULL || !g_regex_match (self->keep, bare, 0, NULL));
}

static StkFrame
place_location (Reader *self, const Pprof__Location *location)
{
  guint32 number = stk_id_map_lookup (&self->mapping_numbers, location->mapping, 0);
  const Pprof__Mapping *mapping = number != 0 ? self->profile->mappings[number - 1] : NULL;
  StkFrame frame = { .offset = location->address };

  if (mapping != NULL)
    {
      const char *path = get_text (self, mapping->path);

      frame.module =
          stk_builder_intern_module (self->builder, path, get_text (self, mapping->build_id),
                                     g_str_has_prefix (path, "[kernel") ? STK_MODULE_KERNEL : 0);
      if (frame.module != 0 && location->address >= mapping->start)
        frame.offset = location->address - mapping->start + mapping->file_offset;
    }
  if (location->address == 0 && location->n_lines > 0)
    frame.offset = STK_OFFSET_NONE;
  return frame;
}

static gboolean
read_location (Reader *self, const Pprof__Location *message, Location *location)
{
  StkFrame frame = place_location (self, message);

  for (gsize i = message->n_lines; i-- > 0;)
    {
      guint32 number = stk_id_map_lookup (&self->function_numbers, message->lines[i]->function, 0);
      const Pprof__Function *function = number != 0 ? self->profile->functions[number - 1] : NULL;
      StkStringId name;

      if (function == NULL && message->lines[i]->function != 0)
        return FALSE;
      name = function != NULL
                 ? get_string (self, function->name != 0 ? function->name : function->linker_name)
                 : 0;
      if (name == 0)
        continue;

      if (!location->is_match && is_dropped (self, stk_builder_get_string (self->builder, name)))
        {
          location->is_match = TRUE;
          if (frame.location != 0)
            location->kept = stk_builder_intern_location_frame (self->builder, frame.location);
        }
      frame.location = stk_intern_line (
          self->builder, stk_builder_intern_function (self->builder, name, frame.module, 0),
          get_string (self, function->file), message->lines[i]->line, frame.location);
    }

  if (frame.location == 0)
    self->import->naming = STK_NAMING_OFFSETS;
  location->frame = frame.location != 0
                        ? stk_intern_named_frame (self->builder, frame)
                        : stk_builder_intern_frame (self->builder, frame.module, frame.offset);
  return TRUE;
}

static gboolean
read_tables (Reader *self)
{
  const Pprof__Profile *profile = self->profile;

  read_types (self);
  self->drop = compile_pattern (self, profile->drop_frames);
  self->keep = compile_pattern (self, profile->keep_frames);
  for (gsize i = 0; i < profile->n_mappings; i++)
    *stk_id_map_slot (&self->mapping_numbers, profile->mappings[i]->id, 0) = i + 1;
  for (gsize i = 0; i < profile->n_functions; i++)
    *stk_id_map_slot (&self->function_numbers, profile->functions[i]->id, 0) = i + 1;

  g_array_set_size (self->locations, profile->n_locations);
  self->has_dense_ids = TRUE;
  for (gsize i = 0; i < profile->n_locations; i++)
    {
      *stk_id_map_slot (&self->location_numbers, profile->locations[i]->id, 0) = i + 1;
      self->has_dense_ids &= profile->locations[i]->id == i + 1;
      if (!read_location (self, profile->locations[i],
                          &g_array_index (self->locations, Location, i)))
        return FALSE;
    }
  return !self->has_bad_string;
}

static gboolean
intern_stack (Reader *self, const Pprof__Sample *sample, StkStackId *stack)
{
  gboolean has_user_frame = FALSE;

  *stack = 0;
  for (gsize i = sample->n_locations; i-- > 0;)
    {
      guint64 number = self->has_dense_ids
                           ? sample->locations[i]
                           : stk_id_map_lookup (&self->location_numbers, sample->locations[i], 0);
      const Location *location;

      if (number == 0 || number > self->locations->len)
        return FALSE;
      location = &g_array_index (self->locations, Location, number - 1);
      if (location->is_match && (has_user_frame || location->kept != 0))
        {
          if (location->kept != 0)
            *stack = stk_builder_intern_stack (self->builder, *stack, location->kept);
          break;
        }
      has_user_frame |= !location->is_match;
      *stack = stk_builder_intern_stack (self->builder, *stack, location->frame);
    }
  return TRUE;
}

static StkThreadId
add_labelled_thread (Reader *self, gint64 pid, gint64 tid, const char *process_name)
{
  StkProcessId process = pid != 0 ? stk_thread_table_get_process (&self->threads, pid) : 0;

  if (process != 0 && process_name != NULL)
    stk_builder_edit_process (self->builder, process)->name =
        stk_builder_intern (self->builder, process_name);
  return stk_builder_add_thread (self->builder, process, tid, self->labels->str, 0);
}

/* Each set of labels becomes a thread, so that a selection can choose it. */
static StkThreadId
intern_labels (Reader *self, const Pprof__Sample *sample)
{
  static const char *const pid_keys[] = { "pid", "process_id", "process.pid", NULL };
  static const char *const tid_keys[] = { "tid", "thread_id", "thread id", "thread.id", NULL };
  static const char *const name_keys[] = { "thread", "thread_name", "thread name", "thread.name",
                                           NULL };
  const char *process_name = NULL;
  gint64 pid = 0, tid = 0;
  StkThreadId *thread;

  g_string_truncate (self->labels, 0);
  for (gsize i = 0; i < sample->n_labels; i++)
    {
      const Pprof__Label *label = sample->labels[i];
      const char *key = get_text (self, label->key);
      const char *text = get_text (self, label->text);
      gint64 number = label->text != 0 ? g_ascii_strtoll (text, NULL, 10) : label->number;

      if (g_strv_contains (pid_keys, key))
        pid = number;
      else if (g_strv_contains (tid_keys, key))
        tid = number;
      else if (g_str_equal (key, "process"))
        process_name = text;
      else if (label->text != 0 && self->labels->len < 1024)
        {
          gboolean is_name = g_strv_contains (name_keys, key);

          g_string_append_printf (self->labels, "%s%s%s%.1024s", self->labels->len > 0 ? ", " : "",
                                  is_name ? "" : key, is_name ? "" : "=", text);
        }
    }
  if (pid == 0 && tid == 0 && self->labels->len == 0)
    return 0;

  /* Labels such as the ids of requests would give as many threads as samples. */
  if (tid == 0 && stk_id_map_get_size (&self->label_sets) >= MAX_LABEL_SETS
      && stk_id_map_lookup (
             &self->label_sets,
             (guint64) pid << 32 | stk_builder_intern (self->builder, self->labels->str), 0)
             == 0)
    g_string_assign (self->labels, "[other labels]");
  thread = stk_id_map_slot (
      &self->label_sets,
      (guint64) pid << 32 | stk_builder_intern (self->builder, self->labels->str), tid);
  if (*thread == 0)
    *thread = add_labelled_thread (self, pid, tid, process_name);
  return *thread;
}

static gboolean
add_sample (Reader *self, const Pprof__Sample *sample)
{
  StkValue row = { 0 };

  if (sample->n_values != self->types->len || !intern_stack (self, sample, &row.stack))
    return FALSE;
  row.thread = intern_labels (self, sample);
  for (gsize i = 0; i < sample->n_values; i++)
    {
      Type type = g_array_index (self->types, Type, i);

      row.column = type.column;
      if (__builtin_mul_overflow (sample->values[i], type.factor, &row.value))
        row.value = sample->values[i] > 0 ? G_MAXINT64 : -G_MAXINT64;
      if (row.value != 0)
        stk_builder_add_value (self->builder, &row);
    }
  return !self->has_bad_string;
}

static gboolean
read_samples (Reader *self, StkCursor cursor, GError **error)
{
  StkArena mark;
  Field field;

  stk_arena_grow (&self->arena, 0);
  mark = self->arena;
  while (stk_cursor_get_remaining (&cursor) > 0 && read_field (&cursor, &field))
    {
      const Pprof__Sample *sample;

      if (field.number != FIELD_SAMPLE)
        continue;
      if (g_cancellable_set_error_if_cancelled (self->import->cancellable, error))
        return FALSE;
      sample = pprof__sample__unpack (&self->allocator, stk_cursor_get_remaining (&field.body),
                                      field.body.at);
      if (sample != NULL && !stk_check_stack_depth (sample->n_locations, error))
        return FALSE;
      if (sample == NULL || !add_sample (self, sample))
        return stk_fail_damaged (error,
                                 _ ("the sample at offset %llu does not fit the tables, "
                                    "which may be cut short"),
                                 (unsigned long long) stk_cursor_get_offset (&field.body));
      stk_arena_rewind (&self->arena, &mark);
    }
  return TRUE;
}

static gboolean
read_profile (Reader *self, GError **error)
{
  g_autoptr (GBytes) bytes = stk_input_read_all (self->import->input);
  StkCursor cursor = stk_cursor_make (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), 0);
  StkProfileInfo *info = stk_builder_get_info (self->builder);

  if (!unpack_all_but_samples (self, cursor, error))
    return FALSE;
  if (!read_tables (self))
    return stk_fail_damaged (error, _ ("it ends at offset %zu without names that it refers to"),
                             g_bytes_get_size (bytes));
  info->duration_ns = MAX (self->profile->duration_ns, 0);
  info->started_at_us = MAX (self->profile->start_ns, 0) / STK_NS_PER_US;
  return read_samples (self, cursor, error);
}

static gboolean
read_pprof (StkImport *import, GError **error)
{
  g_autoptr (GArray) types = g_array_new (FALSE, FALSE, sizeof (Type));
  g_autoptr (GArray) locations = g_array_new (FALSE, TRUE, sizeof (Location));
  g_autoptr (GString) labels = g_string_new (NULL);
  Reader self = { import, import->builder, .types = types, .locations = locations,
                  .labels = labels };
  StkIdMap *maps[] = { &self.mapping_numbers, &self.function_numbers, &self.location_numbers,
                       &self.label_sets };
  gboolean is_read;

  self.allocator = (ProtobufCAllocator){ allocate, keep_until_rewound, &self.arena };
  stk_thread_table_init (&self.threads, self.builder);
  for (guint i = 0; i < G_N_ELEMENTS (maps); i++)
    stk_id_map_init (maps[i]);
  is_read = read_profile (&self, error);
  for (guint i = 0; i < G_N_ELEMENTS (maps); i++)
    stk_id_map_clear (maps[i]);
  stk_thread_table_clear (&self.threads);
  g_clear_pointer (&self.drop, g_regex_unref);
  g_clear_pointer (&self.keep, g_regex_unref);
  stk_arena_clear (&self.arena);
  return is_read;
}

const StkFormat stk_format_pprof = {
  .name = "pprof",
  .title = N_ ("pprof profile"),
  .extension = ".pb.gz",
  .flags = STK_FORMAT_BINARY,
  .recognise = recognise_pprof,
  .read = read_pprof,
  .write = stk_pprof_write,
};
