#include "capture/column.h"

#include <string.h>

#define MAX_VARINT_SIZE 10

typedef enum
{
  CODING_PLAIN,
  CODING_DELTA,
  CODING_CONSTANT,
} Coding;

static inline guint8 *
put_varint (guint8 *at, guint64 value)
{
  for (; value >= 0x80; value >>= 7)
    *at++ = (guint8) (value | 0x80);
  *at++ = (guint8) value;
  return at;
}

void
stk_varint_append (GByteArray *out, guint64 value)
{
  guint8 bytes[MAX_VARINT_SIZE];

  g_byte_array_append (out, bytes, put_varint (bytes, value) - bytes);
}

void
stk_span_append (GByteArray *out, const guint8 *bytes, gsize size)
{
  stk_varint_append (out, size);
  g_byte_array_append (out, bytes, size);
}

static inline guint64
zigzag (guint64 difference)
{
  return difference << 1 ^ -(difference >> 63);
}

static inline guint64
unzigzag (guint64 coded)
{
  return coded >> 1 ^ -(coded & 1);
}

static guint64
find_common_divisor (const guint64 *values, guint n_values)
{
  guint64 divisor = 0;

  for (guint i = 0; i < n_values && divisor != 1; i++)
    for (guint64 value = values[i]; value != 0;)
      {
        guint64 remainder = divisor % value;

        divisor = value;
        value = remainder;
      }
  return divisor;
}

static Coding
choose_coding (const guint64 *values, guint n_values)
{
  guint64 plain_bits = 0;
  guint64 delta_bits = 0;
  guint64 differences = 0;

  for (guint i = 1; i < n_values; i++)
    {
      guint64 delta = zigzag (values[i] - values[i - 1]);

      plain_bits += g_bit_storage (values[i]);
      delta_bits += g_bit_storage (delta);
      differences |= delta;
    }

  if (differences == 0)
    return CODING_CONSTANT;
  /* Deltas hide repeated values from zstd, so they have to gain a good deal. */
  return delta_bits * 4 < plain_bits * 3 ? CODING_DELTA : CODING_PLAIN;
}

void
stk_column_append (GByteArray *out, const guint64 *values, guint n_values)
{
  Coding coding = choose_coding (values, n_values);
  guint64 scale = coding == CODING_CONSTANT ? values[0] : find_common_divisor (values, n_values);
  g_autofree guint8 *bytes = g_malloc_n (n_values + 2, MAX_VARINT_SIZE);
  guint8 *at = put_varint (put_varint (bytes, coding), scale);
  guint64 previous = 0;

  for (guint i = 0; i < n_values && coding != CODING_CONSTANT; i++)
    {
      guint64 value = scale == 1 ? values[i] : values[i] / scale;

      at = put_varint (at, coding == CODING_DELTA ? zigzag (value - previous) : value);
      previous = value;
    }
  stk_span_append (out, bytes, at - bytes);
}

static inline gboolean
take_varint (StkSpan *span, guint64 *value)
{
  guint64 result = 0;

  for (guint shift = 0; shift < 64 && span->at < span->end; shift += 7)
    {
      guint8 byte = *span->at++;

      result |= (guint64) (byte & 0x7f) << shift;
      if (byte < 0x80)
        {
          *value = result;
          return TRUE;
        }
    }
  return FALSE;
}

gboolean
stk_span_take_varint (StkSpan *span, guint64 *value)
{
  return take_varint (span, value);
}

gboolean
stk_span_take_span (StkSpan *span, StkSpan *part)
{
  guint64 size;

  if (!take_varint (span, &size) || size > (guint64) (span->end - span->at))
    return FALSE;

  *part = (StkSpan){ span->at, span->at + size };
  span->at = part->end;
  return TRUE;
}

gboolean
stk_span_take_column (StkSpan *span, guint64 *values, guint n_values)
{
  guint64 coding = CODING_CONSTANT;
  guint64 scale = 0;
  guint64 previous = 0;
  StkSpan column = { 0 };

  if (span->at < span->end
      && !(stk_span_take_span (span, &column) && take_varint (&column, &coding)
           && take_varint (&column, &scale)))
    return FALSE;

  if (coding == CODING_CONSTANT)
    {
      for (guint i = 0; i < n_values; i++)
        values[i] = scale;
      return TRUE;
    }

  for (guint i = 0; i < n_values; i++)
    {
      guint64 coded;

      if (!take_varint (&column, &coded))
        return FALSE;
      previous = coding == CODING_DELTA ? previous + unzigzag (coded) : coded;
      values[i] = previous * scale;
    }
  return coding <= CODING_DELTA;
}
