#include "agent/memory.h"

#include "agent/rlimits.h"
#include "agent/state.h"

#include <errno.h>
#include <sys/mman.h>

#define MAX_MAPPINGS 4096

/* An entry has no end while it is being filled in. */
static struct
{
  _Atomic uintptr_t start;
  _Atomic uintptr_t end;
} mappings[MAX_MAPPINGS] STK_TABLE;
static _Atomic bool avoids_locking;

static size_t
round_to_pages (size_t size)
{
  return (size + stk_arch_get_page_size () - 1) & -stk_arch_get_page_size ();
}

static long
map_pages (size_t size)
{
  return stk_syscall (SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* A mapping that grows keeps its flags, so only one page ever counts as locked. */
static long
map_unlocked (size_t size)
{
  long page = map_pages (stk_arch_get_page_size ());
  long address;

  if (page < 0)
    return page;
  stk_syscall (SYS_munlock, page, stk_arch_get_page_size ());
  address = stk_syscall (SYS_mremap, page, stk_arch_get_page_size (), size, MREMAP_MAYMOVE);
  if (address < 0)
    stk_syscall (SYS_munmap, page, stk_arch_get_page_size ());
  return address;
}

static void
list_mapping (uintptr_t start, uintptr_t end)
{
  for (size_t i = 0; i < MAX_MAPPINGS; i++)
    {
      uintptr_t none = 0;

      if (mappings[i].start == 0
          && atomic_compare_exchange_strong (&mappings[i].start, &none, start))
        {
          mappings[i].end = end;
          return;
        }
    }
}

void *
stk_agent_map (size_t size)
{
  long address = -ENOMEM;

  size = round_to_pages (size);
  if (stk_limits_add_private ((long) size))
    address = avoids_locking ? map_unlocked (size) : map_pages (size);
  if (address < 0)
    {
      stk_limits_add_private (-(long) size);
      return NULL;
    }

  list_mapping (address, address + size);
  return (void *) address;
}

void *
stk_agent_map_unforked (size_t size)
{
  void *pages = stk_agent_map (size);

  if (pages != NULL)
    stk_syscall (SYS_madvise, pages, size, MADV_WIPEONFORK);
  return pages;
}

void
stk_agent_wipe (void *pages, size_t size)
{
  stk_syscall (SYS_madvise, pages, size, MADV_DONTNEED);
}

void
stk_agent_unmap (void *pages, size_t size)
{
  for (size_t i = 0; i < MAX_MAPPINGS; i++)
    if (mappings[i].start == (uintptr_t) pages)
      {
        mappings[i].end = 0;
        mappings[i].start = 0;
        break;
      }
  if (stk_syscall (SYS_munmap, pages, size) == 0)
    stk_limits_add_private (-(long) round_to_pages (size));
}

static void
keep_lower (StkAgentRange *lowest, uintptr_t address, uintptr_t start, uintptr_t end)
{
  if (end > address && start < lowest->start)
    *lowest = (StkAgentRange){ start, end };
}

StkAgentRange
stk_agent_find_range (uintptr_t address)
{
  StkAgentRange lowest = { UINTPTR_MAX, UINTPTR_MAX };
  uintptr_t region = (uintptr_t) stk_agent.region;

  keep_lower (&lowest, address, (uintptr_t) __ehdr_start, round_to_pages ((uintptr_t) _end));
  keep_lower (&lowest, address, region, region + round_to_pages (stk_agent.region_size));
  for (size_t i = 0; i < MAX_MAPPINGS; i++)
    keep_lower (&lowest, address, mappings[i].start, mappings[i].end);
  return lowest;
}

StkAgentRange
stk_agent_get_range_table (void)
{
  return (StkAgentRange){ (uintptr_t) mappings, (uintptr_t) (mappings + MAX_MAPPINGS) };
}

void
stk_agent_avoid_locking (void)
{
  avoids_locking = true;
}

/* The kernel reads the new mask before it rejects the operation, and sandboxes allow this call. */
bool
stk_agent_is_readable (uintptr_t address)
{
  return address >= STK_ARCH_MIN_PAGE_SIZE
         && stk_syscall (SYS_rt_sigprocmask, -1, address & ~(STK_ARCH_MIN_PAGE_SIZE - 1), NULL, 8)
                == -EINVAL;
}
