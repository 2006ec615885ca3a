/* A bounds-checked reader of one section. After a failure every read gives 0, so a parser may
 * check once at its end. */
#pragma once

#include "unwind/module.h"

typedef struct
{
  const StkUnwindSection *section;
  size_t offset;
  size_t end;
  bool failed;
} StkUnwindCursor;

static inline void
stk_unwind_cursor_fail (StkUnwindCursor *self)
{
  self->offset = self->end;
  self->failed = true;
}

static inline void
stk_unwind_cursor_skip (StkUnwindCursor *self, uint64_t size)
{
  if (size > self->end - self->offset)
    stk_unwind_cursor_fail (self);
  else
    self->offset += size;
}

static inline StkUnwindCursor
stk_unwind_cursor_at (const StkUnwindSection *section, uint64_t offset)
{
  StkUnwindCursor self = { section, 0, section->size, false };

  stk_unwind_cursor_skip (&self, offset);
  return self;
}

/* Steps over the next @size bytes, and returns a cursor over only these. */
static inline StkUnwindCursor
stk_unwind_cursor_take (StkUnwindCursor *self, uint64_t size)
{
  StkUnwindCursor part = *self;

  stk_unwind_cursor_skip (self, size);
  part.end = self->offset;
  if (self->failed)
    stk_unwind_cursor_fail (&part);
  return part;
}

/* @size is at most 8. */
static inline uint64_t
stk_unwind_cursor_unsigned (StkUnwindCursor *self, size_t size)
{
  uint64_t value = 0;

  stk_unwind_cursor_skip (self, size);
  if (!self->failed && size > 0)
    __builtin_memcpy (&value, self->section->data + self->offset - size, size);
  return value;
}

static inline int64_t
stk_unwind_cursor_signed (StkUnwindCursor *self, size_t size)
{
  unsigned spare_bits = (64 - 8 * size) % 64;

  return (int64_t) (stk_unwind_cursor_unsigned (self, size) << spare_bits) >> spare_bits;
}

static inline uint8_t
stk_unwind_cursor_byte (StkUnwindCursor *self)
{
  return stk_unwind_cursor_unsigned (self, 1);
}

static inline uint64_t
stk_unwind_cursor_leb (StkUnwindCursor *self, bool is_signed)
{
  uint64_t value = 0;

  for (unsigned shift = 0; shift < 64; shift += 7)
    {
      uint8_t byte = stk_unwind_cursor_byte (self);

      value |= (uint64_t) (byte & 0x7f) << shift;
      if (byte & 0x80)
        continue;
      if (is_signed && (byte & 0x40) && shift + 7 < 64)
        value |= UINT64_MAX << (shift + 7);
      return value;
    }

  stk_unwind_cursor_fail (self);
  return 0;
}

static inline uint64_t
stk_unwind_cursor_uleb (StkUnwindCursor *self)
{
  return stk_unwind_cursor_leb (self, false);
}

/* Two's complement in an unsigned word, so that sums of untrusted values wrap. */
static inline uint64_t
stk_unwind_cursor_sleb (StkUnwindCursor *self)
{
  return stk_unwind_cursor_leb (self, true);
}

/* Whether the next bytes are the given ones. Does not move. */
static inline bool
stk_unwind_cursor_matches (StkUnwindCursor self, const char *bytes, size_t size)
{
  for (size_t i = 0; i < size; i++)
    if (stk_unwind_cursor_byte (&self) != (uint8_t) bytes[i])
      return false;
  return !self.failed;
}

#define STK_UNWIND_HAS_PREFIX(cursor, literal)                                                     \
  stk_unwind_cursor_matches (cursor, literal, sizeof (literal) - 1)
#define STK_UNWIND_HAS_STRING(cursor, literal)                                                     \
  stk_unwind_cursor_matches (cursor, literal, sizeof (literal))

/* A cursor at the code that is linked at @address; a failed one if the module has none there. */
static inline StkUnwindCursor
stk_unwind_cursor_at_code (const StkUnwindModule *module, uint64_t address)
{
  for (size_t i = 0; i < STK_UNWIND_MAX_CODE_SEGMENTS; i++)
    {
      const StkUnwindSection *code = &module->code[i].bytes;

      if (address - code->address < code->size)
        return stk_unwind_cursor_at (code, address - code->address);
    }

  return (StkUnwindCursor){ .section = &module->code[0].bytes, .failed = true };
}

static inline uint64_t
stk_unwind_cursor_get_address (const StkUnwindCursor *self)
{
  return self->section->address + self->offset;
}
