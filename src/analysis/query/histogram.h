/* Sizes and waits span many orders of magnitude, so they are counted by powers of two. Bucket b
 * holds the values above 2^(b−1), up to and including 2^b.
 */
#pragma once

#include "base/arithmetic.h"

#define STK_HISTOGRAM_BUCKETS 63

typedef struct
{
  gint64 counts[STK_HISTOGRAM_BUCKETS];
} StkHistogram;

static inline gint64
stk_histogram_get_limit (guint bucket)
{
  return (gint64) 1 << bucket;
}

static inline void
stk_histogram_add (StkHistogram *self, gint64 value, gint64 count)
{
  guint bucket = value > 1 ? 64 - (guint) __builtin_clzll ((guint64) value - 1) : 0;

  stk_accumulate (&self->counts[MIN (bucket, STK_HISTOGRAM_BUCKETS - 1)], count);
}

/* The buckets in use are [first, end). Returns the highest count. */
static inline gint64
stk_histogram_get_extent (const StkHistogram *self, guint *first, guint *end)
{
  gint64 highest = 0;

  *first = *end = 0;
  for (guint bucket = 0; bucket < STK_HISTOGRAM_BUCKETS; bucket++)
    if (self->counts[bucket] != 0)
      {
        *first = *end == 0 ? bucket : *first;
        *end = bucket + 1;
        highest = MAX (highest, self->counts[bucket]);
      }
  return highest;
}
