/* Code is read at addresses that come from a stack or from a stranger's file, and may be anything.
 * These views and cursors keep every read within the bytes that a module really has.
 */
#pragma once

#include "base/cursor.h"

#define STK_UNWIND_MAX_CODE_SEGMENTS 3

typedef struct
{
  const uint8_t *data;
  size_t size;
  uint64_t address; /* As linked, without the bias. */
} StkUnwindSection;

typedef struct
{
  StkUnwindSection bytes;
  uint64_t file_offset;
} StkUnwindSegment;

/* Its offsets count from the section's start. */
static inline StkCursor
stk_unwind_cursor_at (const StkUnwindSection *section, uint64_t offset)
{
  StkCursor self = stk_cursor_make (section->data, section->size, 0);

  stk_cursor_take (&self, offset);
  return self;
}

/* Its offsets are addresses as linked. It has overrun if none of the STK_UNWIND_MAX_CODE_SEGMENTS
 * segments of @code holds @address. */
static inline StkCursor
stk_unwind_cursor_at_code (const StkUnwindSegment *code, uint64_t address)
{
  for (size_t i = 0; i < STK_UNWIND_MAX_CODE_SEGMENTS; i++)
    {
      const StkUnwindSection *bytes = &code[i].bytes;
      uint64_t offset = address - bytes->address;

      if (offset < bytes->size)
        return stk_cursor_make (bytes->data + offset, bytes->size - offset, address);
    }

  return (StkCursor){ (const uint8_t *) code, (const uint8_t *) code, .overrun = true };
}
