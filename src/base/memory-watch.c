#include "base/memory-watch.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/procfs.h"

#define RESERVE_BYTES (32 << 20) /* for what is taken between two looks */

static StkMemoryUse
get_use (void)
{
  StkMemoryStat stat;

  stk_proc_read_memory (0, 0, &stat);
  return (StkMemoryUse){ .mapped_bytes = stat.mapped_bytes,
                         .own_bytes = stat.resident_bytes - stat.shared_bytes };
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
