#include "capture/records.h"

#include "analysis/edit/condenser.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

#define TINY_LIMIT 64

/* The inside of a chunk, so that neither the checksum nor compression stands in the way. Some
 * inputs are taken again and again, while their events are condensed or forgotten.
 */
void
fuzz_capture_records (const guint8 *data, gsize size)
{
  static StkRecordDecoder decoder;
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkCondenser) condenser = stk_condenser_new (builder, TINY_LIMIT);
  g_autoptr (StkProfile) profile = NULL;

  stk_record_decoder_init (&decoder, builder);
  stk_record_decoder_take_chunk (&decoder, stk_cursor_make (data, size, 0), NULL);
  if (size % 4 == 3)
    stk_condenser_set_range (condenser, (gint64) size, 1 << 20);
  for (guint round = 0; round < size % 4; round++)
    {
      stk_condenser_update (condenser, 0.5);
      if (round == 1)
        stk_condenser_forget_before (condenser, (gint64) size << 10);
      decoder.has_ended = FALSE;
      stk_record_decoder_take_chunk (&decoder, stk_cursor_make (data, size, 0), NULL);
    }
  if (size % 4 != 0)
    stk_condenser_finish (condenser);
  stk_record_decoder_clear (&decoder);

  profile = stk_builder_snapshot (builder);
  check_profile (profile);
  use_profile (profile, size);
}
