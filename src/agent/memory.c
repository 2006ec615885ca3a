#include "agent/memory.h"

#include <errno.h>
#include <sys/mman.h>

static void *_Atomic spare_scratch[64];

void *
stk_agent_map (size_t size)
{
  long address = stk_syscall (SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

  return address < 0 ? NULL : (void *) address;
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
  stk_syscall (SYS_munmap, pages, size);
}

/* The kernel reads the new mask before it rejects the operation, and sandboxes allow this call. */
bool
stk_agent_is_readable (uintptr_t address)
{
  return address >= STK_ARCH_MIN_PAGE_SIZE
         && stk_syscall (SYS_rt_sigprocmask, -1, address & ~(STK_ARCH_MIN_PAGE_SIZE - 1), NULL, 8)
                == -EINVAL;
}

void *
stk_scratch_take (void)
{
  for (size_t i = 0; i < STK_N_ELEMENTS (spare_scratch); i++)
    if (atomic_load_explicit (&spare_scratch[i], memory_order_relaxed) != NULL)
      {
        void *scratch = atomic_exchange (&spare_scratch[i], NULL);

        if (scratch != NULL)
          return scratch;
      }
  return stk_agent_map (STK_SCRATCH_SIZE);
}

void
stk_scratch_give (void *scratch)
{
  for (size_t i = 0; i < STK_N_ELEMENTS (spare_scratch); i++)
    {
      void *none = NULL;

      if (atomic_load_explicit (&spare_scratch[i], memory_order_relaxed) == NULL
          && atomic_compare_exchange_strong (&spare_scratch[i], &none, scratch))
        return;
    }
  stk_agent_unmap (scratch, STK_SCRATCH_SIZE);
}
