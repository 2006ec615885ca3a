#include "symbols/build-id.h"

#include <string.h>

#define PERF_BUILD_ID_DIGITS 40

char *
stk_build_id_from_bytes (const guint8 *bytes, gsize size)
{
  static const char digits[] = "0123456789abcdef";
  char *text = g_malloc0 (2 * size + 1);

  for (gsize i = 0; i < size; i++)
    {
      text[2 * i] = digits[bytes[i] >> 4];
      text[2 * i + 1] = digits[bytes[i] & 15];
    }
  return text;
}

gboolean
stk_build_id_is_valid (const char *build_id)
{
  gsize length = build_id != NULL ? strspn (build_id, "0123456789abcdefABCDEF") : 0;

  return length >= 4 && length % 2 == 0 && build_id[length] == '\0';
}

gboolean
stk_build_id_matches (const char *expected, const char *actual)
{
  gsize common;

  if (expected == NULL || actual == NULL)
    return FALSE;
  if (strlen (expected) != PERF_BUILD_ID_DIGITS)
    return g_ascii_strcasecmp (expected, actual) == 0;

  common = MIN (strlen (actual), PERF_BUILD_ID_DIGITS);
  return g_ascii_strncasecmp (expected, actual, common) == 0
         && strspn (expected + common, "0") == PERF_BUILD_ID_DIGITS - common;
}
