#include "config.h"

#include "capture/records.h"

#include <glib/gi18n.h>

#include "base/error.h"

/* 73 years: sums and differences of a few times cannot overflow. */
#define TIME_LIMIT_NS ((gint64) 1 << 61)

void
stk_record_decoder_init (StkRecordDecoder *self, StkBuilder *builder)
{
  memset (self, 0, offsetof (StkRecordDecoder, indices));
  self->changes = stk_change_queue_new (builder);
  for (StkTableId table = 0; table <= STK_TABLE_LAST_DEFINITION; table++)
    self->n_rows[table] = 1;
}

void
stk_record_decoder_clear (StkRecordDecoder *self)
{
  g_clear_pointer (&self->changes, stk_change_queue_free);
}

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
             || are_all_below (self->values, n_rows, self->n_rows[field->target]);

    default:
      return TRUE;
    }
}

static gboolean
decode_rows (StkRecordDecoder *self, StkTableId table, StkCursor record, guint8 *rows, guint n_rows)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  gsize row_size = schema->row_size;

  self->n_made = n_rows * row_size;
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
  guint64 n_rows;
  guint8 *rows;

  if (!take_row_count (&record, &n_rows))
    return fail (error, stk_table_schemas[table].name);
  for (guint i = 0; i < n_rows && table <= STK_TABLE_LAST_DEFINITION; i++)
    self->indices[i] = self->n_rows[table] + i;

  rows = stk_change_queue_begin (
      self->changes,
      (StkChange){ STK_CHANGE_ROWS, table, n_rows, n_rows * stk_table_schemas[table].row_size });
  if (!decode_rows (self, table, record, rows, n_rows))
    return fail (error, stk_table_schemas[table].name);
  self->n_rows[table] += n_rows;
  return stk_change_queue_commit (self->changes, error);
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
take_edits (StkRecordDecoder *self, StkCursor record, GError **error)
{
  StkTableId table = find_table (self, stk_cursor_read_varint (&record));
  guint64 n_rows;
  gsize size;
  guint8 *rows;

  if (record.overrun)
    return fail (error, "edits");
  if (!stk_table_is_editable (table))
    return TRUE;
  if (!take_row_count (&record, &n_rows) || !stk_column_read (&record, self->indices, n_rows)
      || !are_all_below (self->indices, n_rows, self->n_rows[table]))
    return fail (error, "edits");

  size = n_rows * stk_table_schemas[table].row_size;
  rows = stk_change_queue_begin (self->changes, (StkChange){ STK_CHANGE_EDITS, table, n_rows,
                                                             size + n_rows * sizeof (guint64) });
  memcpy (rows + size, self->indices, n_rows * sizeof (guint64));
  return decode_rows (self, table, record, rows, n_rows)
             ? stk_change_queue_commit (self->changes, error)
             : fail (error, "edits");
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
      StkChange change = { STK_CHANGE_STRINGS, STK_TABLE_STRINGS };
      const guint8 *start = record.at;

      for (; record.at < record.end && change.n_rows < STK_CAPTURE_MAX_RECORD_ROWS; change.n_rows++)
        stk_cursor_read_sized (&record);
      if (record.overrun)
        return fail (error, stk_table_schemas[STK_TABLE_STRINGS].name);

      change.size = record.at - start;
      memcpy (stk_change_queue_begin (self->changes, change), start, change.size);
      self->n_rows[STK_TABLE_STRINGS] += change.n_rows;
      if (!report_work (self, change.n_rows * sizeof (char *), error)
          || !stk_change_queue_commit (self->changes, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
take_info (StkRecordDecoder *self, StkCursor record, GError **error)
{
  for (guint i = 0; i < STK_N_INFO_FIELDS && record.at < record.end; i++)
    {
      guint64 value = stk_cursor_read_varint (&record);
      const StkField *field = &stk_capture_info_fields[i];

      stk_field_set (field, &self->info,
                     field->kind == STK_FIELD_NUMBER ? value : clamp_time (field, value));
    }
  *(StkProfileInfo *) stk_change_queue_begin (
      self->changes, (StkChange){ STK_CHANGE_INFO, .size = sizeof self->info }) = self->info;
  return stk_change_queue_commit (self->changes, error);
}

static gboolean
take_record (StkRecordDecoder *self, guint64 kind, StkCursor record, GError **error)
{
  StkTableId table;

  switch (kind)
    {
    case STK_RECORD_EDITS:
      return take_edits (self, record, error);

    case STK_RECORD_INFO:
      return take_info (self, record, error);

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
      self->n_made = 0;
      if (!take_record (self, kind, record, error)
          || !report_work (self, sizeof record + (record.end - record.at) + self->n_made, error))
        return FALSE;
    }
  return TRUE;
}
