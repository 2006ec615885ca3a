#include "capture/column.h"

typedef enum
{
  CODING_PLAIN,
  CODING_DELTA,
  CODING_CONSTANT,
} Coding;

void
stk_varint_append (GByteArray *out, guint64 value)
{
  guint8 bytes[STK_MAX_VARINT_SIZE];

  g_byte_array_append (out, bytes, stk_varint_put (bytes, value) - bytes);
}

void
stk_sized_append (GByteArray *out, const guint8 *bytes, gsize size)
{
  stk_varint_append (out, size);
  g_byte_array_append (out, bytes, size);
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
      guint64 delta = stk_zigzag_encode (values[i] - values[i - 1]);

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
  g_autofree guint8 *bytes = g_malloc_n (n_values + 2, STK_MAX_VARINT_SIZE);
  guint8 *at = stk_varint_put (stk_varint_put (bytes, coding), scale);
  guint64 previous = 0;

  for (guint i = 0; i < n_values && coding != CODING_CONSTANT; i++)
    {
      guint64 value = scale == 1 ? values[i] : values[i] / scale;

      at = stk_varint_put (at,
                           coding == CODING_DELTA ? stk_zigzag_encode (value - previous) : value);
      previous = value;
    }
  stk_sized_append (out, bytes, at - bytes);
}

/* Lengths vary from value to value, so a branch for each byte would often be mispredicted. */
static inline guint64
read_varint (StkCursor *column)
{
  guint64 word;
  guint64 ends;

  if (G_UNLIKELY (stk_cursor_get_remaining (column) < sizeof word))
    return stk_cursor_read_varint (column);
  memcpy (&word, column->at, sizeof word);
  word = GUINT64_FROM_LE (word);
  ends = ~word & 0x8080808080808080;
  if (G_UNLIKELY (ends == 0))
    return stk_cursor_read_varint (column);

  column->at += __builtin_ctzll (ends) / 8 + 1;
  word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
  word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
  word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
  return (word & 0x0fffffff) | (word >> 32) << 28;
}

gboolean
stk_column_read (StkCursor *record, guint64 *values, guint n_values)
{
  gboolean is_missing = stk_cursor_get_remaining (record) == 0;
  StkCursor column = is_missing ? *record : stk_cursor_read_sized (record);
  guint64 coding = is_missing ? CODING_CONSTANT : stk_cursor_read_varint (&column);
  guint64 scale = is_missing ? 0 : stk_cursor_read_varint (&column);
  guint64 previous = 0;

  for (guint i = 0; i < n_values && coding == CODING_CONSTANT; i++)
    values[i] = scale;
  for (guint i = 0; i < n_values && coding != CODING_CONSTANT; i++)
    {
      guint64 coded = read_varint (&column);

      previous = coding == CODING_DELTA ? previous + stk_zigzag_decode (coded) : coded;
      values[i] = previous * scale;
    }
  return !column.overrun && coding <= CODING_CONSTANT;
}
