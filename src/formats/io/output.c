#include "formats/io/output.h"

#include "base/text.h"

#define PIECE_SIZE (128 << 10)

StkOutput
stk_output_start (const StkExport *export)
{
  return (StkOutput){ g_string_sized_new (2 * PIECE_SIZE), export->stream, export->cancellable };
}

static void
write_start (StkOutput *self, gsize size)
{
  if (self->error == NULL
      && !g_cancellable_set_error_if_cancelled (self->cancellable, &self->error))
    g_output_stream_write_all (self->stream, self->text->str, size, NULL, self->cancellable,
                               &self->error);
  g_string_erase (self->text, 0, (gssize) size);
}

gboolean
stk_output_pass_on (StkOutput *self)
{
  /* The last character stays, as it tells whether a comma is due. */
  if (self->text->len >= PIECE_SIZE)
    write_start (self, self->text->len - 1);
  return self->error == NULL;
}

gboolean
stk_output_finish (StkOutput *self, GError **error)
{
  write_start (self, self->text->len);
  g_string_free (g_steal_pointer (&self->text), TRUE);
  if (self->error == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&self->error));
  return FALSE;
}

void
stk_output_comma (StkOutput *self)
{
  char last = self->text->str[self->text->len - 1];

  if (last != '[' && last != '{')
    g_string_append_c (self->text, ',');
  stk_output_pass_on (self);
}

void
stk_output_decimal (StkOutput *self, gint64 value, guint n_decimals)
{
  guint64 rest = value < 0 ? -(guint64) value : (guint64) value;
  char digits[48];
  char *end = digits + sizeof digits, *start = end;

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
  g_string_append_len (self->text, start, end - start);
}

void
stk_output_integer (StkOutput *self, gint64 value)
{
  stk_output_decimal (self, value, 0);
}

/* Each of the @special characters is written as the same entry of @spellings. */
static void
append_escaped (StkOutput *self,
                const char *text,
                const char *special,
                const char *const *spellings)
{
  g_autofree char *clean = NULL;

  if (!stk_text_is_clean (text, strlen (text)))
    text = clean = stk_text_clean (text, -1);
  for (;; text++)
    {
      gsize n_plain = strcspn (text, special);

      g_string_append_len (self->text, text, (gssize) n_plain);
      text += n_plain;
      if (*text == '\0')
        break;
      g_string_append (self->text, spellings[strchr (special, *text) - special]);
    }
}

void
stk_output_json_string (StkOutput *self, const char *text)
{
  g_string_append_c (self->text, '"');
  append_escaped (self, text, "\"\\", (const char *const[]){ "\\\"", "\\\\" });
  g_string_append_c (self->text, '"');
}

void
stk_output_xml_text (StkOutput *self, const char *text)
{
  append_escaped (self, text, "&<>\"", (const char *const[]){ "&amp;", "&lt;", "&gt;", "&quot;" });
}
