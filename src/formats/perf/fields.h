/* Reading a record's fields by their offsets, which leaves its cursor where it is. */
#pragma once

#include "base/cursor.h"

/* Returns a cursor from @offset to the end, which has overrun if there is no such offset. */
static inline StkCursor
stk_field_at (StkCursor record, guint64 offset)
{
  stk_cursor_take (&record, offset);
  return record;
}

/* A field that doesn't fit reads as 0. */
#define STK_DEFINE_FIELD(bits)                                                                     \
  static inline guint##bits stk_field_u##bits (StkCursor record, guint64 offset)                   \
  {                                                                                                \
    stk_cursor_take (&record, offset);                                                             \
    return stk_cursor_read_u##bits (&record);                                                      \
  }

STK_DEFINE_FIELD (8)
STK_DEFINE_FIELD (16)
STK_DEFINE_FIELD (32)
STK_DEFINE_FIELD (64)

/* Copies text that ends at its NUL, after @max_length bytes or with the record. */
static inline char *
stk_field_dup_text (StkCursor record, guint64 offset, gsize max_length)
{
  stk_cursor_take (&record, offset);
  return g_strndup (
      (const char *) record.at,
      strnlen ((const char *) record.at, MIN (max_length, stk_cursor_get_remaining (&record))));
}
