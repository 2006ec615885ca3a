#include "formats/memory-watch.h"

#include <sys/resource.h>
#include <unistd.h>

#define RESERVE_BYTES (32 << 20) /* for what is taken between two looks */

StkMemoryUse
stk_memory_get_use (void)
{
  guint64 page_size = sysconf (_SC_PAGESIZE);
  g_autofree char *pages = NULL;
  StkMemoryUse use = { 0 };
  char *next;

  if (g_file_get_contents ("/proc/self/statm", &pages, NULL, NULL))
    {
      use.mapped_bytes = g_ascii_strtoull (pages, &next, 10) * page_size;
      use.own_bytes = g_ascii_strtoull (next, &next, 10) * page_size;
      use.own_bytes -= g_ascii_strtoull (next, NULL, 10) * page_size;
    }
  return use;
}

gboolean
stk_memory_has_room (StkMemoryUse start, guint64 size)
{
  guint64 machine_bytes = (guint64) sysconf (_SC_PHYS_PAGES) * (guint64) sysconf (_SC_PAGESIZE);
  StkMemoryUse now = stk_memory_get_use ();
  guint64 needed = MAX (now.own_bytes - MIN (start.own_bytes, now.own_bytes), size);
  struct rlimit limit = { RLIM_INFINITY };

  getrlimit (RLIMIT_AS, &limit);
  return needed == 0
         || (now.mapped_bytes + needed + RESERVE_BYTES <= limit.rlim_cur
             && now.own_bytes + needed + RESERVE_BYTES <= machine_bytes);
}
