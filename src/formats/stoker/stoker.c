/* Stoker's own captures. */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/edit/trim.h"
#include "capture/reader.h"
#include "capture/writer.h"
#include "formats/export.h"
#include "formats/format.h"
#include "formats/redact.h"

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

static gboolean
read_capture (StkImport *import, GError **error)
{
  g_autoptr (StkCaptureReader) reader = stk_capture_reader_new (import->builder);

  stk_capture_reader_set_record_func (reader, watch_records, import->input);
  for (;;)
    {
      gsize size;
      const guint8 *bytes = stk_input_peek (import->input, 1, &size);

      if (size == 0)
        return stk_capture_reader_finish (reader, error);
      if (!stk_capture_reader_feed (reader, bytes, size, error))
        return FALSE;
      stk_input_skip (import->input, size);
    }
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
