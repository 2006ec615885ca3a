#include "config.h"

#include "capture/writer.h"

#include <glib/gi18n.h>
#include <zstd.h>

#include "base/error.h"
#include "capture/column.h"
#include "capture/layout.h"

#define CHUNK_TARGET_SIZE (1U << 20)
#define COMPRESSION_LEVEL 3
#define MAX_SLICES 32
#define MIN_SLICE_ROWS 200
#define MAX_SLICE_ROWS 100000 /* on average, so that a reader can condense them as they come */

struct _StkCaptureWriter
{
  GOutputStream *stream;
  GCancellable *cancellable;
  ZSTD_CCtx *compressor;
  guint64 size;

  StkCaptureBytesFunc tap;
  gpointer tap_data;
  GByteArray *tapped; /* NULL but in a drain with a tap */

  GByteArray *chunk;
  GByteArray *record;
  guint32 indices[STK_CAPTURE_MAX_RECORD_ROWS]; /* of the rows in the record being made */
  guint64 values[STK_CAPTURE_MAX_RECORD_ROWS];

  guint32 n_written[STK_N_TABLES];
  GByteArray *written_rows[STK_N_TABLES]; /* of editable tables, to tell what has changed */
};

StkCaptureWriter *
stk_capture_writer_new (GOutputStream *stream)
{
  StkCaptureWriter *self;

  g_return_val_if_fail (stream == NULL || G_IS_OUTPUT_STREAM (stream), NULL);

  self = g_new0 (StkCaptureWriter, 1);
  g_set_object (&self->stream, stream);
  self->compressor = ZSTD_createCCtx ();
  self->chunk = g_byte_array_new ();
  self->record = g_byte_array_new ();
  for (StkTableId table = 0; table <= STK_TABLE_LAST_DEFINITION; table++)
    {
      self->n_written[table] = 1;
      if (stk_table_is_editable (table))
        self->written_rows[table] = g_byte_array_new ();
    }
  return self;
}

void
stk_capture_writer_free (StkCaptureWriter *self)
{
  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    g_clear_pointer (&self->written_rows[table], g_byte_array_unref);
  g_byte_array_unref (self->record);
  g_byte_array_unref (self->chunk);
  ZSTD_freeCCtx (self->compressor);
  g_clear_object (&self->stream);
  g_free (self);
}

guint64
stk_capture_writer_get_size (StkCaptureWriter *self)
{
  return self->size;
}

void
stk_capture_writer_tap (StkCaptureWriter *self, StkCaptureBytesFunc func, gpointer data)
{
  g_return_if_fail (self->size == 0);

  self->tap = func;
  self->tap_data = data;
}

static gsize
put_file_header (guint8 *at)
{
  static const guint8 magic[STK_CAPTURE_MAGIC_SIZE] = STK_CAPTURE_MAGIC;
  guint32 version = GUINT32_TO_LE (STK_CAPTURE_VERSION);

  memcpy (at, magic, sizeof magic);
  memcpy (at + sizeof magic, &version, sizeof version);
  return STK_CAPTURE_HEADER_SIZE;
}

static gboolean
write_chunk (StkCaptureWriter *self, GError **error)
{
  gsize bound = ZSTD_compressBound (self->chunk->len);
  g_autofree guint8 *bytes = g_malloc (STK_CAPTURE_HEADER_SIZE + sizeof (StkChunkHeader) + bound);
  guint8 *chunk = bytes + (self->size == 0 ? put_file_header (bytes) : 0);
  gsize stored_size = ZSTD_compressCCtx (self->compressor, chunk + sizeof (StkChunkHeader), bound,
                                         self->chunk->data, self->chunk->len, COMPRESSION_LEVEL);
  StkChunkHeader header = { 0, GUINT32_TO_LE (stored_size), GUINT32_TO_LE (self->chunk->len) };
  gsize size = chunk - bytes + sizeof header + stored_size;

  if (ZSTD_isError (stored_size))
    {
      g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("Cannot compress the capture: %s"),
                   ZSTD_getErrorName (stored_size));
      return FALSE;
    }

  memcpy (chunk, &header, sizeof header);
  header.checksum = GUINT32_TO_LE (stk_chunk_compute_checksum (chunk, sizeof header + stored_size));
  memcpy (chunk, &header, sizeof header);

  g_byte_array_set_size (self->chunk, 0);
  self->size += size;
  if (self->tapped != NULL)
    g_byte_array_append (self->tapped, bytes, size);
  return self->stream == NULL
         || g_output_stream_write_all (self->stream, bytes, size, NULL, self->cancellable, error);
}

static void
add_record (StkCaptureWriter *self, guint kind)
{
  stk_varint_append (self->chunk, kind);
  stk_sized_append (self->chunk, self->record->data, self->record->len);
  g_byte_array_set_size (self->record, 0);
}

static gboolean
add_record_within_size (StkCaptureWriter *self, guint kind, GError **error)
{
  add_record (self, kind);
  return self->chunk->len < CHUNK_TARGET_SIZE || write_chunk (self, error);
}

static gboolean
write_new_strings (StkCaptureWriter *self, const StkProfile *profile, GError **error)
{
  guint32 *next = &self->n_written[STK_TABLE_STRINGS];

  while (*next < profile->n_strings)
    {
      for (; *next < profile->n_strings && self->record->len < CHUNK_TARGET_SIZE; ++*next)
        stk_sized_append (self->record, (const guint8 *) profile->strings[*next],
                          strnlen (profile->strings[*next], STK_MAX_TEXT_SIZE));
      if (!add_record_within_size (self, stk_table_schemas[STK_TABLE_STRINGS].number, error))
        return FALSE;
    }
  return TRUE;
}

static void
append_fields (StkCaptureWriter *self, StkTableId table, const guint8 *rows, guint n_rows)
{
  const StkTableSchema *schema = &stk_table_schemas[table];

  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    {
      for (guint i = 0; i < n_rows; i++)
        self->values[i] = stk_field_get (field, rows + self->indices[i] * schema->row_size);

      /* Readers refuse a forward link, such as that to a parent process that was met late. */
      if (field->kind == STK_FIELD_ID && field->target == table)
        for (guint i = 0; i < n_rows; i++)
          if (self->values[i] >= self->indices[i])
            self->values[i] = 0;

      stk_column_append (self->record, self->values, n_rows);
    }
}

static gboolean
write_new_rows (StkCaptureWriter *self, const StkProfile *profile, StkTableId table, GError **error)
{
  guint32 n_rows;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

  while (self->n_written[table] < n_rows)
    {
      guint n_now = MIN (n_rows - self->n_written[table], STK_CAPTURE_MAX_RECORD_ROWS);

      for (guint i = 0; i < n_now; i++)
        self->indices[i] = self->n_written[table]++;
      stk_varint_append (self->record, n_now);
      append_fields (self, table, rows, n_now);
      if (!add_record_within_size (self, stk_table_schemas[table].number, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
write_edited_rows (StkCaptureWriter *self,
                   const StkProfile *profile,
                   StkTableId table,
                   GError **error)
{
  GByteArray *written = self->written_rows[table];
  gsize row_size = stk_table_schemas[table].row_size;
  guint32 n_rows;
  const guint8 *rows = stk_profile_get_rows (profile, table, &n_rows);

  for (gsize at = row_size; at < written->len;)
    {
      guint n_edits = 0;

      for (; at < written->len && n_edits < STK_CAPTURE_MAX_RECORD_ROWS; at += row_size)
        if (memcmp (written->data + at, rows + at, row_size) != 0)
          {
            memcpy (written->data + at, rows + at, row_size);
            self->values[n_edits] = self->indices[n_edits] = at / row_size;
            n_edits++;
          }
      if (n_edits == 0)
        break;

      stk_varint_append (self->record, stk_table_schemas[table].number);
      stk_varint_append (self->record, n_edits);
      stk_column_append (self->record, self->values, n_edits);
      append_fields (self, table, rows, n_edits);
      if (!add_record_within_size (self, STK_RECORD_EDITS, error))
        return FALSE;
    }

  g_byte_array_append (written, rows + written->len, n_rows * row_size - written->len);
  return TRUE;
}

static void
add_info (StkCaptureWriter *self, const StkProfileInfo *info)
{
  for (guint i = 0; i < STK_N_INFO_FIELDS; i++)
    stk_varint_append (self->record, stk_field_get (&stk_capture_info_fields[i], info));
  add_record (self, STK_RECORD_INFO);
}

static gboolean
write_changes (StkCaptureWriter *self, const StkProfile *profile, gboolean is_last, GError **error)
{
  add_info (self, &profile->info);
  if (!write_new_strings (self, profile, error))
    return FALSE;

  for (StkTableId table = STK_TABLE_STRINGS + 1; table < STK_N_TABLES; table++)
    {
      if (!write_new_rows (self, profile, table, error))
        return FALSE;
      if (stk_table_is_editable (table) && !write_edited_rows (self, profile, table, error))
        return FALSE;
    }

  if (is_last)
    add_record (self, STK_RECORD_END);
  if (self->chunk->len > 0 && !write_chunk (self, error))
    return FALSE;
  return self->stream == NULL || g_output_stream_flush (self->stream, self->cancellable, error);
}

static gboolean
drain (StkCaptureWriter *self, StkBuilder *builder, gboolean is_last, GError **error)
{
  gboolean written;

  stk_builder_name_new_frames (builder);
  self->tapped = self->tap != NULL ? g_byte_array_new () : NULL;
  written = write_changes (self, stk_builder_peek (builder), is_last, error);
  if (self->tap != NULL)
    {
      g_autoptr (GBytes) bytes = g_byte_array_free_to_bytes (g_steal_pointer (&self->tapped));

      if (g_bytes_get_size (bytes) > 0)
        self->tap (self->tap_data, bytes);
    }

  stk_builder_drop_events (builder);
  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    self->n_written[table] = 0;
  return written;
}

gboolean
stk_capture_writer_drain (StkCaptureWriter *self, StkBuilder *builder, GError **error)
{
  return drain (self, builder, FALSE, error);
}

gboolean
stk_capture_writer_finish (StkCaptureWriter *self, StkBuilder *builder, GError **error)
{
  return drain (self, builder, TRUE, error);
}

static guint32 *
get_count (StkProfile *profile, StkTableId table)
{
  return &G_STRUCT_MEMBER (guint32, profile, stk_table_schemas[table].count_offset);
}

/* Lengthens the tables of @part until they hold all that its unwritten rows of @table refer to. */
static void
include_referents (StkCaptureWriter *self,
                   StkProfile *part,
                   const StkProfile *whole,
                   StkTableId table)
{
  const StkTableSchema *schema = &stk_table_schemas[table];
  guint32 n_rows, n_all;
  const guint8 *rows = stk_profile_get_rows (part, table, &n_rows);

  for (const StkField *field = schema->fields; field < schema->fields + schema->n_fields; field++)
    if (field->kind == STK_FIELD_ID && field->target != table)
      {
        guint32 *count = get_count (part, field->target);

        stk_profile_get_rows (whole, field->target, &n_all);
        for (guint32 i = self->n_written[table]; i < n_rows && *count < n_all; i++)
          *count = MAX (*count, stk_field_get (field, rows + i * schema->row_size) + 1);
      }
}

/* Makes @part the start of @whole, up to a @fraction of its time, or without times of its rows. */
static void
extend_part (StkCaptureWriter *self, StkProfile *part, const StkProfile *whole, double fraction)
{
  const double end_ns = fraction * (double) whole->info.duration_ns;

  for (StkTableId table = STK_TABLE_FIRST_EVENT; table < STK_N_TABLES; table++)
    {
      const gsize row_size = stk_table_schemas[table].row_size;
      guint32 n_rows, *count = get_count (part, table);
      const guint8 *rows = stk_profile_get_rows (whole, table, &n_rows);

      if (end_ns <= 0)
        *count = MAX (*count, (guint32) (fraction * n_rows));
      while (end_ns > 0 && *count < n_rows
             && (double) *(const gint64 *) (rows + *count * row_size) < end_ns)
        ++*count;
    }

  for (StkTableId table = STK_N_TABLES; --table > STK_TABLE_STRINGS;)
    include_referents (self, part, whole, table);
}

/* A file that is cut short should open in part, as a recorder's does. So it is written in slices of
 * time, each with the definitions that it is the first to need.
 */
static gboolean
write_early_slices (StkCaptureWriter *self, const StkProfile *profile, GError **error)
{
  StkProfile part = *profile;
  guint64 n_events = 0;
  guint n_slices;

  for (StkTableId table = 0; table < STK_N_TABLES; table++)
    {
      guint32 *count = get_count (&part, table);

      n_events += table >= STK_TABLE_FIRST_EVENT ? *count : 0;
      if (table <= STK_TABLE_LAST_DEFINITION || table >= STK_TABLE_FIRST_EVENT)
        *count = self->n_written[table];
    }

  n_slices = MIN (n_events / MIN_SLICE_ROWS, MAX (MAX_SLICES, n_events / MAX_SLICE_ROWS));
  for (guint slice = 1; slice < n_slices; slice++)
    {
      extend_part (self, &part, profile, (double) slice / n_slices);
      if (!write_changes (self, &part, FALSE, error))
        return FALSE;
    }
  return TRUE;
}

gboolean
stk_capture_write (const StkProfile *profile,
                   GOutputStream *stream,
                   GCancellable *cancellable,
                   GError **error)
{
  g_autoptr (StkCaptureWriter) self = stk_capture_writer_new (stream);

  self->cancellable = cancellable;
  return write_early_slices (self, profile, error) && write_changes (self, profile, TRUE, error);
}
