#include "formats/io/str.h"

#include <math.h>

StkStr
stk_str_strip (StkStr self)
{
  while (self.start < self.end && g_ascii_isspace (*self.start))
    self.start++;
  while (self.start < self.end && g_ascii_isspace (self.end[-1]))
    self.end--;
  return self;
}

StkStr
stk_str_take_word (StkStr *self)
{
  StkStr word;

  *self = stk_str_strip (*self);
  word = (StkStr){ self->start, self->start };
  while (word.end < self->end && !g_ascii_isspace (*word.end))
    word.end++;
  *self = stk_str_strip ((StkStr){ word.end, self->end });
  return word;
}

StkStr
stk_str_take_last_word (StkStr *self)
{
  StkStr word;

  *self = stk_str_strip (*self);
  word = (StkStr){ self->end, self->end };
  while (word.start > self->start && !g_ascii_isspace (word.start[-1]))
    word.start--;
  *self = stk_str_strip ((StkStr){ self->start, word.start });
  return word;
}

gboolean
stk_str_take_last_group (StkStr *self, StkStr *inside)
{
  guint depth = 0;

  if (!stk_str_has_suffix (*self, ")"))
    return FALSE;
  for (const char *c = self->end; c-- > self->start;)
    {
      depth += *c == ')';
      if (*c != '(' || --depth > 0)
        continue;
      if (c > self->start && !g_ascii_isspace (c[-1]))
        break;
      *inside = (StkStr){ c + 1, self->end - 1 };
      *self = stk_str_strip ((StkStr){ self->start, c });
      return TRUE;
    }
  return FALSE;
}

StkStr
stk_str_without_offset (StkStr self)
{
  const char *plus = stk_str_find_last (self, '+');
  guint64 offset;

  if (plus != NULL && plus > self.start
      && (stk_str_parse_address ((StkStr){ plus + 1, self.end }, &offset)
          || stk_str_parse_integer ((StkStr){ plus + 1, self.end }, 10, &offset)))
    self.end = plus;
  return self;
}

gboolean
stk_str_parse_address (StkStr self, guint64 *value)
{
  return stk_str_has_prefix (self, "0x")
         && stk_str_parse_integer ((StkStr){ self.start + 2, self.end }, 16, value);
}

gboolean
stk_str_parse_integer (StkStr self, guint base, guint64 *value)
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
  return !stk_str_is_empty (self);
}

gboolean
stk_str_parse_real (StkStr self, double *value)
{
  char text[64];
  gsize length = stk_str_length (self);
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

StkStr
stk_head_get_lines (const StkHead *head)
{
  StkStr text = { (const char *) head->bytes, (const char *) head->bytes + head->size };

  if (stk_str_find (text, '\0') != NULL)
    text.end = text.start;
  while (!head->is_whole && text.end > text.start && text.end[-1] != '\n')
    text.end--;
  return text;
}

gboolean
stk_str_take_line (StkStr *self, StkStr *line)
{
  while (!stk_str_is_empty (*self))
    if (*line = stk_str_strip (stk_str_take_until (self, '\n')), !stk_str_is_empty (*line))
      return TRUE;
  return FALSE;
}

gboolean
stk_str_take_content_line (StkStr *self, StkStr *line)
{
  while (stk_str_take_line (self, line))
    if (*line->start != '#')
      return TRUE;
  return FALSE;
}
