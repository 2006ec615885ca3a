#include "config.h"

#include "capture/reader.h"

#include <glib/gi18n.h>
#include <zstd.h>

#include "base/error.h"
#include "capture/records.h"

#define FEED_STEP (1U << 20)

struct _StkCaptureReader
{
  StkBuilder *builder;
  StkRecordDecoder decoder;
  ZSTD_DCtx *decompressor;
  GByteArray *pending; /* bytes that make no whole chunk yet */
  GByteArray *plain;
  guint64 offset; /* in the file, of the first byte not yet taken */
  guint64 n_chunks;
  guint64 n_bytes_after_end;
  gboolean is_damaged;
  guint64 thread_offset;
};

gboolean
stk_capture_recognise (const guint8 *head, gsize size)
{
  return size >= STK_CAPTURE_MAGIC_SIZE
         && memcmp (head, STK_CAPTURE_MAGIC, STK_CAPTURE_MAGIC_SIZE) == 0;
}

StkCaptureReader *
stk_capture_reader_new (StkBuilder *builder)
{
  StkCaptureReader *self;

  g_return_val_if_fail (stk_builder_count_rows (builder, STK_TABLE_STRINGS) == 1, NULL);

  self = g_new0 (StkCaptureReader, 1);
  self->builder = builder;
  self->thread_offset = G_MAXUINT64;
  stk_record_decoder_init (&self->decoder, builder);
  self->decompressor = ZSTD_createDCtx ();
  self->pending = g_byte_array_new ();
  self->plain = g_byte_array_sized_new (1);
  return self;
}

void
stk_capture_reader_free (StkCaptureReader *self)
{
  g_byte_array_unref (self->plain);
  g_byte_array_unref (self->pending);
  ZSTD_freeDCtx (self->decompressor);
  stk_record_decoder_clear (&self->decoder);
  g_free (self);
}

void
stk_capture_reader_set_record_func (StkCaptureReader *self,
                                    StkCaptureRecordFunc func,
                                    gpointer data)
{
  self->decoder.on_record = func;
  self->decoder.on_record_data = data;
}

void
stk_capture_reader_set_chunk_func (StkCaptureReader *self, StkCaptureChunkFunc func, gpointer data)
{
  stk_change_queue_set_chunk_func (self->decoder.changes, func, data);
}

void
stk_capture_reader_allow_thread (StkCaptureReader *self, guint64 offset)
{
  self->thread_offset = offset;
}

static guint32
read_u32 (const guint8 *at)
{
  guint32 value;

  memcpy (&value, at, sizeof value);
  return GUINT32_FROM_LE (value);
}

/* The take functions return the number of bytes used: 0 if they need more, or -1 with @error. */

static gssize
take_file_header (const guint8 *bytes, gsize size, GError **error)
{
  guint32 version;

  if (size < STK_CAPTURE_HEADER_SIZE)
    return 0;

  if (!stk_capture_recognise (bytes, size))
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_UNKNOWN_FORMAT,
                           _ ("This is not a Stoker capture"));
      return -1;
    }

  version = read_u32 (bytes + STK_CAPTURE_MAGIC_SIZE);
  if (version != STK_CAPTURE_VERSION)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_UNSUPPORTED,
                   _ ("The capture has format version %u, and this Stoker reads version %u; open "
                      "it with a newer Stoker"),
                   version, STK_CAPTURE_VERSION);
      return -1;
    }
  return STK_CAPTURE_HEADER_SIZE;
}

static gssize
fail_chunk (GError **error, const char *cause)
{
  g_set_error_literal (error, STK_ERROR, STK_ERROR_CORRUPT, cause);
  return -1;
}

static gboolean
end_chunk (StkCaptureReader *self, guint64 offset, GError **error)
{
  StkChangeQueue *changes = self->decoder.changes;

  if (offset >= self->thread_offset)
    {
      self->thread_offset = G_MAXUINT64;
      stk_change_queue_start_thread (changes);
    }
  *(guint64 *) stk_change_queue_begin (
      changes, (StkChange){ STK_CHANGE_CHUNK_END, .size = sizeof offset }) = offset;
  return stk_change_queue_commit (changes, error);
}

static gssize
take_chunk (StkCaptureReader *self, const guint8 *bytes, gsize size, GError **error)
{
  StkChunkHeader header;
  gsize chunk_size;
  guint8 *plain;

  if (size < sizeof header)
    return 0;

  header = (StkChunkHeader){ read_u32 (bytes), read_u32 (bytes + 4), read_u32 (bytes + 8) };
  if (header.stored_size > STK_CAPTURE_MAX_CHUNK_SIZE
      || header.plain_size > STK_CAPTURE_MAX_CHUNK_SIZE)
    return fail_chunk (error, _ ("a chunk has an impossible size"));

  chunk_size = sizeof header + header.stored_size;
  if (size < chunk_size)
    return 0;
  if (stk_chunk_compute_checksum (bytes, chunk_size) != header.checksum)
    return fail_chunk (error, _ ("a chunk’s checksum is wrong"));

  plain = g_byte_array_set_size (self->plain, header.plain_size)->data;
  if (ZSTD_decompressDCtx (self->decompressor, plain, header.plain_size, bytes + sizeof header,
                           header.stored_size)
      != header.plain_size)
    return fail_chunk (error, _ ("a chunk does not decompress"));

  if (!stk_record_decoder_take_chunk (&self->decoder, stk_cursor_make (plain, header.plain_size, 0),
                                      error))
    return -1;
  self->n_chunks++;
  return end_chunk (self, self->offset + chunk_size, error) ? (gssize) chunk_size : -1;
}

/* Damage after the first chunk ends the reading, but is no failure. */
static gboolean
survive (StkCaptureReader *self, const GError *cause, GError **error)
{
  g_autofree char *text = NULL;

  self->is_damaged = TRUE;
  if (!stk_change_queue_drain (self->decoder.changes, error))
    return FALSE;
  if (!g_error_matches (cause, STK_ERROR, STK_ERROR_CORRUPT))
    {
      g_propagate_error (error, g_error_copy (cause));
      return FALSE;
    }

  text = g_strdup_printf (_ ("The capture is damaged at byte %llu: %s"),
                          (unsigned long long) self->offset, cause->message);
  if (self->n_chunks == 0)
    {
      g_set_error_literal (error, STK_ERROR, STK_ERROR_CORRUPT, text);
      return FALSE;
    }

  stk_builder_get_info (self->builder)->truncated = TRUE;
  stk_builder_add_notice (
      self->builder, "damaged", text,
      _ ("Only what came before is shown. If this is a copy, copy the file again."));
  return TRUE;
}

static gboolean
take_pending (StkCaptureReader *self, GError **error)
{
  gsize used = 0;

  while (!self->decoder.has_ended)
    {
      g_autoptr (GError) cause = NULL;
      const guint8 *bytes = self->pending->data + used;
      gsize size = self->pending->len - used;
      gssize taken = self->offset == 0 ? take_file_header (bytes, size, &cause)
                                       : take_chunk (self, bytes, size, &cause);

      if (taken < 0)
        return survive (self, cause, error);
      if (taken == 0)
        break;
      used += taken;
      self->offset += taken;
    }

  g_byte_array_remove_range (self->pending, 0, used);
  if (self->decoder.has_ended)
    {
      self->n_bytes_after_end += self->pending->len;
      g_byte_array_set_size (self->pending, 0);
    }
  return TRUE;
}

gboolean
stk_capture_reader_feed (StkCaptureReader *self, const guint8 *bytes, gsize size, GError **error)
{
  for (gsize at = 0; at < size && !self->is_damaged; at += FEED_STEP)
    {
      g_byte_array_append (self->pending, bytes + at, MIN (size - at, FEED_STEP));
      if (!take_pending (self, error))
        return FALSE;
    }
  return TRUE;
}

gboolean
stk_capture_reader_finish (StkCaptureReader *self, GError **error)
{
  StkBuilder *builder = self->builder;

  if (!stk_change_queue_drain (self->decoder.changes, error))
    return FALSE;
  if (self->n_chunks == 0)
    {
      g_set_error (error, STK_ERROR, STK_ERROR_CORRUPT,
                   _ ("The capture is cut short at byte %llu, before its first data"),
                   (unsigned long long) self->offset + self->pending->len);
      return FALSE;
    }

  if (!self->decoder.has_ended)
    stk_builder_get_info (builder)->truncated = TRUE;
  if (self->decoder.has_met_newer)
    stk_builder_add_notice (builder, "newer-capture",
                            _ ("A newer Stoker wrote this capture. What this one does not know is "
                               "left out, or shown as “other”."),
                            _ ("To see all of it, open it with a newer Stoker."));
  if (self->n_bytes_after_end > 0)
    stk_builder_add_notice (builder, "trailing-bytes",
                            _ ("The file goes on after the capture’s end; the rest is ignored"),
                            _ ("To join captures, use “stoker merge”."));
  return TRUE;
}
