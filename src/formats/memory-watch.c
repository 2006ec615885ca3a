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
      use.resident_bytes = g_ascii_strtoull (next, NULL, 10) * page_size;
    }
  return use;
}

static gboolean
can_double (guint64 start, guint64 now, guint64 limit)
{
  return now <= start || now + (now - start) + RESERVE_BYTES <= limit;
}

gboolean
stk_memory_has_room (StkMemoryUse start)
{
  guint64 machine_bytes = (guint64) sysconf (_SC_PHYS_PAGES) * (guint64) sysconf (_SC_PAGESIZE);
  StkMemoryUse now = stk_memory_get_use ();
  struct rlimit limit = { RLIM_INFINITY };

  getrlimit (RLIMIT_AS, &limit);
  return can_double (start.mapped_bytes, now.mapped_bytes, limit.rlim_cur)
         && can_double (start.resident_bytes, now.resident_bytes, machine_bytes);
}
