#include "analysis/query/order.h"

#include <string.h>

typedef struct
{
  const guint8 *first;
  gsize stride_bytes;
} Times;

static inline gint64
get_time (Times times, guint32 id)
{
  return *(const gint64 *) (times.first + id * times.stride_bytes);
}

static void
merge (Times times, guint32 *ids, gsize n_left, gsize n_ids, guint32 *scratch)
{
  gsize left = 0;
  gsize right = n_left;

  memcpy (scratch, ids, n_left * sizeof *ids);
  for (guint32 *out = ids; left < n_left; out++)
    if (right < n_ids && get_time (times, ids[right]) < get_time (times, scratch[left]))
      *out = ids[right++];
    else
      *out = scratch[left++];
}

void
stk_order_by_time (guint32 *ids, guint32 n_ids, const gint64 *times, gsize stride_bytes)
{
  g_autofree guint32 *scratch = g_new (guint32, n_ids);
  Times keys = { (const guint8 *) times, stride_bytes };

  for (gsize width = 1; width < n_ids; width *= 2)
    for (gsize at = 0; at + width < n_ids; at += 2 * width)
      if (get_time (keys, ids[at + width]) < get_time (keys, ids[at + width - 1]))
        merge (keys, ids + at, width, MIN (2 * width, n_ids - at), scratch);
}

guint32 *
stk_order_rows (gconstpointer rows, guint32 n_rows, gsize row_size)
{
  guint32 *ids = g_new (guint32, (gsize) n_rows + 1);

  for (guint32 i = 0; i < n_rows; i++)
    ids[i] = i;
  stk_order_by_time (ids, n_rows, rows, row_size);
  return ids;
}
