#include "formats/python/marshal.h"

#include <math.h>

#define IS_SHARED 0x80 /* a flag on the type */
#define MAX_TUPLE_LENGTH 8
#define DIGIT_BITS 15

StkMarshal
stk_marshal_make (gconstpointer bytes, gsize size)
{
  StkMarshal self = { stk_cursor_make (bytes, size, 0),
                      g_array_new (FALSE, TRUE, sizeof (StkMarshalValue)),
                      g_array_new (FALSE, FALSE, sizeof (StkMarshalValue)) };

  self.cursor.swapped = G_BYTE_ORDER != G_LITTLE_ENDIAN;
  return self;
}

void
stk_marshal_clear (StkMarshal *self)
{
  g_array_unref (self->shared);
  g_array_unref (self->items);
}

static double
read_long (StkCursor *cursor)
{
  gint64 n_digits = (gint32) stk_cursor_read_u32 (cursor);
  double number = 0;

  if (ABS (n_digits) > 8)
    stk_cursor_fail (cursor);
  for (int i = 0; i < ABS (n_digits) && !cursor->overrun; i++)
    number += ldexp (stk_cursor_read_u16 (cursor), DIGIT_BITS * i);
  return n_digits < 0 ? -number : number;
}

static StkMarshalValue
read_plain (StkCursor *cursor, guint8 code)
{
  StkMarshalValue value = { STK_MARSHAL_NUMBER };
  guint64 bits;

  switch (code)
    {
    case 'i':
      value.number = (gint32) stk_cursor_read_u32 (cursor);
      return value;
    case 'I':
      value.number = (double) (gint64) stk_cursor_read_u64 (cursor);
      return value;
    case 'l':
      value.number = read_long (cursor);
      return value;
    case 'g':
      bits = stk_cursor_read_u64 (cursor);
      memcpy (&value.number, &bits, sizeof bits);
      return value;
    case '{':
      return (StkMarshalValue){ STK_MARSHAL_DICT };
    case '0':
      return (StkMarshalValue){ STK_MARSHAL_END };
    default:
      if (code == '\0' || strchr ("zZaAsut", code) == NULL)
        return (StkMarshalValue){ STK_MARSHAL_INVALID };
      value.type = STK_MARSHAL_STRING;
      value.length =
          code == 'z' || code == 'Z' ? stk_cursor_read_u8 (cursor) : stk_cursor_read_u32 (cursor);
      value.text = (const char *) stk_cursor_take (cursor, value.length);
      return value;
    }
}

static StkMarshalValue
read_value (StkMarshal *self, gboolean may_be_tuple)
{
  guint8 flagged = stk_cursor_read_u8 (&self->cursor), code = flagged & ~IS_SHARED;
  guint slot = self->shared->len;
  StkMarshalValue value = { STK_MARSHAL_INVALID };
  /* Python 2 shares only interned strings, and has other codes for that. */
  gboolean is_shared = flagged & IS_SHARED || flagged == 't';

  self->has_met_code |= code == 'c';
  if (is_shared)
    g_array_set_size (self->shared, slot + 1);
  if (code == 'r' || code == 'R')
    {
      guint32 index = stk_cursor_read_u32 (&self->cursor);

      if (index < slot
          && g_array_index (self->shared, StkMarshalValue, index).type < STK_MARSHAL_DICT)
        value = g_array_index (self->shared, StkMarshalValue, index);
    }
  else if ((code == '(' || code == ')') && may_be_tuple)
    {
      value.length =
          code == ')' ? stk_cursor_read_u8 (&self->cursor) : stk_cursor_read_u32 (&self->cursor);
      value.first_item = self->items->len;
      value.type = value.length <= MAX_TUPLE_LENGTH ? STK_MARSHAL_TUPLE : STK_MARSHAL_INVALID;
      for (guint32 i = 0; i < value.length && value.type == STK_MARSHAL_TUPLE; i++)
        {
          StkMarshalValue item = read_value (self, FALSE);

          g_array_append_val (self->items, item);
        }
    }
  else
    value = read_plain (&self->cursor, code);

  if (value.type == STK_MARSHAL_INVALID || self->cursor.overrun)
    {
      stk_cursor_fail (&self->cursor);
      return (StkMarshalValue){ STK_MARSHAL_INVALID };
    }
  if (is_shared)
    g_array_index (self->shared, StkMarshalValue, slot) = value;
  return value;
}

StkMarshalValue
stk_marshal_read (StkMarshal *self)
{
  return read_value (self, TRUE);
}

StkMarshalValue
stk_marshal_get_item (const StkMarshal *self, StkMarshalValue tuple, guint index)
{
  if (tuple.type != STK_MARSHAL_TUPLE || index >= tuple.length)
    return (StkMarshalValue){ STK_MARSHAL_INVALID };
  return g_array_index (self->items, StkMarshalValue, tuple.first_item + index);
}
