/* Sums that stop at their limits, since a file may hold any number, and exact shares of spans. */
#pragma once

#include <glib.h>

#define STK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The result is never G_MININT64, so it can be negated. */
static inline gint64
stk_add (gint64 a, gint64 b)
{
  gint64 sum;

  if (G_UNLIKELY (__builtin_add_overflow (a, b, &sum) || sum == G_MININT64))
    return b > 0 ? G_MAXINT64 : -G_MAXINT64;
  return sum;
}

static inline void
stk_accumulate (gint64 *sum, gint64 value)
{
  *sum = stk_add (*sum, value);
}

static inline gint64
stk_subtract (gint64 a, gint64 b)
{
  return stk_add (a, -MAX (b, -G_MAXINT64));
}

static inline gint64
stk_magnitude (gint64 value)
{
  return value < 0 ? stk_subtract (0, value) : value;
}

static inline gint64
stk_to_signed (guint64 value)
{
  return (gint64) MIN (value, (guint64) G_MAXINT64);
}

/* 0 where there is no whole. */
static inline double
stk_fraction (gint64 part, gint64 whole)
{
  return whole != 0 ? (double) part / (double) whole : 0;
}

/* How much of @value, spread evenly over a span that is not empty, comes before @limit_ns. Shares
 * are differences of these, so that those of adjacent ranges add up exactly.
 */
static inline gint64
stk_share_before (gint64 value, gint64 time_ns, gint64 span_ns, gint64 limit_ns)
{
  __int128 elapsed_ns = (__int128) limit_ns - time_ns;

  if (elapsed_ns <= 0)
    return 0;
  return elapsed_ns >= span_ns ? value : (gint64) (value * elapsed_ns / span_ns);
}

/* The nearest integer that fits; 0 for NaN. */
static inline gint64
stk_round (double value)
{
  if (value > -0x1p63 && value < 0x1p63)
    return (gint64) (value < 0 ? value - 0.5 : value + 0.5);
  return value > 0 ? G_MAXINT64 : value < 0 ? -G_MAXINT64 : 0;
}
