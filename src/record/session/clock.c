#include "record/session/clock.h"

#include "base/procfs.h"

gint64
stk_clock_read_kernel (void)
{
  static gsize is_known;
  static gint64 offset_ns;

  if (g_once_init_enter (&is_known))
    {
      offset_ns = stk_proc_read_clock_offset_ns ();
      g_once_init_leave (&is_known, TRUE);
    }
  return stk_clock_read (CLOCK_MONOTONIC) - offset_ns;
}
