/* Most programs allocate through helpers of their own, and naming `xmalloc` or `buf_new` tells
 * their authors nothing. No list of names would know them all, so a helper is known by its use: it
 * allocates in few places, for several callers, and the caller decides how large the blocks are or
 * what becomes of them. A function that loses memory whoever calls it is no helper, but the
 * culprit.
 */
#pragma once

#include "analysis/query/own-code.h"

/* As stk_own_functions_new(), but a helper gives way to its caller. */
StkFunctionId *stk_site_functions_new (const StkProfile *profile, const StkSelection *selection);
