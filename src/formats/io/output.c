#include "formats/io/output.h"

#include "base/text.h"

#define PIECE_SIZE (128 << 10)

StkOutput
stk_output_start (const StkExport *export)
{
  return (StkOutput){ g_string_sized_new (2 * PIECE_SIZE), export->stream, export->cancellable };
}

static void
write_text (StkOutput *self)
{
  if (self->error == NULL
      && !g_cancellable_set_error_if_cancelled (self->cancellable, &self->error))
    g_output_stream_write_all (self->stream, self->text->str, self->text->len, NULL,
                               self->cancellable, &self->error);
  g_string_truncate (self->text, 0);
}

gboolean
stk_output_pass_on (StkOutput *self)
{
  if (self->text->len >= PIECE_SIZE)
    write_text (self);
  return self->error == NULL;
}

gboolean
stk_output_finish (StkOutput *self, GError **error)
{
  write_text (self);
  g_string_free (g_steal_pointer (&self->text), TRUE);
  if (self->error == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&self->error));
  return FALSE;
}

const char *
stk_spell_decimal (char *digits, gint64 value, guint n_decimals)
{
  guint64 rest = value < 0 ? -(guint64) value : (guint64) value;
  char *end = digits + STK_DECIMAL_SIZE, *start = end;

  for (; n_decimals > 0; n_decimals--, rest /= 10)
    if (start < end || rest % 10 != 0)
      *--start = (char) ('0' + rest % 10);
  if (start < end)
    *--start = '.';
  do
    *--start = (char) ('0' + rest % 10);
  while ((rest /= 10) != 0);
  if (value < 0)
    *--start = '-';
  return start;
}

void
stk_output_decimal (StkOutput *self, gint64 value, guint n_decimals)
{
  char digits[STK_DECIMAL_SIZE];
  const char *start = stk_spell_decimal (digits, value, n_decimals);

  g_string_append_len (self->text, start, digits + sizeof digits - start);
}

void
stk_output_integer (StkOutput *self, gint64 value)
{
  stk_output_decimal (self, value, 0);
}

void
stk_output_xml_text (StkOutput *self, const char *text)
{
  g_autofree char *clean = stk_text_clean (text, -1);
  g_autofree char *escaped = g_markup_escape_text (clean, -1);

  stk_output_text (self, escaped);
}
