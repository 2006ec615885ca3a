/* Reads numbers and strings from memory, never past its end.
 *
 * A read that doesn't fit gives zero, and so does every read after it. Read a whole record, then
 * ask once whether the cursor has overrun.
 */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct
{
  const guint8 *at;
  const guint8 *end;
  guint64 end_offset; /* in the file */
  gboolean swapped;   /* numbers are in the other byte order than this machine's */
  gboolean overrun;
} StkCursor;

/* @offset is where @bytes lie in the file, for messages. */
static inline StkCursor
stk_cursor_make (gconstpointer bytes, gsize size, guint64 offset)
{
  const guint8 *start = bytes != NULL ? bytes : (gconstpointer) "";

  return (StkCursor){ .at = start, .end = start + size, .end_offset = offset + size };
}

static inline gsize
stk_cursor_get_remaining (const StkCursor *self)
{
  return (gsize) (self->end - self->at);
}

/* After an overrun, the offset of the read that didn't fit. */
static inline guint64
stk_cursor_get_offset (const StkCursor *self)
{
  return self->end_offset - stk_cursor_get_remaining (self);
}

static inline void
stk_cursor_fail (StkCursor *self)
{
  self->end_offset = stk_cursor_get_offset (self);
  self->end = self->at;
  self->overrun = TRUE;
}

/* Returns the next @size bytes, or NULL. */
static inline const guint8 *
stk_cursor_take (StkCursor *self, guint64 size)
{
  if (G_UNLIKELY (size > stk_cursor_get_remaining (self)))
    {
      stk_cursor_fail (self);
      return NULL;
    }
  self->at += size;
  return self->at - size;
}

/* Returns the next @count items, or NULL. The count may come straight from the file. */
static inline const guint8 *
stk_cursor_take_array (StkCursor *self, guint64 count, gsize item_size)
{
  guint64 size;

  return stk_cursor_take (self,
                          __builtin_mul_overflow (count, item_size, &size) ? G_MAXUINT64 : size);
}

/* Returns a cursor over the next @size bytes. If they don't fit, both cursors have overrun. */
static inline StkCursor
stk_cursor_split (StkCursor *self, guint64 size)
{
  const guint8 *start = stk_cursor_take (self, size);
  StkCursor part = *self;

  part.end_offset = stk_cursor_get_offset (self);
  part.end = self->at;
  part.at = start != NULL ? start : self->at;
  return part;
}

static inline guint8
stk_cursor_read_u8 (StkCursor *self)
{
  const guint8 *byte = stk_cursor_take (self, 1);

  return byte != NULL ? *byte : 0;
}

#define STK_DEFINE_CURSOR_READ(bits)                                                               \
  static inline guint##bits stk_cursor_read_u##bits (StkCursor *self)                              \
  {                                                                                                \
    guint##bits value = 0;                                                                         \
    const guint8 *bytes = stk_cursor_take (self, sizeof value);                                    \
                                                                                                   \
    if (bytes != NULL)                                                                             \
      memcpy (&value, bytes, sizeof value);                                                        \
    return self->swapped ? __builtin_bswap##bits (value) : value;                                  \
  }

/* stk_cursor_read_u16(), stk_cursor_read_u32() and stk_cursor_read_u64() */
STK_DEFINE_CURSOR_READ (16)
STK_DEFINE_CURSOR_READ (32)
STK_DEFINE_CURSOR_READ (64)

/* An unsigned LEB128 number. */
static inline guint64
stk_cursor_read_varint (StkCursor *self)
{
  guint64 value = 0;

  for (guint shift = 0; shift < 64 && self->at < self->end; shift += 7)
    {
      guint8 byte = *self->at++;

      value |= (guint64) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return value;
    }
  stk_cursor_fail (self);
  return 0;
}

/* Takes text up to and including its NUL, or all the rest. The result may lack a terminator. */
static inline const char *
stk_cursor_read_string (StkCursor *self, gsize *length)
{
  const char *text = (const char *) self->at;

  *length = strnlen (text, stk_cursor_get_remaining (self));
  self->at += MIN (*length + 1, stk_cursor_get_remaining (self));
  return text;
}
