#include "config.h"

#include "capture/records.h"

#include <glib/gi18n.h>

#include "base/error.h"

/* 73 years: sums and differences of a few times cannot overflow. */
#define TIME_LIMIT_NS ((gint64) 1 << 61)

static gboolean
fail (GError **error, const char *what)
{
  g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT, _ ("a record of %s is malformed"), what);
  return FALSE;
}

static inline guint64
clamp_time (const StkField *field, guint64 value)
{
  gint64 least = field->kind == STK_FIELD_TIME ? -TIME_LIMIT_NS : 0;

  if ((field->roles & STK_ROLE_END) && value == STK_TIME_OPEN)
    return value;
  return (guint64) CLAMP ((gint64) value, least, TIME_LIMIT_NS);
}

static gboolean
are_all_below (const guint64 *values, guint n_values, guint64 limit)
{
  gboolean below = TRUE;

  for (guint i = 0; i < n_values; i++)
    below &= values[i] < limit;
  return below;
}

static gboolean
check_values (StkRecordDecoder *self, StkTableId table, const StkField *field, guint n_rows)
{
  switch (field->kind)
    {
    case STK_FIELD_TIME:
    case STK_FIELD_DURATION:
      for (guint i = 0; i < n_rows; i++)
        self->values[i] = clamp_time (field, self->values[i]);
      return TRUE;

    case STK_FIELD_ENUM:
      for (guint i = 0; i < n_rows; i++)
        if (G_UNLIKELY (self->values[i] >= field->target))
          {
            self->values[i] = field->other;
            self->has_met_newer = TRUE;
          }
      return TRUE;

    case STK_FIELD_ID:
      for (guint i = 0; i < n_rows && field->target == table; i++)
        if (self->values[i] >= self->indices[i])
          return FALSE;
      for (guint i = 0; i < n_rows && (field->roles & STK_ROLE_REQUIRED); i++)
        if (self->values[i] == 0)
          return FALSE;
      return field->target == table
             || are_all_below (self->values, n_rows,
                               stk_builder_count_rows (self->builder, field->target));

    default:
      return TRUE;
    }
}

static gboolean
decode_rows (StkRecordDecoder *self, StkTableId table, StkCursor record, guint n_rows)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  gsize row_size = schema->row_size;
  guint8 *rows = g_byte_array_set_size (self->rows, n_rows * row_size)->data;

  memset (rows, 0, n_rows * row_size);
  for (guint f = 0; f < schema->n_fields; f++)
    {
      StkField field = schema->fields[f];

      if (!stk_column_read (&record, self->values, n_rows)
          || !check_values (self, table, &field, n_rows))
        return FALSE;
      for (guint i = 0; i < n_rows; i++)
        stk_field_set (&field, rows + i * row_size, self->values[i]);
    }
  return TRUE;
}

static gboolean
take_row_count (StkCursor *record, guint64 *n_rows)
{
  *n_rows = stk_cursor_read_varint (record);
  return *n_rows > 0 && *n_rows <= STK_CAPTURE_MAX_RECORD_ROWS;
}

static gboolean
take_rows (StkRecordDecoder *self, StkTableId table, StkCursor record, GError **error)
{
  guint32 first = stk_builder_count_rows (self->builder, table);
  guint64 n_rows;

  if (!take_row_count (&record, &n_rows))
    return fail (error, stk_table_schemas[table].name);
  for (guint i = 0; i < n_rows; i++)
    self->indices[i] = (guint64) first + i;
  if (!decode_rows (self, table, record, n_rows))
    return fail (error, stk_table_schemas[table].name);

  if (!stk_builder_reserve (self->builder, table, n_rows, error))
    return FALSE;
  stk_builder_append_rows (self->builder, table, self->rows->data, n_rows);
  return TRUE;
}

/* Returns STK_N_TABLES for one that only a newer Stoker knows. */
static StkTableId
find_table (StkRecordDecoder *self, guint64 number)
{
  StkTableId table = 0;

  while (table < STK_N_TABLES && stk_table_schemas[table].number != number)
    table++;
  self->has_met_newer |= table == STK_N_TABLES;
  return table;
}

static gboolean
take_edits (StkRecordDecoder *self, StkCursor record)
{
  StkTableId table = find_table (self, stk_cursor_read_varint (&record));
  guint64 n_rows;
  gsize row_size;

  if (record.overrun)
    return FALSE;
  if (!stk_table_is_editable (table))
    return TRUE;

  if (!take_row_count (&record, &n_rows) || !stk_column_read (&record, self->indices, n_rows)
      || !are_all_below (self->indices, n_rows, stk_builder_count_rows (self->builder, table))
      || !decode_rows (self, table, record, n_rows))
    return FALSE;

  row_size = stk_table_schemas[table].row_size;
  for (guint i = 0; i < n_rows; i++)
    if (self->indices[i] != 0)
      memcpy (stk_builder_edit_row (self->builder, table, self->indices[i]),
              self->rows->data + i * row_size, row_size);
  return TRUE;
}

static gboolean
report_work (StkRecordDecoder *self, gsize n_made, GError **error)
{
  return self->on_record == NULL || self->on_record (self->on_record_data, n_made, error);
}

static gboolean
take_strings (StkRecordDecoder *self, StkCursor record, GError **error)
{
  while (record.at < record.end)
    {
      StkCursor text = stk_cursor_read_sized (&record);

      if (record.overrun)
        return fail (error, stk_table_schemas[STK_TABLE_STRINGS].name);
      if (!report_work (self, sizeof (char *), error)
          || !stk_builder_reserve (self->builder, STK_TABLE_STRINGS, 1, error))
        return FALSE;
      stk_builder_append_string (self->builder, (const char *) text.at, text.end - text.at);
    }
  return TRUE;
}

static void
take_info (StkRecordDecoder *self, StkCursor record)
{
  for (guint i = 0; i < STK_N_INFO_FIELDS && record.at < record.end; i++)
    {
      guint64 value = stk_cursor_read_varint (&record);
      const StkField *field = &stk_capture_info_fields[i];

      stk_field_set (field, stk_builder_get_info (self->builder),
                     field->kind == STK_FIELD_NUMBER ? value : clamp_time (field, value));
    }
}

static gboolean
take_record (StkRecordDecoder *self, guint64 kind, StkCursor record, GError **error)
{
  StkTableId table;

  switch (kind)
    {
    case STK_RECORD_EDITS:
      return take_edits (self, record) || fail (error, "edits");

    case STK_RECORD_INFO:
      take_info (self, record);
      return TRUE;

    case STK_RECORD_END:
      self->has_ended = TRUE;
      return TRUE;

    default:
      table = find_table (self, kind);
      if (table == STK_TABLE_STRINGS)
        return take_strings (self, record, error);
      return table == STK_N_TABLES || take_rows (self, table, record, error);
    }
}

gboolean
stk_record_decoder_take_chunk (StkRecordDecoder *self, StkCursor chunk, GError **error)
{
  while (chunk.at < chunk.end && !self->has_ended)
    {
      guint64 kind = stk_cursor_read_varint (&chunk);
      StkCursor record = stk_cursor_read_sized (&chunk);

      if (chunk.overrun)
        {
          g_set_error_literal (error, STK_ERROR, STK_ERROR_CORRUPT,
                               _ ("a record overruns its chunk"));
          return FALSE;
        }
      g_byte_array_set_size (self->rows, 0);
      if (!take_record (self, kind, record, error)
          || !report_work (self, sizeof record + (record.end - record.at) + self->rows->len, error))
        return FALSE;
    }
  return TRUE;
}
