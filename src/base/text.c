#include "base/text.h"

#include <string.h>

static gboolean
is_control (gunichar c)
{
  gboolean is_direction_override = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  gboolean is_line_break = c == 0x2028 || c == 0x2029;
  gboolean is_barred_from_xml = c == 0xfffe || c == 0xffff;

  return c < 0xa0 || is_direction_override || is_line_break || is_barred_from_xml;
}

/* The length of the character at @text, or 0 if its first byte must be escaped. */
static gsize
measure_clean_character (const char *text, gsize length)
{
  guchar first = (guchar) *text;
  gunichar c;

  if (first < 0x80)
    return first >= 0x20 && first < 0x7f;

  c = g_utf8_get_char_validated (text, (gssize) length);
  if (c >= (gunichar) -2 || is_control (c))
    return 0;
  return (gsize) g_utf8_skip[first];
}

gboolean
stk_text_is_clean (const char *text, gsize length)
{
  for (gsize at = 0, step = 0; at < length; at += step)
    {
      step = measure_clean_character (text + at, length - at);
      if (step == 0)
        return FALSE;
    }
  return TRUE;
}

char *
stk_text_clean (const char *text, gssize length)
{
  static const char digits[] = "0123456789abcdef";
  gsize size = length < 0 ? strlen (text) : (gsize) length;
  GString *clean = g_string_sized_new (size);

  for (gsize at = 0; at < size;)
    {
      gsize step = measure_clean_character (text + at, size - at);

      if (step > 0)
        g_string_append_len (clean, text + at, (gssize) step);
      else
        g_string_append_len (
            clean, (char[]){ '\\', 'x', digits[(guchar) text[at] >> 4], digits[text[at] & 0xf] },
            4);
      at += MAX (step, 1);
    }
  return g_string_free (clean, FALSE);
}
