#include "base/memory-watch.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#define RESERVE_BYTES (32 << 20) /* for what is taken between two looks */

static StkMemoryUse
get_use (void)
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

static rlim_t
get_limit (void)
{
  struct rlimit limit = { RLIM_INFINITY };

  getrlimit (RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

StkMemoryUse
stk_memory_start_watch (void)
{
  /* Each thread's own arena would reserve 64 MiB of the little that there is. */
  if (get_limit () != RLIM_INFINITY)
    mallopt (M_ARENA_MAX, 1);
  return get_use ();
}

gboolean
stk_memory_has_room (StkMemoryUse start, guint64 size)
{
  guint64 machine_bytes = (guint64) sysconf (_SC_PHYS_PAGES) * (guint64) sysconf (_SC_PAGESIZE);
  StkMemoryUse now = get_use ();
  guint64 needed = MAX (now.own_bytes - MIN (start.own_bytes, now.own_bytes), size);

  return needed == 0
         || (now.mapped_bytes + needed + RESERVE_BYTES <= get_limit ()
             && now.own_bytes + needed + RESERVE_BYTES <= machine_bytes);
}
