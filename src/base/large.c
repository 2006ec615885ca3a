#include "base/large.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_SIZE ((gsize) 2 << 20)

gpointer
stk_advise_large (gpointer memory)
{
  gsize size = malloc_usable_size (memory);

  /* Advice for less than the block's whole mapping would split that, and realloc() would then have
   * to copy the block instead of moving its pages.
   */
  if (size >= HUGE_PAGE_SIZE)
    {
      gsize before = GPOINTER_TO_SIZE (memory) % getpagesize ();

      madvise ((char *) memory - before, before + size, MADV_HUGEPAGE);
    }
  return memory;
}
