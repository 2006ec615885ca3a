#include "record/session/clock.h"

/* The file begins "monotonic SECONDS NANOSECONDS". */
static gint64
read_namespace_offset (void)
{
  g_autofree char *text = NULL;
  gint64 seconds;
  char *rest;

  if (!g_file_get_contents ("/proc/self/timens_offsets", &text, NULL, NULL))
    return 0;
  seconds = g_ascii_strtoll (text + strcspn (text, " "), &rest, 10);
  return seconds * STK_SECOND + g_ascii_strtoll (rest, NULL, 10);
}

gint64
stk_clock_read_kernel (void)
{
  static gsize is_known;
  static gint64 offset_ns;

  if (g_once_init_enter (&is_known))
    {
      offset_ns = read_namespace_offset ();
      g_once_init_leave (&is_known, TRUE);
    }
  return stk_clock_read (CLOCK_MONOTONIC) - offset_ns;
}
