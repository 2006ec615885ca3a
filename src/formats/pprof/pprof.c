/* pprof's protocol buffers. A record may refer to a later one, so the file is walked once for each
 * kind of record, in the order in which they build on each other.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "formats/io/import.h"
#include "formats/io/load-limits.h"
#include "formats/io/protobuf.h"
#include "formats/pprof/pprof-labels.h"
#include "formats/pprof/pprof-schema.h"
#include "formats/pprof/pprof-write.h"

#define LAST_LIKELY_FIELD 31

typedef struct
{
  StkColumnId column;
  gint64 factor;
} Type;

typedef struct
{
  guint64 start;
  guint64 file_offset;
  StkModuleId module;
} Mapping;

typedef struct
{
  StkStringId name;
  StkStringId file;
  guint32 first_line;
  gboolean is_defined_in_file;
  gboolean is_dropped; /* by the file's own patterns, along with all that it calls */
} Function;

typedef struct
{
  StkFrameId frame;
  gboolean has_dropped;
  StkFrameId kept; /* the functions outside the dropped one, if any */
} Location;

/* Rows by the file's ids, which mostly but not always count from 1. */
typedef struct
{
  GArray *rows;
  StkIdMap numbers;
  gboolean is_sparse;
} Table;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkCursor file;
  StkProtoNumbers head;
  gboolean has_bad_string;
  GRegex *drop;
  GRegex *keep;
  gsize pattern_size; /* a measure of what matching costs for each byte of a name */
  StkPprofLabels *labels;

  GArray *strings;
  GArray *types;
  Table mappings;
  Table functions;
  Table locations;
  /* Of the record being read. */
  GArray *ids;
  GArray *values;
} Reader;

typedef gboolean (*RecordReader) (Reader *self, StkCursor record);

static gboolean
is_sound (const StkProtoField *field)
{
  return field->number > STK_PPROF_STRING || (field->number > 0 && field->has_body);
}

/* A Perfetto trace is all such first fields, but with other things in them. */
static gboolean
is_value_type (StkCursor message)
{
  StkProtoField field;

  while (stk_proto_next (&message, &field))
    if (field.number > STK_PPROF_TYPE_UNIT + 1 || field.has_body)
      return FALSE;
  return TRUE;
}

/* It has no magic. Its fields must all fit, and some must be pprof's. */
static gboolean
recognise_pprof (const StkHead *head)
{
  StkCursor cursor = stk_cursor_make (head->bytes, head->size, 0);
  guint n_messages = 0, n_strings = 0;
  StkProtoNumbers numbers;
  StkProtoField field;

  while (stk_proto_next (&cursor, &field))
    {
      gboolean is_empty = stk_cursor_get_remaining (&field.body) == 0;

      if (!is_sound (&field) || field.number > LAST_LIKELY_FIELD
          || (field.number == STK_PPROF_STRING && n_strings++ == 0 && !is_empty)
          || (field.number < STK_PPROF_STRING && !stk_proto_read_numbers (field.body, &numbers))
          || (field.number == STK_PPROF_SAMPLE_TYPE && !is_value_type (field.body)))
        return FALSE;
      n_messages += field.number < STK_PPROF_STRING && !is_empty;
    }
  return n_messages + n_strings > 1 || (n_messages == 1 && !head->is_whole);
}

static void
table_init (Table *table, gsize row_size)
{
  table->rows = g_array_new (FALSE, FALSE, row_size);
  stk_id_map_init (&table->numbers);
}

static void
table_clear (Table *table)
{
  g_array_unref (table->rows);
  stk_id_map_clear (&table->numbers);
}

static void
table_add (Table *table, guint64 id, gconstpointer row)
{
  g_array_append_vals (table->rows, row, 1);
  *stk_id_map_slot (&table->numbers, id, 0) = table->rows->len;
  table->is_sparse |= id != table->rows->len;
}

static inline gconstpointer
table_find (const Table *table, guint64 id, gsize row_size)
{
  guint64 number = table->is_sparse ? stk_id_map_lookup (&table->numbers, id, 0) : id;

  return number - 1 < table->rows->len ? table->rows->data + (number - 1) * row_size : NULL;
}

static StkStringId
get_string (Reader *self, guint64 index)
{
  self->has_bad_string |= index >= self->strings->len;
  return index < self->strings->len ? g_array_index (self->strings, StkStringId, index) : 0;
}

static const char *
get_text (Reader *self, guint64 index)
{
  return stk_builder_get_string (self->builder, get_string (self, index));
}

static gboolean
read_string (Reader *self, StkCursor record)
{
  StkStringId string = stk_builder_intern_len (self->builder, (const char *) record.at,
                                               stk_cursor_get_remaining (&record));

  g_array_append_val (self->strings, string);
  return TRUE;
}

static gboolean
read_type (Reader *self, StkCursor record)
{
  const char *wanted = get_text (self, self->head.of[STK_PPROF_DEFAULT_SAMPLE_TYPE]);
  const StkProfile *profile = stk_builder_peek (self->builder);
  const char *chosen = stk_profile_get_property (profile, STK_PROPERTY_DEFAULT_METRIC);
  guint32 n_columns = profile->n_columns;
  StkUnit unit = STK_UNIT_COUNT;
  Type type = { .factor = 1 };
  StkProtoNumbers fields;
  const char *name, *metric;
  gboolean is_estimate;

  if (!stk_proto_read_numbers (record, &fields))
    return FALSE;
  name = get_text (self, fields.of[STK_PPROF_TYPE_NAME]);
  metric = stk_pprof_type_to_metric (name);
  is_estimate = metric != name && self->head.of[STK_PPROF_PERIOD] > 1;
  stk_parse_unit (get_text (self, fields.of[STK_PPROF_TYPE_UNIT]), &unit, &type.factor);
  type.column = stk_builder_intern_column (self->builder, metric, unit, is_estimate);
  if (type.column < n_columns)
    {
      g_autofree char *numbered = g_strdup_printf ("%s-%u", metric, self->types->len + 1);

      type.column = stk_builder_intern_column (self->builder, numbered, unit, is_estimate);
    }
  g_array_append_val (self->types, type);

  /* The last type is the default, unless the file names another. */
  if (g_strcmp0 (chosen, stk_pprof_type_to_metric (wanted)) != 0)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC, metric);
  return TRUE;
}

static gboolean
read_mapping (Reader *self, StkCursor record)
{
  StkProtoNumbers fields;
  const char *path;
  StkModuleId module;

  if (!stk_proto_read_numbers (record, &fields))
    return FALSE;
  path = get_text (self, fields.of[STK_PPROF_MAPPING_PATH]);
  module = stk_builder_intern_module (self->builder, path,
                                      get_text (self, fields.of[STK_PPROF_MAPPING_BUILD_ID]),
                                      g_str_has_prefix (path, "[kernel") ? STK_MODULE_KERNEL : 0);
  table_add (&self->mappings, fields.of[STK_PPROF_ID],
             &(Mapping){ fields.of[STK_PPROF_MAPPING_START],
                         fields.of[STK_PPROF_MAPPING_FILE_OFFSET], module });
  return TRUE;
}

/* Returns FALSE if there is a pattern, but none that can be used. */
static gboolean
compile_pattern (Reader *self, guint field, GRegex **regex)
{
  const char *pattern = get_text (self, self->head.of[field]);
  g_autofree char *whole = g_strdup_printf ("(*LIMIT_MATCH=10000)^(?:%s)$", pattern);

  self->pattern_size += 8 + strlen (pattern) / 64;
  *regex = *pattern != '\0' ? g_regex_new (whole, 0, 0, NULL) : NULL;
  return *pattern == '\0' || *regex != NULL;
}

/* Patterns are written for names without their parameters. */
static gboolean
is_dropped (Reader *self, const char *name)
{
  static const char *const parts_of_names[] = { "(anonymous namespace)", "operator()" };
  const char *start = name + (*name == '.');
  const char *end = start;
  g_autofree char *bare = NULL;

  for (gsize step = 1; *end != '\0' && step > 0; end += step)
    {
      step = *end != '(';
      for (guint i = 0; i < G_N_ELEMENTS (parts_of_names); i++)
        if (g_str_has_prefix (end, parts_of_names[i]))
          step = strlen (parts_of_names[i]);
    }
  bare = g_strndup (start, end - start);
  return stk_import_may_continue (self->import, (end - start) * self->pattern_size)
         && g_regex_match (self->drop, bare, 0, NULL)
         && (self->keep == NULL || !g_regex_match (self->keep, bare, 0, NULL));
}

static gboolean
read_function (Reader *self, StkCursor record)
{
  StkProtoNumbers fields;
  Function function = { 0 };

  if (!stk_proto_read_numbers (record, &fields))
    return FALSE;
  function.name = get_string (self, fields.of[STK_PPROF_FUNCTION_NAME]);
  if (function.name == 0)
    function.name = get_string (self, fields.of[STK_PPROF_FUNCTION_LINKER_NAME]);
  function.file = get_string (self, fields.of[STK_PPROF_FUNCTION_FILE]);
  function.first_line = stk_to_line ((gint64) fields.of[STK_PPROF_FUNCTION_FIRST_LINE]);
  function.is_dropped = self->drop != NULL
                        && is_dropped (self, stk_builder_get_string (self->builder, function.name));
  table_add (&self->functions, fields.of[STK_PPROF_ID], &function);
  return TRUE;
}

/* For native code, writers repeat a function for each file that it has lines in. So there the file
 * counts only where a name has two first lines, or two C files.
 */
static gboolean
find_definitions (Reader *self)
{
  Function *functions = (Function *) self->functions.rows->data;
  guint32 n_strings = stk_builder_peek (self->builder)->n_strings;
  g_autofree Function *by_name = g_new0 (Function, n_strings);
  g_autofree guint8 *languages = g_new0 (guint8, n_strings); /* of files, plus one */

  for (Function *row = functions; row != NULL && row < functions + self->functions.rows->len; row++)
    {
      Function *first = &by_name[row->name];
      StkLanguage language;

      if (languages[row->file] == 0)
        languages[row->file] =
            1 + stk_language_from_path (stk_builder_get_string (self->builder, row->file));
      language = languages[row->file] - 1;
      if (first->name == 0)
        *first = (Function){ row->name, .first_line = row->first_line };
      if (first->file == 0 && language == STK_LANGUAGE_C)
        first->file = row->file;
      first->is_defined_in_file |= !stk_language_is_native (language)
                                   || first->first_line != row->first_line
                                   || (language == STK_LANGUAGE_C && first->file != row->file);
    }
  for (Function *row = functions; row != NULL && row < functions + self->functions.rows->len; row++)
    row->is_defined_in_file = by_name[row->name].is_defined_in_file;
  return TRUE;
}

/* Lists a location's function ids and line numbers. */
static gboolean
read_lines (Reader *self, StkCursor record)
{
  StkProtoNumbers line;
  StkProtoField field;

  g_array_set_size (self->ids, 0);
  g_array_set_size (self->values, 0);
  while (stk_proto_next (&record, &field))
    if (field.number == STK_PPROF_LOCATION_LINE)
      {
        if (!stk_check_inline_depth (self->ids->len, NULL)
            || !stk_proto_read_numbers (field.body, &line))
          return FALSE;
        g_array_append_val (self->ids, line.of[STK_PPROF_LINE_FUNCTION]);
        g_array_append_val (self->values, line.of[STK_PPROF_LINE_NUMBER]);
      }
  return TRUE;
}

static gboolean
name_frame (Reader *self, StkFrame *frame, Location *location)
{
  for (guint i = self->ids->len; i-- > 0;)
    {
      guint64 id = g_array_index (self->ids, guint64, i);
      const Function *function = table_find (&self->functions, id, sizeof *function);
      StkFunction identity;

      if (function == NULL && id != 0)
        return FALSE;
      if (function == NULL || function->name == 0)
        continue;
      if (function->is_dropped && !location->has_dropped && frame->location != 0)
        location->kept = stk_builder_intern_location_frame (self->builder, frame->location);
      location->has_dropped |= function->is_dropped;
      identity =
          (StkFunction){ function->name, frame->module,
                         function->is_defined_in_file ? function->file : 0, function->first_line };
      frame->location = stk_intern_line (
          self->builder, stk_builder_intern_source_function (self->builder, &identity),
          function->file, g_array_index (self->values, gint64, i), frame->location);
    }
  return TRUE;
}

static gboolean
read_location (Reader *self, StkCursor record)
{
  Location location = { 0 };
  StkProtoNumbers fields;
  const Mapping *mapping;
  StkFrame frame;

  if (!stk_proto_read_numbers (record, &fields) || !read_lines (self, record))
    return FALSE;
  mapping = table_find (&self->mappings, fields.of[STK_PPROF_LOCATION_MAPPING], sizeof *mapping);
  frame =
      (StkFrame){ fields.of[STK_PPROF_LOCATION_ADDRESS], mapping != NULL ? mapping->module : 0 };
  if (!name_frame (self, &frame, &location))
    return FALSE;

  if (frame.offset == 0 && frame.location != 0)
    frame.offset = STK_OFFSET_NONE;
  else if (frame.module != 0 && frame.offset >= mapping->start)
    frame.offset += mapping->file_offset - mapping->start;
  if (frame.location == 0)
    self->import->naming = STK_NAMING_OFFSETS;
  location.frame = frame.location != 0
                       ? stk_builder_intern_row (self->builder, STK_TABLE_FRAMES, &frame)
                       : stk_builder_intern_frame (self->builder, frame.module, frame.offset);
  table_add (&self->locations, fields.of[STK_PPROF_ID], &location);
  return TRUE;
}

static gboolean
intern_stack (Reader *self, StkStackId *stack)
{
  gboolean has_own_frame = FALSE;

  for (guint i = self->ids->len; i-- > 0;)
    {
      const Location *location =
          table_find (&self->locations, g_array_index (self->ids, guint64, i), sizeof *location);

      if (location == NULL)
        return FALSE;
      if (location->kept != 0)
        *stack = stk_builder_intern_stack (self->builder, *stack, location->kept);
      /* Matches at the root end no stack, or there would be nothing left. */
      if (location->has_dropped && has_own_frame)
        break;
      has_own_frame |= !location->has_dropped;
      if (location->kept == 0)
        *stack = stk_builder_intern_stack (self->builder, *stack, location->frame);
    }
  return TRUE;
}

static gboolean
read_sample_field (Reader *self, const StkProtoField *field)
{
  StkProtoNumbers label;

  if (field->number == STK_PPROF_SAMPLE_LOCATIONS || field->number == STK_PPROF_SAMPLE_VALUES)
    return stk_proto_read_repeated (
        field, field->number == STK_PPROF_SAMPLE_VALUES ? self->values : self->ids,
        STK_LIMIT_STACK_DEPTH);
  if (field->number != STK_PPROF_SAMPLE_LABEL)
    return field->number != 0;
  if (!stk_proto_read_numbers (field->body, &label) || !stk_import_may_continue (self->import, 0))
    return FALSE;
  stk_pprof_labels_add (self->labels, get_text (self, label.of[STK_PPROF_LABEL_KEY]),
                        get_text (self, label.of[STK_PPROF_LABEL_TEXT]),
                        (gint64) label.of[STK_PPROF_LABEL_NUMBER]);
  return TRUE;
}

static gboolean
read_sample (Reader *self, StkCursor record)
{
  StkProtoField field;
  StkValue row = { 0 };

  g_array_set_size (self->ids, 0);
  g_array_set_size (self->values, 0);
  while (stk_proto_next (&record, &field))
    if (!read_sample_field (self, &field))
      return FALSE;
  if (record.overrun || self->values->len != self->types->len
      || !stk_import_has_room_for_stack (self->import, self->ids->len)
      || !intern_stack (self, &row.stack))
    return FALSE;

  row.thread = stk_pprof_labels_take_thread (self->labels);
  for (guint i = 0; i < self->values->len; i++)
    {
      Type type = g_array_index (self->types, Type, i);
      gint64 value = g_array_index (self->values, gint64, i);

      row.column = type.column;
      if (__builtin_mul_overflow (value, type.factor, &row.value))
        row.value = value > 0 ? G_MAXINT64 : -G_MAXINT64;
      if (row.value != 0)
        stk_builder_add_value (self->builder, &row);
    }
  return TRUE;
}

static gboolean
read_records (Reader *self, guint number, RecordReader read_record, GError **error)
{
  StkCursor cursor = self->file;
  StkProtoField field;

  for (guint64 offset = 0; stk_proto_next (&cursor, &field);
       offset = stk_cursor_get_offset (&cursor))
    {
      if (field.number == number
          && !stk_import_may_continue (self->import, stk_cursor_get_offset (&cursor) - offset))
        return FALSE;
      if (field.number == number && stk_cursor_get_remaining (&field.body) > STK_LIMIT_LINE_BYTES)
        {
          g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                       _ ("A record in it is longer than the limit of %u MiB"),
                       STK_LIMIT_LINE_BYTES >> 20);
          return FALSE;
        }
      if (!is_sound (&field) || (field.number == number && !read_record (self, field.body)))
        return (number == STK_PPROF_LOCATION ? stk_check_inline_depth (self->ids->len, error)
                                             : stk_check_stack_depth (self->ids->len, error))
               && stk_fail_damaged (error, _ ("the record at offset %llu does not fit the others"),
                                    (unsigned long long) offset);
    }
  /* Strings mostly come last, so that is what a cut between two records takes away. */
  return !(cursor.overrun || self->has_bad_string)
         || stk_fail_cut_short (error, self->file.end_offset);
}

static gboolean
read_profile (Reader *self, GError **error)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);

  if (!read_records (self, STK_PPROF_STRING, read_string, error))
    return FALSE;
  stk_proto_read_numbers (self->file, &self->head);
  info->duration_ns = MAX ((gint64) self->head.of[STK_PPROF_DURATION_NS], 0);
  info->started_at_us = MAX ((gint64) self->head.of[STK_PPROF_START_NS], 0) / STK_NS_PER_US;
  /* Like pprof, drop nothing if it is not clear what to keep. */
  if (compile_pattern (self, STK_PPROF_KEEP_FRAMES, &self->keep))
    compile_pattern (self, STK_PPROF_DROP_FRAMES, &self->drop);
  return read_records (self, STK_PPROF_SAMPLE_TYPE, read_type, error)
         && read_records (self, STK_PPROF_MAPPING, read_mapping, error)
         && read_records (self, STK_PPROF_FUNCTION, read_function, error) && find_definitions (self)
         && read_records (self, STK_PPROF_LOCATION, read_location, error)
         && read_records (self, STK_PPROF_SAMPLE, read_sample, error);
}

static gboolean
read_pprof (StkImport *import, GError **error)
{
  g_autoptr (GBytes) bytes = stk_input_read_all (import->input);
  g_autoptr (StkPprofLabels) labels = stk_pprof_labels_new (import->builder);
  g_autoptr (GArray) strings = g_array_new (FALSE, FALSE, sizeof (StkStringId));
  g_autoptr (GArray) types = g_array_new (FALSE, FALSE, sizeof (Type));
  g_autoptr (GArray) ids = g_array_new (FALSE, FALSE, sizeof (guint64));
  g_autoptr (GArray) values = g_array_new (FALSE, FALSE, sizeof (guint64));
  Reader self = { import, import->builder, .labels = labels, strings, types, .ids = ids, values };
  gboolean is_read;

  self.file = stk_cursor_make (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), 0);
  table_init (&self.mappings, sizeof (Mapping));
  table_init (&self.functions, sizeof (Function));
  table_init (&self.locations, sizeof (Location));
  is_read = read_profile (&self, error);
  table_clear (&self.locations);
  table_clear (&self.functions);
  table_clear (&self.mappings);
  g_clear_pointer (&self.drop, g_regex_unref);
  g_clear_pointer (&self.keep, g_regex_unref);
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
