#include "config.h"

#include "record/session/messages.h"

#include <glib/gi18n.h>

#define MAX_BYTES (16U << 20)
#define BYTES_FOR_EACH 32 /* in the table and its index */

StkStringId
stk_message_texts_intern (StkMessageTexts *self, const char *text, gsize length)
{
  StkBuilder *builder = stk_session_get_builder (self->session);
  guint32 n_known = stk_builder_count_rows (builder, STK_TABLE_STRINGS);
  StkStringId id;

  if (self->used_bytes >= MAX_BYTES)
    return 0;

  id = stk_builder_intern_len (builder, text, length);
  if (id >= n_known && stk_session_get_options (self->session)->recycle_after_ns > 0)
    self->used_bytes += length + BYTES_FOR_EACH;
  if (self->used_bytes >= MAX_BYTES)
    stk_builder_add_notice (
        builder, "marks-shortened",
        _ ("So many different messages came that, to keep memory bounded, later "
           "marks and log lines have none."),
        _ ("Record without --keep, or leave what varies out of the messages."));
  return id;
}
