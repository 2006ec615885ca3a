/* Rows compress badly as they stand, but one field changes little from row to row. So there are
 * varints, and columns of them: one field of many rows. A column is divided by what its values have
 * in common and delta-coded where that is shorter, which leaves zstd mostly repeated bytes.
 */
#pragma once

#include <glib.h>

#include "base/cursor.h"

void stk_varint_append (GByteArray *out, guint64 value);
/* Appends a length and that many bytes. */
void stk_sized_append (GByteArray *out, const guint8 *bytes, gsize size);
void stk_column_append (GByteArray *out, const guint64 *values, guint n_values);

/* Returns FALSE for a malformed column. At the end of @record it gives zeros, for a field that the
 * writer did not know.
 */
gboolean stk_column_read (StkCursor *record, guint64 *values, guint n_values);
