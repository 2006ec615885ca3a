/* Varints, and columns of them: one field of many rows. A column is divided by what its values
 * have in common and delta-coded where that is shorter, which leaves zstd mostly repeated bytes.
 */
#pragma once

#include <glib.h>

typedef struct
{
  const guint8 *at;
  const guint8 *end;
} StkSpan;

void stk_varint_append (GByteArray *out, guint64 value);
/* Appends a length and that many bytes. */
void stk_span_append (GByteArray *out, const guint8 *bytes, gsize size);
void stk_column_append (GByteArray *out, const guint64 *values, guint n_values);

/* These advance @span, and return FALSE if it is too short or malformed. */
gboolean stk_span_take_varint (StkSpan *span, guint64 *value);
gboolean stk_span_take_span (StkSpan *span, StkSpan *part);
/* Gives zeros at the end of @span, for a field that the writer did not know. */
gboolean stk_span_take_column (StkSpan *span, guint64 *values, guint n_values);
