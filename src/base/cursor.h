/* Files, unwind tables and shared memory may hold any length or count, and a check before every
 * read buries a parser. A cursor never reads past its end: a read that doesn't fit gives zero, and
 * so does every read after it. Read a whole record, then ask once whether the cursor has overrun.
 *
 * This header needs only libc, so every layer may use it, the agent and the unwinder too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define STK_MAX_VARINT_SIZE 10

typedef struct
{
  const uint8_t *at;
  const uint8_t *end;
  uint64_t end_offset; /* in the file */
  int swapped;         /* numbers are in the other byte order than this machine's */
  bool overrun;
} StkCursor;

/* @offset is where @bytes lie in the file, for messages. */
static inline StkCursor
stk_cursor_make (const void *bytes, size_t size, uint64_t offset)
{
  const uint8_t *start = bytes != NULL ? bytes : (const void *) "";

  return (StkCursor){ .at = start, .end = start + size, .end_offset = offset + size };
}

static inline size_t
stk_cursor_get_remaining (const StkCursor *self)
{
  return (size_t) (self->end - self->at);
}

/* After an overrun, the offset of the read that didn't fit. */
static inline uint64_t
stk_cursor_get_offset (const StkCursor *self)
{
  return self->end_offset - stk_cursor_get_remaining (self);
}

static inline void
stk_cursor_fail (StkCursor *self)
{
  self->end_offset = stk_cursor_get_offset (self);
  self->end = self->at;
  self->overrun = true;
}

/* Returns the next @size bytes, or NULL. */
static inline const uint8_t *
stk_cursor_take (StkCursor *self, uint64_t size)
{
  if (__builtin_expect (size > stk_cursor_get_remaining (self), 0))
    {
      stk_cursor_fail (self);
      return NULL;
    }
  self->at += size;
  return self->at - size;
}

/* Returns the next @count items, or NULL. The count may come straight from the file. */
static inline const uint8_t *
stk_cursor_take_array (StkCursor *self, uint64_t count, size_t item_size)
{
  uint64_t size;

  return stk_cursor_take (self,
                          __builtin_mul_overflow (count, item_size, &size) ? UINT64_MAX : size);
}

/* Returns a cursor over the next @size bytes. If they don't fit, both cursors have overrun. */
static inline StkCursor
stk_cursor_split (StkCursor *self, uint64_t size)
{
  const uint8_t *start = stk_cursor_take (self, size);
  StkCursor part = *self;

  part.end_offset = stk_cursor_get_offset (self);
  part.end = self->at;
  part.at = start != NULL ? start : self->at;
  return part;
}

static inline uint8_t
stk_cursor_read_u8 (StkCursor *self)
{
  const uint8_t *byte = stk_cursor_take (self, 1);

  return byte != NULL ? *byte : 0;
}

#define STK_DEFINE_CURSOR_READ(bits)                                                               \
  static inline uint##bits##_t stk_cursor_read_u##bits (StkCursor *self)                           \
  {                                                                                                \
    uint##bits##_t value = 0;                                                                      \
    const uint8_t *bytes = stk_cursor_take (self, sizeof value);                                   \
                                                                                                   \
    if (bytes != NULL)                                                                             \
      __builtin_memcpy (&value, bytes, sizeof value);                                              \
    return self->swapped ? __builtin_bswap##bits (value) : value;                                  \
  }

/* stk_cursor_read_u16(), stk_cursor_read_u32() and stk_cursor_read_u64() */
STK_DEFINE_CURSOR_READ (16)
STK_DEFINE_CURSOR_READ (32)
STK_DEFINE_CURSOR_READ (64)

/* A number of up to 8 bytes, in this machine's order. */
static inline uint64_t
stk_cursor_read_unsigned (StkCursor *self, size_t size)
{
  const uint8_t *bytes = stk_cursor_take (self, size);
  uint64_t value = 0;

  if (bytes != NULL)
    __builtin_memcpy (&value, bytes, size);
  return value;
}

static inline int64_t
stk_cursor_read_signed (StkCursor *self, size_t size)
{
  unsigned spare_bits = (64 - 8 * size) % 64;

  return (int64_t) (stk_cursor_read_unsigned (self, size) << spare_bits) >> spare_bits;
}

/* A signed number comes as two's complement, so that sums of untrusted values wrap. */
static inline uint64_t
stk_cursor_read_leb128 (StkCursor *self, bool is_signed)
{
  uint64_t value = 0;

  for (unsigned shift = 0; shift < 64 && self->at < self->end; shift += 7)
    {
      uint8_t byte = *self->at++;

      value |= (uint64_t) (byte & 0x7f) << shift;
      if (byte < 0x80)
        return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
  stk_cursor_fail (self);
  return 0;
}

/* Unsigned LEB128. */
static inline uint64_t
stk_cursor_read_varint (StkCursor *self)
{
  return stk_cursor_read_leb128 (self, false);
}

/* Returns a cursor over as many bytes as the varint before them says. */
static inline StkCursor
stk_cursor_read_sized (StkCursor *self)
{
  return stk_cursor_split (self, stk_cursor_read_varint (self));
}

/* Takes text up to and including its NUL, or all the rest. The result may lack a terminator. */
static inline const char *
stk_cursor_read_string (StkCursor *self, size_t *length)
{
  const char *text = (const char *) self->at;

  *length = strnlen (text, stk_cursor_get_remaining (self));
  self->at += *length + (*length < stk_cursor_get_remaining (self));
  return text;
}

static inline bool
stk_cursor_matches (StkCursor self, const char *bytes, size_t size)
{
  for (size_t i = 0; i < size; i++)
    if (stk_cursor_read_u8 (&self) != (uint8_t) bytes[i])
      return false;
  return !self.overrun;
}

/* Whether the next bytes are a string literal's, without and with its NUL. */
#define STK_CURSOR_HAS_PREFIX(self, literal)                                                       \
  stk_cursor_matches (self, literal, sizeof (literal) - 1)
#define STK_CURSOR_HAS_STRING(self, literal) stk_cursor_matches (self, literal, sizeof (literal))

/* Writes at most STK_MAX_VARINT_SIZE bytes, and returns their end. */
static inline uint8_t *
stk_varint_put (uint8_t *at, uint64_t value)
{
  for (; value >= 0x80; value >>= 7)
    *at++ = (uint8_t) (value | 0x80);
  *at++ = (uint8_t) value;
  return at;
}

/* Zigzag coding keeps the varints of small negative numbers short. */
static inline uint64_t
stk_zigzag_encode (uint64_t value)
{
  return value << 1 ^ -(value >> 63);
}

static inline uint64_t
stk_zigzag_decode (uint64_t coded)
{
  return coded >> 1 ^ -(coded & 1);
}
