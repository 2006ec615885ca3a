#include "capture/records.h"

#include "fuzz/checks.h"
#include "fuzz/targets.h"

/* The inside of a chunk, so that neither the checksum nor compression stands in the way. */
void
fuzz_capture_records (const guint8 *data, gsize size)
{
  static StkRecordDecoder decoder;
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (GByteArray) rows = g_byte_array_new ();
  g_autoptr (StkProfile) profile = NULL;

  decoder.builder = builder;
  decoder.rows = rows;
  decoder.has_ended = FALSE;
  stk_record_decoder_take_chunk (&decoder, stk_cursor_make (data, size, 0), NULL);
  profile = stk_builder_snapshot (builder);
  check_profile (profile);
  use_profile (profile, size);
}
