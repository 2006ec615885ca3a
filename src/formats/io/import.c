#include "config.h"

#include "formats/io/import.h"

#include <glib/gi18n.h>
#include <math.h>

#include "base/arithmetic.h"
#include "base/error.h"

/* What queries need for each call in a stack: its path and its node in a tree. */
#define QUERY_BYTES_PER_CALL 64

void
stk_import_mark_truncated (StkImport *self, guint64 offset)
{
  StkProfileInfo *info = stk_builder_get_info (self->builder);
  g_autofree char *text = NULL;

  if (info->truncated)
    return;
  info->truncated = TRUE;
  text = g_strdup_printf (_ ("The file is cut short at offset %llu. What came before is shown."),
                          (unsigned long long) offset);
  stk_builder_add_notice (self->builder, "truncated", text,
                          _ ("Copy the file again, or let its profiler finish."));
}

void
stk_import_skip_line (StkImport *self)
{
  g_autofree char *text = NULL;

  if (stk_input_is_line_unfinished (self->input))
    stk_import_mark_truncated (self, stk_input_get_offset (self->input));
  if (stk_builder_get_info (self->builder)->skipped_lines++ > 0)
    return;
  text = g_strdup_printf (_ ("Line %llu is the first that made no sense and was skipped."),
                          (unsigned long long) stk_input_get_line_number (self->input));
  stk_builder_add_notice (self->builder, "skipped-lines", text,
                          _ ("Check that nothing else wrote to the file."));
}

gboolean
stk_import_read_line (StkImport *self, StkStr *line)
{
  while (stk_input_read_line (self->input, line))
    {
      /* The stump of a line may well make sense, but another one. */
      if (stk_input_is_truncated (self->input) && stk_input_is_line_unfinished (self->input))
        break;
      if (stk_str_is_empty (*line))
        continue;
      if ((guchar) *line->start <= ' ')
        *line = stk_str_strip (*line);
      return TRUE;
    }
  return FALSE;
}

gboolean
stk_import_may_continue (StkImport *self, gsize n_made)
{
  const gsize row_size = 64;

  return stk_input_may_expand (self->input,
                               row_size + n_made + stk_builder_take_text_work (self->builder));
}

StkStackId
stk_import_intern_stack (StkImport *self, StkStackId caller, const GArray *frames)
{
  for (guint i = stk_import_has_room_for_stack (self, frames->len) ? frames->len : 0; i-- > 0;)
    caller =
        stk_builder_intern_stack (self->builder, caller, g_array_index (frames, StkFrameId, i));
  return caller;
}

StkFrameId
stk_import_intern_symbol (StkImport *self, StkStr text, StkModuleId module)
{
  StkStr name =
      stk_str_is_empty (text) ? stk_str_of (STK_NAME_UNKNOWN) : stk_str_without_offset (text);
  guint64 address;

  return stk_builder_intern_function_frame (
      self->builder, stk_str_parse_address (name, &address)
                         ? stk_builder_intern_unnamed_function (self->builder, module, address)
                         : stk_builder_intern_function (
                             self->builder, stk_str_intern (name, self->builder), module, 0));
}

StkThreadId
stk_import_intern_label (StkImport *self, StkIdMap *threads, StkStringId label)
{
  StkThreadId *thread = stk_id_map_slot (threads, label, 0);

  if (*thread == 0 && label != 0)
    *thread = stk_builder_add_thread (self->builder, 0, 0,
                                      stk_builder_get_string (self->builder, label), 0);
  return *thread;
}

/* Stacks share their callers and frames share their inlines, so few rows can mean many calls. */
static gboolean
check_stacks (const StkProfile *profile, guint64 *n_calls, GError **error)
{
  g_autofree guint16 *n_inlined = g_new0 (guint16, profile->n_locations);
  g_autofree guint32 *depths = g_new0 (guint32, profile->n_stacks);

  for (StkLocationId id = 1; id < profile->n_locations; id++)
    {
      StkLocationId outer = profile->locations[id].inlined_into;

      n_inlined[id] = outer != 0 ? n_inlined[outer] + 1 : 0;
      if (!stk_check_inline_depth (n_inlined[id], error))
        return FALSE;
    }
  for (StkStackId id = 1; id < profile->n_stacks; id++)
    {
      guint32 n_own = 1 + n_inlined[profile->frames[profile->stacks[id].frame].location];

      *n_calls += n_own;
      depths[id] = depths[profile->stacks[id].parent] + n_own;
      if (!stk_check_stack_depth (depths[id], error))
        return FALSE;
    }
  return TRUE;
}

/* Each is tried on every name. */
static guint
count_suppressions (const StkProfile *profile)
{
  guint count = 0;

  for (guint32 i = 0; i < profile->n_properties; i++)
    count +=
        g_str_equal (profile->strings[profile->properties[i].key], STK_PROPERTY_LEAK_SUPPRESSIONS);
  return count;
}

gboolean
stk_import_check_limits (StkImport *self, GError **error)
{
  const StkProfile *profile = stk_builder_peek (self->builder);
  guint64 n_calls = 0;

  if (stk_builder_has_met_overlong_text (self->builder))
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("A name in it is longer than the limit of %u MiB"), STK_MAX_TEXT_SIZE >> 20);
  else if (profile->n_columns - 1 > STK_LIMIT_METRICS)
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT, _ ("It has more metrics than the limit of %u"),
                 STK_LIMIT_METRICS);
  else if (count_suppressions (profile) > STK_LIMIT_SUPPRESSIONS)
    g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                 _ ("It has more leak suppressions than the limit of %u"), STK_LIMIT_SUPPRESSIONS);
  else if (check_stacks (profile, &n_calls, error))
    {
      if (stk_input_may_expand (self->input, n_calls * QUERY_BYTES_PER_CALL))
        stk_input_has_room (self->input, n_calls * QUERY_BYTES_PER_CALL);
      return stk_input_check (self->input, error);
    }
  return FALSE;
}

gint64
stk_round_with_carry (double value, double *remainder)
{
  gint64 whole = stk_round (value + *remainder);
  double rest = value + *remainder - (double) whole;

  /* A carry of exactly a half must not turn a later 0 into -1. */
  *remainder = fabs (rest) < 1 ? CLAMP (rest, -0.499999, 0.499999) : 0;
  return whole;
}

gint64
stk_scale (double value, gint64 factor)
{
  gint64 whole;

  if (!(fabs (value * (double) factor) < 0x1p62))
    return stk_round (value * (double) factor);
  whole = (gint64) value;
  return whole * factor + llround ((value - (double) whole) * (double) factor);
}

gboolean
stk_fail_damaged (GError **error, const char *format, ...)
{
  g_autofree char *fault = NULL;
  va_list arguments;

  va_start (arguments, format);
  fault = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT, _ ("It is damaged: %s; get another copy"),
               fault);
  return FALSE;
}

gboolean
stk_fail_at_line (StkImport *self, GError **error)
{
  return stk_fail_damaged (error, _ ("line %llu makes no sense"),
                           (unsigned long long) stk_input_get_line_number (self->input));
}

gboolean
stk_fail_cut_short (GError **error, guint64 offset)
{
  g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT,
               _ ("It is cut short at offset %llu; get a whole copy"), (unsigned long long) offset);
  return FALSE;
}

gboolean
stk_fail_newer (GError **error, const char *title, gint64 version, gint64 newest)
{
  g_set_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
               _ ("It is version %lld of the %s format, newer than the %lld that this Stoker "
                  "reads; update Stoker"),
               (long long) version, title, (long long) newest);
  return FALSE;
}

static gint64
find_first_event (const StkProfile *profile)
{
  gint64 first_ns = G_MAXINT64;

  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    {
      guint32 n_rows;
      const guint8 *row = stk_profile_get_rows (profile, table, &n_rows);

      for (; n_rows > 0; n_rows--, row += stk_table_schemas[table].row_size)
        first_ns = MIN (first_ns, G_STRUCT_MEMBER (gint64, row, 0));
    }
  return first_ns != G_MAXINT64 ? first_ns : 0;
}

static void
move_times (StkBuilder *builder, StkTableId table, const StkField *field, gint64 origin_ns)
{
  guint32 n_rows;

  stk_profile_get_rows (stk_builder_peek (builder), table, &n_rows);
  for (guint32 i = table <= STK_TABLE_LAST_DEFINITION; i < n_rows; i++)
    {
      gpointer row = stk_builder_edit_row (builder, table, i);
      gint64 time_ns = (gint64) stk_field_get (field, row);

      if (time_ns != STK_TIME_OPEN)
        stk_field_set (field, row, MAX (stk_subtract (time_ns, origin_ns), 0));
    }
}

gint64
stk_import_start_at_zero (StkImport *self)
{
  gint64 origin_ns = find_first_event (stk_builder_peek (self->builder));

  for (StkTableId table = 0; table < STK_N_TABLES && origin_ns != 0; table++)
    for (guint i = 0; i < stk_table_schemas[table].n_fields; i++)
      if (stk_table_schemas[table].fields[i].kind == STK_FIELD_TIME)
        move_times (self->builder, table, &stk_table_schemas[table].fields[i], origin_ns);
  return origin_ns;
}

gboolean
stk_parse_unit (const char *name, StkUnit *unit, gint64 *factor)
{
  static const struct
  {
    const char *names[4];
    StkUnit unit;
    gint64 factor;
  } units[] = {
    { { "nanoseconds", "nanosecond", "ns" }, STK_UNIT_NANOSECONDS, 1 },
    { { "microseconds", "microsecond", "us", "µs" }, STK_UNIT_NANOSECONDS, STK_NS_PER_US },
    { { "milliseconds", "millisecond", "ms" }, STK_UNIT_NANOSECONDS, STK_NS_PER_MS },
    { { "seconds", "second", "s" }, STK_UNIT_NANOSECONDS, STK_NS_PER_S },
    { { "bytes", "byte", "b" }, STK_UNIT_BYTES, 1 },
    { { "kilobytes", "kilobyte", "kb" }, STK_UNIT_BYTES, 1 << 10 },
    { { "megabytes", "megabyte", "mb" }, STK_UNIT_BYTES, 1 << 20 },
    { { "gigabytes", "gigabyte", "gb" }, STK_UNIT_BYTES, 1 << 30 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (units); i++)
    for (guint j = 0; j < G_N_ELEMENTS (units[i].names) && units[i].names[j] != NULL; j++)
      if (g_ascii_strcasecmp (name, units[i].names[j]) == 0)
        {
          *unit = units[i].unit;
          *factor = units[i].factor;
          return TRUE;
        }
  return FALSE;
}
