#include "config.h"

#include <glib/gi18n.h>
#include <langinfo.h>
#include <math.h>

#include "analysis/query/units.h"
#include "base/arithmetic.h"

typedef struct
{
  double size;
  const char *symbol;
} Scale;

static const Scale time_scales[] = {
  { 1, N_ ("ns") },
  { 1e3, N_ ("µs") },
  { 1e6, N_ ("ms") },
  { 1e9, N_ ("s") },
  { 60e9, N_ ("min") },
  { 3600e9, N_ ("h") },
  { 0 },
};

static const Scale byte_scales[] = {
  { 1, N_ ("B") },        { 0x1p10, N_ ("KiB") }, { 0x1p20, N_ ("MiB") }, { 0x1p30, N_ ("GiB") },
  { 0x1p40, N_ ("TiB") }, { 0x1p50, N_ ("PiB") }, { 0x1p60, N_ ("EiB") }, { 0 },
};

/* Three significant digits, without trailing zeros. */
static char *
format_digits (double value)
{
  int n_decimals = fabs (value) < 9.995 ? 2 : fabs (value) < 99.95 ? 1 : 0;
  double rounded = round (value * pow (10, n_decimals));

  for (; n_decimals > 0 && fmod (rounded, 10) == 0; n_decimals--)
    rounded /= 10;
  return g_strdup_printf ("%.*f", n_decimals, rounded / pow (10, n_decimals) + 0.0);
}

static char *
format_scaled (double value, const Scale *scale)
{
  g_autofree char *digits = NULL;

  while (scale[1].size > 0 && fabs (value) / scale->size >= 999.5)
    scale++;
  digits = format_digits (value / scale->size);
  return g_strdup_printf ("%s %s", digits, _ (scale->symbol));
}

static char *
format_count (gint64 value)
{
  const char *separator = nl_langinfo (THOUSEP);
  GString *text = g_string_new (NULL);

  /* The C locale has no separator, and long numbers are hard to read without one. */
  if (*separator == '\0' || !g_utf8_validate (separator, -1, NULL))
    separator = g_str_equal (nl_langinfo (RADIXCHAR), ",") ? " " : ",";

  g_string_printf (text, "%" G_GINT64_FORMAT, value);
  for (gssize at = (gssize) text->len - 3; at > (value < 0); at -= 3)
    g_string_insert (text, at, separator);
  return g_string_free (text, FALSE);
}

char *
stk_format_reading (double value, StkUnit unit)
{
  g_autofree char *amount = NULL;

  g_return_val_if_fail (unit < STK_N_UNITS, NULL);

  if (!isfinite (value))
    return g_strdup ("–");

  switch (unit)
    {
    case STK_UNIT_NANOSECONDS:
      return value == 0 ? g_strdup_printf ("0 %s", _ ("s")) : format_scaled (value, time_scales);
    case STK_UNIT_BYTES:
      return format_scaled (value, byte_scales);
    case STK_UNIT_BYTES_PER_SECOND:
      amount = format_scaled (value, byte_scales);
      return g_strdup_printf (_ ("%s/s"), amount);
    case STK_UNIT_PERCENT:
      amount = format_digits (value);
      return g_strdup_printf (_ ("%s %%"), amount);
    default:
      return fabs (value) < 100 ? format_digits (value) : format_count (stk_round (value));
    }
}

char *
stk_format_value (gint64 value, StkUnit unit)
{
  g_return_val_if_fail (unit < STK_N_UNITS, NULL);

  return unit == STK_UNIT_COUNT ? format_count (value) : stk_format_reading ((double) value, unit);
}

char *
stk_format_estimate (gint64 value, StkUnit unit)
{
  double step = pow (10, MAX (floor (log10 ((double) MAX (stk_magnitude (value), 1))) - 2, 0));

  g_return_val_if_fail (unit < STK_N_UNITS, NULL);

  return stk_format_value (
      unit == STK_UNIT_COUNT ? stk_round (round ((double) value / step) * step) : value, unit);
}

char *
stk_format_change (gint64 change, StkUnit unit)
{
  g_autofree char *amount = stk_format_value (change, unit);

  return g_strconcat (change > 0 ? "+" : "", amount, NULL);
}

char *
stk_format_percent (gint64 part, gint64 whole)
{
  double percent = 100 * stk_fraction (part, whole);
  g_autofree char *digits = NULL;

  if (percent > 0 && percent < 0.1)
    digits = g_strconcat ("<0", nl_langinfo (RADIXCHAR), "1", NULL);
  else if (percent >= 99.5 && stk_magnitude (part) < stk_magnitude (whole))
    digits = g_strdup_printf ("%.1f", MIN (percent, 99.9));
  else
    digits = g_strdup_printf ("%.*f", percent != 0 && fabs (percent) < 9.95, percent + 0.0);
  return g_strdup_printf (_ ("%s %%"), digits);
}

char *
stk_format_time (gint64 time_ns, gint64 resolution_ns)
{
  int n_decimals = 9;

  for (; n_decimals > 0 && resolution_ns >= 10; resolution_ns /= 10)
    n_decimals--;
  return g_strdup_printf ("%.*f %s", n_decimals, (double) time_ns / 1e9, _ ("s"));
}

const char *
stk_unit_get_name (StkUnit unit)
{
  static const char *const names[STK_N_UNITS] = {
    [STK_UNIT_COUNT] = "count",
    [STK_UNIT_NANOSECONDS] = "nanoseconds",
    [STK_UNIT_BYTES] = "bytes",
    [STK_UNIT_PERCENT] = "percent",
    [STK_UNIT_BYTES_PER_SECOND] = "bytes-per-second",
  };

  g_return_val_if_fail (unit < STK_N_UNITS, "");

  return names[unit];
}
