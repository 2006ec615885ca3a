/* Text formats have millions of lines, too many to copy. A StkStr is a view into the input. */
#pragma once

#include <string.h>

#include "profile/builder.h"

/* A piece of text, not terminated. */
typedef struct
{
  const char *start;
  const char *end;
} StkStr;

/* The first bytes of a file, unwrapped: at least 64 KiB, unless the file is shorter. */
typedef struct
{
  const guint8 *bytes;
  gsize size;
  gboolean is_whole;
} StkHead;

static inline gsize
stk_str_length (StkStr self)
{
  return (gsize) (self.end - self.start);
}

static inline gboolean
stk_str_is_empty (StkStr self)
{
  return self.start == self.end;
}

static inline StkStr
stk_str_of (const char *text)
{
  return (StkStr){ text, text + strlen (text) };
}

static inline gboolean
stk_str_has_prefix (StkStr self, const char *prefix)
{
  return stk_str_length (self) >= strlen (prefix)
         && memcmp (self.start, prefix, strlen (prefix)) == 0;
}

static inline gboolean
stk_str_has_suffix (StkStr self, const char *suffix)
{
  return stk_str_length (self) >= strlen (suffix)
         && memcmp (self.end - strlen (suffix), suffix, strlen (suffix)) == 0;
}

static inline gboolean
stk_str_equals (StkStr self, const char *text)
{
  return stk_str_length (self) == strlen (text) && stk_str_has_prefix (self, text);
}

static inline const char *
stk_str_find (StkStr self, char c)
{
  return memchr (self.start, c, stk_str_length (self));
}

static inline const char *
stk_str_find_last (StkStr self, char c)
{
  return memrchr (self.start, c, stk_str_length (self));
}

static inline gboolean
stk_str_contains (StkStr self, const char *text)
{
  return memmem (self.start, stk_str_length (self), text, strlen (text)) != NULL;
}

static inline char *
stk_str_dup (StkStr self)
{
  return g_strndup (self.start, stk_str_length (self));
}

static inline StkStringId
stk_str_intern (StkStr self, StkBuilder *builder)
{
  return stk_builder_intern_len (builder, self.start, stk_str_length (self));
}

/* Takes all up to the first @c and that too, or the rest, and returns it without @c. */
static inline StkStr
stk_str_take_until (StkStr *self, char c)
{
  const char *found = stk_str_find (*self, c);
  StkStr part = { self->start, found != NULL ? found : self->end };

  self->start = part.end + (found != NULL);
  return part;
}

StkStr stk_str_strip (StkStr self);
/* Takes a word, and the blanks on both sides of it, off one end. */
StkStr stk_str_take_word (StkStr *self);
StkStr stk_str_take_last_word (StkStr *self);
/* Takes a last part in parentheses, which may hold more, and gives what is inside them. */
gboolean stk_str_take_last_group (StkStr *self, StkStr *inside);
/* A symbol without "+0x1f" or "+31" at its end. */
StkStr stk_str_without_offset (StkStr self);

/* These fail unless all of the span is one number that fits. */
gboolean stk_str_parse_integer (StkStr self, guint base, guint64 *value);
gboolean stk_str_parse_real (StkStr self, double *value);
gboolean stk_str_parse_address (StkStr self, guint64 *value); /* with "0x" */

/* The whole lines of a head. There are none if it isn't text. */
StkStr stk_head_get_lines (const StkHead *head);
/* These take the next line that is not blank, stripped. The second skips comments too. */
gboolean stk_str_take_line (StkStr *self, StkStr *line);
gboolean stk_str_take_content_line (StkStr *self, StkStr *line);
