#include "formats/io/span.h"

#include <math.h>

StkSpan
stk_span_strip (StkSpan self)
{
  while (self.start < self.end && g_ascii_isspace (*self.start))
    self.start++;
  while (self.start < self.end && g_ascii_isspace (self.end[-1]))
    self.end--;
  return self;
}

StkSpan
stk_span_take_word (StkSpan *self)
{
  StkSpan word;

  *self = stk_span_strip (*self);
  word = (StkSpan){ self->start, self->start };
  while (word.end < self->end && !g_ascii_isspace (*word.end))
    word.end++;
  *self = stk_span_strip ((StkSpan){ word.end, self->end });
  return word;
}

StkSpan
stk_span_take_last_word (StkSpan *self)
{
  StkSpan word;

  *self = stk_span_strip (*self);
  word = (StkSpan){ self->end, self->end };
  while (word.start > self->start && !g_ascii_isspace (word.start[-1]))
    word.start--;
  *self = stk_span_strip ((StkSpan){ self->start, word.start });
  return word;
}

gboolean
stk_span_parse_integer (StkSpan self, guint base, guint64 *value)
{
  guint64 sum = 0;

  for (const char *c = self.start; c < self.end; c++)
    {
      guint digit = (guint) (g_ascii_isdigit (*c) ? *c - '0' : g_ascii_xdigit_value (*c));

      if (digit >= base || __builtin_mul_overflow (sum, base, &sum)
          || __builtin_add_overflow (sum, digit, &sum))
        return FALSE;
    }
  *value = sum;
  return !stk_span_is_empty (self);
}

gboolean
stk_span_parse_real (StkSpan self, double *value)
{
  char text[64];
  gsize length = stk_span_length (self);
  char *end;

  if (length == 0 || length >= sizeof text)
    return FALSE;
  memcpy (text, self.start, length);
  text[length] = '\0';
  if (strspn (text, "0123456789.eE+-") != length)
    return FALSE;
  *value = g_ascii_strtod (text, &end);
  return *end == '\0' && isfinite (*value);
}

static gboolean
is_line_end (char c)
{
  return c == '\n' || c == '\r';
}

StkSpan
stk_head_get_lines (const StkHead *head)
{
  StkSpan text = { (const char *) head->bytes, (const char *) head->bytes + head->size };

  if (stk_span_find (text, '\0') != NULL)
    text.end = text.start;
  while (!head->is_whole && text.end > text.start && !is_line_end (text.end[-1]))
    text.end--;
  return text;
}

gboolean
stk_span_take_content_line (StkSpan *self, StkSpan *line)
{
  while (!stk_span_is_empty (*self))
    {
      const char *end = self->start;

      while (end < self->end && !is_line_end (*end))
        end++;
      *line = stk_span_strip ((StkSpan){ self->start, end });
      self->start = end + (end < self->end);
      if (!stk_span_is_empty (*line) && *line->start != '#')
        return TRUE;
    }
  return FALSE;
}
