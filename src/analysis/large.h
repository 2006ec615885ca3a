/* Arrays with an entry for each stack or path. Asking for huge pages spares a query thousands of
 * page faults, and its scattered accesses as many misses of the TLB. Free them with g_free().
 */
#pragma once

#include <glib.h>
#include <sys/mman.h>

#define STK_HUGE_PAGE_SIZE ((gsize) 2 << 20)

#define stk_large_new(Type, count)                                                                 \
  ((Type *) stk_advise_large (g_new (Type, count), sizeof (Type) * (count)))
#define stk_large_new0(Type, count)                                                                \
  ((Type *) stk_advise_large (g_new0 (Type, count), sizeof (Type) * (count)))

static inline gpointer
stk_advise_large (gpointer memory, gsize size)
{
  gsize skipped = -GPOINTER_TO_SIZE (memory) % STK_HUGE_PAGE_SIZE;

  if (size >= skipped + STK_HUGE_PAGE_SIZE)
    madvise ((char *) memory + skipped, (size - skipped) & -STK_HUGE_PAGE_SIZE, MADV_HUGEPAGE);
  return memory;
}
