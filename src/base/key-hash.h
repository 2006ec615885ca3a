/* Before GLib 2.76, g_int64_hash() takes only the lower half of a key. A table of pairs that are
 * packed into one word then slows down to a list.
 */
#pragma once

#include "base/hash-index.h"

static inline guint
stk_int64_hash (gconstpointer key)
{
  return (guint) stk_hash_mix (0, *(const guint64 *) key);
}
