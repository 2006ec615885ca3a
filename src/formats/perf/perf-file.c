#include "config.h"

#include "formats/perf/perf-file.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "formats/io/import.h"
#include "formats/perf/fields.h"
#include "symbols/build-id.h"

#define PIPE_HEADER_SIZE 16
#define OLDEST_ATTRIBUTE_SIZE 64
#define MAGIC_AS_NUMBER G_GUINT64_CONSTANT (0x32454c4946524550)
#define BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_OF_NAME 2
#define DEFAULT_MAX_STACK 127

/* Offsets in a file's header. */
enum
{
  HEADER_SIZE = 8,
  HEADER_ATTRIBUTE_SIZE = 16,
  HEADER_ATTRIBUTES = 24,
  HEADER_DATA = 40,
  HEADER_FEATURES = 72,
};

enum
{
  FEATURE_BUILD_IDS = 2,
  FEATURE_HOST_NAME = 3,
  FEATURE_KERNEL_RELEASE = 4,
  FEATURE_ARCHITECTURE = 6,
  FEATURE_CPUS = 7,
  FEATURE_COMMAND = 11,
  FEATURE_EVENT_NAMES = 12,
  FEATURE_FOLDER = 24,
  FEATURE_CLOCK = 29,
};

/* Bits among the flags that follow an attribute's read_format. */
enum
{
  FLAG_INHERIT = 1,
  FLAG_FREQUENCY = 10,
  FLAG_SAMPLE_ID_ALL = 18,
};

#define ATTRIBUTE(field) offsetof (struct perf_event_attr, field)

static void
clear_event (gpointer data)
{
  g_free (((StkPerfEvent *) data)->name);
}

void
stk_perf_file_clear (StkPerfFile *self)
{
  g_array_unref (self->events);
  stk_id_map_clear (&self->events_by_id);
  g_hash_table_unref (self->build_ids);
  g_free (self->host_name);
  g_free (self->kernel_release);
  g_free (self->architecture);
  g_free (self->command);
}

gboolean
stk_perf_file_take_record (StkCursor *records, StkPerfRecord *record)
{
  StkCursor rest = *records;

  if (!stk_perf_record_take (&rest, record))
    return FALSE;

  /* These two are followed by data that their size leaves out. */
  if (record->type == STK_PERF_RECORD_TRACING_DATA)
    stk_cursor_take (&rest, stk_field_u32 (record->body, 0));
  else if (record->type == STK_PERF_RECORD_HARDWARE_TRACE)
    stk_cursor_take (&rest, stk_field_u64 (record->body, 0));

  if (!rest.overrun)
    *records = rest;
  return !rest.overrun;
}

int
stk_perf_file_find_event (const StkPerfFile *self, guint64 id)
{
  return (int) stk_id_map_lookup (&self->events_by_id, id, 0) - 1;
}

int
stk_perf_file_identify (const StkPerfFile *self, const StkPerfRecord *record)
{
  guint64 id = self->events->len > 1
                   ? stk_perf_record_get_id (record, &stk_perf_file_get_event (self, 0)->layout)
                   : 0;

  return id != 0 ? stk_perf_file_find_event (self, id) : 0;
}

/* For files that were cut before their table of names. */
static char *
make_event_name (const StkPerfEvent *event)
{
  static const char *const hardware[] = {
    "cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses",
  };
  static const char *const software[] = {
    "cpu-clock",      "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations", "minor-faults", "major-faults",
  };

  if (event->type == PERF_TYPE_HARDWARE && (guint32) event->config < G_N_ELEMENTS (hardware))
    return g_strdup (hardware[(guint32) event->config]);
  if (event->type == PERF_TYPE_SOFTWARE && event->config < G_N_ELEMENTS (software))
    return g_strdup (software[event->config]);
  return g_strdup_printf ("event-%u-0x%" G_GINT64_MODIFIER "x", event->type, event->config);
}

static gboolean
has_flag (StkCursor attribute, guint bit)
{
  gboolean is_big_endian = attribute.swapped == (G_BYTE_ORDER == G_LITTLE_ENDIAN);
  guint64 flags = stk_field_u64 (attribute, ATTRIBUTE (read_format) + sizeof (guint64));

  return flags >> (is_big_endian ? 63 - bit : bit) & 1;
}

/* Older attributes are shorter, and what they lack reads as 0. */
static void
add_event (StkPerfFile *self, StkCursor attribute, StkCursor ids)
{
  StkPerfEvent event = {
    .type = stk_field_u32 (attribute, ATTRIBUTE (type)),
    .config = stk_field_u64 (attribute, ATTRIBUTE (config)),
    .layout.sample_type = stk_field_u64 (attribute, ATTRIBUTE (sample_type)),
    .layout.read_format = stk_field_u64 (attribute, ATTRIBUTE (read_format)),
    .layout.branch_sample_type = stk_field_u64 (attribute, ATTRIBUTE (branch_sample_type)),
    .layout.user_registers = stk_field_u64 (attribute, ATTRIBUTE (sample_regs_user)),
    .max_stack = stk_field_u16 (attribute, ATTRIBUTE (sample_max_stack)),
    .is_inherited = has_flag (attribute, FLAG_INHERIT),
    .layout.has_trailers = has_flag (attribute, FLAG_SAMPLE_ID_ALL),
  };

  if (!has_flag (attribute, FLAG_FREQUENCY))
    event.layout.period = stk_field_u64 (attribute, ATTRIBUTE (sample_period));
  else if (stk_perf_event_is_clock (&event)) /* the kernel fixes the period of a clock */
    event.layout.period =
        STK_NS_PER_S / MAX (stk_field_u64 (attribute, ATTRIBUTE (sample_freq)), 1);
  if (event.max_stack == 0)
    event.max_stack = DEFAULT_MAX_STACK;
  event.name = make_event_name (&event);
  g_array_append_val (self->events, event);

  while (stk_cursor_get_remaining (&ids) >= sizeof (guint64))
    *stk_id_map_slot (&self->events_by_id, stk_cursor_read_u64 (&ids), 0) = self->events->len;
}

/* Takes @name. */
static void
name_event (StkPerfFile *self, int index, char *name)
{
  if (index >= 0 && (guint) index < self->events->len && name[0] != '\0')
    {
      StkPerfEvent *event = &g_array_index (self->events, StkPerfEvent, index);

      g_free (event->name);
      event->name = g_steal_pointer (&name);
    }
  g_free (name);
}

static char *
read_text (StkCursor *cursor)
{
  return stk_field_dup_text (stk_cursor_split (cursor, stk_cursor_read_u32 (cursor)), 0, G_MAXSIZE);
}

static void
replace_text (char **text, StkCursor feature)
{
  g_free (*text);
  *text = read_text (&feature);
}

/* PID, then 24 bytes for the id and its size, then the path. */
static void
read_build_id (StkPerfFile *self, const StkPerfRecord *record)
{
  StkCursor id = stk_field_at (record->body, 4);
  gsize size =
      record->misc & BUILD_ID_HAS_SIZE ? stk_field_u8 (id, STK_PERF_MAX_BUILD_ID_SIZE) : G_MAXSIZE;
  guint mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

  if (stk_cursor_get_remaining (&id) > 24 && size > 0 && mode != PERF_RECORD_MISC_GUEST_KERNEL
      && mode != PERF_RECORD_MISC_GUEST_USER)
    g_hash_table_insert (self->build_ids, stk_field_dup_text (id, 24, G_MAXSIZE),
                         stk_build_id_from_bytes (id.at, MIN (size, STK_PERF_MAX_BUILD_ID_SIZE)));
}

static void
read_event_names (StkPerfFile *self, StkCursor feature)
{
  guint32 count = stk_cursor_read_u32 (&feature);
  guint32 attribute_size = stk_cursor_read_u32 (&feature);

  for (guint32 i = 0; i < count && !feature.overrun; i++)
    {
      guint32 n_ids;
      char *name;

      stk_cursor_take (&feature, attribute_size);
      n_ids = stk_cursor_read_u32 (&feature);
      name = read_text (&feature);
      name_event (self,
                  n_ids > 0 ? stk_perf_file_find_event (self, stk_field_u64 (feature, 0)) : (int) i,
                  name);
      stk_cursor_take_array (&feature, n_ids, sizeof (guint64));
    }
}

/* perf's own arguments are left out where a "--" shows their end. */
static void
read_command (StkPerfFile *self, StkCursor feature)
{
  GString *command = g_string_new (NULL);
  gboolean has_seen_dashes = FALSE;

  for (guint32 n = stk_cursor_read_u32 (&feature); n > 0 && !feature.overrun; n--)
    {
      g_autofree char *word = read_text (&feature);

      if (!has_seen_dashes && (has_seen_dashes = g_str_equal (word, "--")))
        g_string_truncate (command, 0);
      else
        g_string_append_printf (command, "%s%s", command->len > 0 ? " " : "", word);
    }
  g_free (self->command);
  self->command = g_string_free (command, FALSE);
}

static void
read_feature (StkPerfFile *self, guint64 number, StkCursor feature)
{
  StkPerfRecord record;

  switch (number)
    {
    case FEATURE_BUILD_IDS:
      while (stk_perf_file_take_record (&feature, &record))
        read_build_id (self, &record);
      break;
    case FEATURE_HOST_NAME:
      replace_text (&self->host_name, feature);
      break;
    case FEATURE_KERNEL_RELEASE:
      replace_text (&self->kernel_release, feature);
      break;
    case FEATURE_ARCHITECTURE:
      replace_text (&self->architecture, feature);
      break;
    case FEATURE_CPUS:
      self->n_cpus = stk_field_u32 (feature, 4);
      break;
    case FEATURE_COMMAND:
      read_command (self, feature);
      break;
    case FEATURE_EVENT_NAMES:
      read_event_names (self, feature);
      break;
    case FEATURE_CLOCK:
      self->has_clock_reference = TRUE;
      self->clock_to_calendar_ns = stk_field_u64 (feature, 8) - stk_field_u64 (feature, 16);
      break;
    default:
      break;
    }
}

/* Build ids may follow the mappings that need them, so these are read ahead. */
static void
read_pipe_header (StkPerfFile *self)
{
  StkCursor records = self->records;
  StkPerfRecord record;

  while (stk_perf_file_take_record (&records, &record))
    {
      StkCursor body = record.body;
      guint32 size = MAX (stk_field_u32 (body, ATTRIBUTE (size)), OLDEST_ATTRIBUTE_SIZE);

      if (record.type == STK_PERF_RECORD_ATTRIBUTE && size <= stk_cursor_get_remaining (&body))
        add_event (self, stk_cursor_split (&body, size), stk_field_at (record.body, size));
      else if (record.type == STK_PERF_RECORD_FEATURE)
        read_feature (self, stk_field_u64 (body, 0), stk_field_at (body, 8));
      else if (record.type == STK_PERF_RECORD_BUILD_ID)
        read_build_id (self, &record);
      else if (record.type == STK_PERF_RECORD_EVENT_UPDATE
               && stk_field_u64 (body, 0) == UPDATE_OF_NAME)
        name_event (self, stk_perf_file_find_event (self, stk_field_u64 (body, 8)),
                    stk_field_dup_text (body, 16, G_MAXSIZE));
    }
}

/* Follows the (offset, size) pair at @pair. */
static StkCursor
get_section (StkCursor file, StkCursor pair)
{
  StkCursor start = stk_field_at (file, stk_cursor_read_u64 (&pair));
  guint64 size = stk_cursor_read_u64 (&pair);

  return stk_cursor_split (&start, pair.overrun ? G_MAXUINT64 : size);
}

static gboolean
read_attributes (StkPerfFile *self, StkCursor file, GError **error)
{
  const gsize pair_size = 16;
  guint64 entry_size = stk_field_u64 (file, HEADER_ATTRIBUTE_SIZE);
  StkCursor entries = get_section (file, stk_field_at (file, HEADER_ATTRIBUTES));
  gsize room_for_ids = stk_cursor_get_remaining (&file);

  if (entries.overrun)
    return stk_fail_cut_short (error, file.end_offset);
  if (entry_size < OLDEST_ATTRIBUTE_SIZE + pair_size)
    return stk_fail_damaged (error, _ ("its events are described in too few bytes"));

  while (stk_cursor_get_remaining (&entries) >= entry_size)
    {
      StkCursor attribute = stk_cursor_split (&entries, entry_size - pair_size);
      StkCursor ids = get_section (file, stk_cursor_split (&entries, pair_size));

      if (__builtin_sub_overflow (room_for_ids, stk_cursor_get_remaining (&ids), &room_for_ids))
        return stk_fail_damaged (error, _ ("the ids of its events overlap"));
      add_event (self, attribute, ids);
    }
  return TRUE;
}

static gboolean
read_file_header (StkPerfFile *self, StkImport *import, StkCursor file, GError **error)
{
  guint64 features = stk_field_u64 (file, HEADER_FEATURES);
  StkCursor pairs;

  if (!read_attributes (self, file, error))
    return FALSE;

  /* A perf that was killed leaves the size at 0. */
  self->records = get_section (file, stk_field_at (file, HEADER_DATA));
  if (stk_cursor_get_remaining (&self->records) == 0)
    {
      self->records = stk_field_at (file, stk_field_u64 (file, HEADER_DATA));
      stk_import_mark_truncated (import, file.end_offset);
      return TRUE;
    }

  pairs = stk_field_at (file, self->records.end_offset);
  for (guint number = 0; number < 64; number++)
    {
      StkCursor feature;

      if (!(features >> number & 1))
        continue;

      feature = get_section (file, stk_cursor_split (&pairs, 16));
      if (feature.overrun)
        stk_import_mark_truncated (import, file.end_offset);
      else if (number == FEATURE_FOLDER && stk_field_u64 (feature, 0) > 0)
        {
          g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                               _ ("It is one part of a recording by “perf record --threads”; join "
                                  "the parts with “perf inject -i FOLDER -o FILE”"));
          return FALSE;
        }
      else
        read_feature (self, number, feature);
    }
  return TRUE;
}

gboolean
stk_perf_file_init (StkPerfFile *self, StkImport *import, GBytes *contents, GError **error)
{
  StkCursor file =
      stk_cursor_make (g_bytes_get_data (contents, NULL), g_bytes_get_size (contents), 0);

  *self = (StkPerfFile){ .events = g_array_new (FALSE, FALSE, sizeof (StkPerfEvent)) };
  g_array_set_clear_func (self->events, clear_event);
  stk_id_map_init (&self->events_by_id);
  self->build_ids = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);

  file.swapped = self->swapped = stk_field_u64 (file, 0) != MAGIC_AS_NUMBER;
  if (stk_field_u64 (file, 0) != MAGIC_AS_NUMBER)
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                           _ ("It is in a version of perf.data other than 2; open the output of "
                              "“perf script” instead"));
      return FALSE;
    }

  if (stk_field_u64 (file, HEADER_SIZE) == PIPE_HEADER_SIZE)
    {
      self->records = stk_field_at (file, PIPE_HEADER_SIZE);
      read_pipe_header (self);
    }
  else if (!read_file_header (self, import, file, error))
    return FALSE;

  return self->events->len > 0 || stk_fail_cut_short (error, file.end_offset);
}
