/* Taking lines of text apart without copying them. */
#pragma once

#include <string.h>

#include "formats/format.h"

static inline gsize
stk_span_length (StkSpan self)
{
  return (gsize) (self.end - self.start);
}

static inline gboolean
stk_span_is_empty (StkSpan self)
{
  return self.start == self.end;
}

static inline StkSpan
stk_span_of (const char *text)
{
  return (StkSpan){ text, text + strlen (text) };
}

static inline gboolean
stk_span_has_prefix (StkSpan self, const char *prefix)
{
  return stk_span_length (self) >= strlen (prefix)
         && memcmp (self.start, prefix, strlen (prefix)) == 0;
}

static inline gboolean
stk_span_has_suffix (StkSpan self, const char *suffix)
{
  return stk_span_length (self) >= strlen (suffix)
         && memcmp (self.end - strlen (suffix), suffix, strlen (suffix)) == 0;
}

static inline gboolean
stk_span_equals (StkSpan self, const char *text)
{
  return stk_span_length (self) == strlen (text) && stk_span_has_prefix (self, text);
}

static inline const char *
stk_span_find (StkSpan self, char c)
{
  return memchr (self.start, c, stk_span_length (self));
}

static inline const char *
stk_span_find_last (StkSpan self, char c)
{
  return memrchr (self.start, c, stk_span_length (self));
}

static inline char *
stk_span_dup (StkSpan self)
{
  return g_strndup (self.start, stk_span_length (self));
}

static inline StkStringId
stk_span_intern (StkSpan self, StkBuilder *builder)
{
  return stk_builder_intern_len (builder, self.start, stk_span_length (self));
}

StkSpan stk_span_strip (StkSpan self);
/* Takes a word, and the blanks on both sides of it, off one end. */
StkSpan stk_span_take_word (StkSpan *self);
StkSpan stk_span_take_last_word (StkSpan *self);

/* These fail unless all of the span is one number that fits. */
gboolean stk_span_parse_integer (StkSpan self, guint base, guint64 *value);
gboolean stk_span_parse_real (StkSpan self, double *value);

/* The whole lines of a head. There are none if it isn't text. */
StkSpan stk_head_get_lines (const StkHead *head);
/* Takes the next line that is neither blank nor a comment, and gives it stripped. */
gboolean stk_span_take_content_line (StkSpan *self, StkSpan *line);
