/* Stoker's own captures. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/edit/condenser.h"
#include "analysis/edit/trim.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "formats/export.h"
#include "formats/format.h"
#include "formats/redact.h"

#define MIN_SIZE_FOR_THREAD (8U << 20)

static gboolean
recognise_capture (const StkHead *head)
{
  return stk_capture_recognise (head->bytes, head->size);
}

static gboolean
watch_records (gpointer input, gsize n_made, GError **error)
{
  return stk_input_may_expand (input, n_made) || stk_input_check (input, error);
}

typedef struct
{
  StkCondenser *condenser;
  guint64 size; /* of the capture, or 0 */
} Reading;

static void
condense (gpointer data, guint64 offset)
{
  Reading *self = data;

  stk_condenser_update (self->condenser,
                        self->size > 0 ? (double) offset / (double) self->size : 0);
}

static gboolean
read_capture (StkImport *import, GError **error)
{
  const StkLoadOptions *options = import->options;
  g_autoptr (StkCondenser) condenser =
      stk_condenser_new (import->builder, options->max_event_bytes);
  Reading reading = { condenser, stk_input_get_plain_size (import->input) };
  g_autoptr (StkCaptureReader) reader = stk_capture_reader_new (import->builder);
  const guint8 *bytes;
  gsize size;

  if (options->to_ns > options->from_ns)
    stk_condenser_set_range (condenser, options->from_ns, options->to_ns);
  stk_capture_reader_set_record_func (reader, watch_records, import->input);
  stk_capture_reader_set_chunk_func (reader, condense, &reading);
  stk_capture_reader_allow_thread (reader, MIN_SIZE_FOR_THREAD);
  while (bytes = stk_input_peek (import->input, 1, &size), size > 0)
    {
      if (!stk_capture_reader_feed (reader, bytes, size, error))
        return FALSE;
      stk_input_skip (import->input, size);
    }

  if (!stk_capture_reader_finish (reader, error) || !stk_input_check (import->input, error))
    return FALSE;
  stk_condenser_finish (condenser);
  stk_condenser_add_notices (condenser, import->builder);
  return TRUE;
}

static gboolean
write_capture (const StkExport *export, GError **error)
{
  g_autoptr (StkProfile) trimmed =
      stk_trim (export->profile, export->selection, export->cancellable, error);
  g_autoptr (GPtrArray) strings = NULL;
  StkProfile redacted;

  if (trimmed == NULL)
    return FALSE;

  strings = stk_redact_strings (export, trimmed);
  redacted = *trimmed;
  redacted.strings = (const char *const *) strings->pdata;
  return stk_capture_write (&redacted, export->stream, export->cancellable, error);
}

const StkFormat stk_format_stoker = {
  .name = "stoker",
  .title = N_ ("Stoker capture"),
  .extension = ".stoker",
  .flags = STK_FORMAT_PRIVATE | STK_FORMAT_BINARY,
  .recognise = recognise_capture,
  .read = read_capture,
  .write = write_capture,
};
