/* Events stand in any order, and a profile's rows cannot be moved, as threads share them. This
 * gives their indices in time order.
 */
#pragma once

#include <glib.h>

/* Sorts @ids by times[id], keeping the order of equal ones. It is quick if they are sorted. */
void stk_order_by_time (guint32 *ids, guint32 n_ids, const gint64 *times, gsize stride_bytes);
/* The indexes of @n_rows rows that start with their time, in time order. Never NULL. */
guint32 *stk_order_rows (gconstpointer rows, guint32 n_rows, gsize row_size);
