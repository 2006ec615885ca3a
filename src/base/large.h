/* Arrays with an entry for each stack, path or event. Asking for huge pages spares thousands of
 * page faults, and scattered accesses as many misses of the TLB. Free them with g_free().
 */
#pragma once

#include <glib.h>

#define stk_large_new(Type, count) ((Type *) stk_advise_large (g_new (Type, count)))
#define stk_large_new0(Type, count) ((Type *) stk_advise_large (g_new0 (Type, count)))
#define stk_large_renew(Type, memory, count)                                                       \
  ((Type *) stk_advise_large (g_renew (Type, memory, count)))

/* Returns @memory, which is from g_malloc() or NULL. */
gpointer stk_advise_large (gpointer memory);
