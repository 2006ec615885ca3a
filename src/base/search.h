/* Tables of addresses are sorted by where each row starts, and the row that holds an address is the
 * last that starts at or before it. bsearch() finds only equal keys.
 */
#pragma once

#include "base/arithmetic.h"

/* For g_array_sort(), of rows that begin with a guint64. */
static inline int
stk_compare_starts (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (*(const guint64 *) a, *(const guint64 *) b);
}

/* How many of @rows, sorted by the guint64 at @key_offset, have a key of at most @key. */
static inline guint
stk_count_up_to (GArray *rows, gsize key_offset, guint64 key)
{
  gsize row_size = g_array_get_element_size (rows);
  guint low = 0, high = rows->len;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (G_STRUCT_MEMBER (guint64, rows->data + middle * row_size, key_offset) <= key)
        low = middle + 1;
      else
        high = middle;
    }
  return low;
}
