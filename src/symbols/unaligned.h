/* Tables in binaries are not aligned, and a cast would be undefined. These load integers in this
 * machine's byte order from any address. The caller checks bounds.
 */
#pragma once

#include <glib.h>
#include <string.h>

static inline guint32
stk_load_u32 (const void *bytes)
{
  guint32 value;

  memcpy (&value, bytes, sizeof value);
  return value;
}

static inline guint64
stk_load_u64 (const void *bytes)
{
  guint64 value;

  memcpy (&value, bytes, sizeof value);
  return value;
}

/* Whether [offset, offset + size) lies within @total bytes, without overflowing. */
static inline gboolean
stk_range_fits (guint64 offset, guint64 size, guint64 total)
{
  return offset <= total && size <= total - offset;
}
