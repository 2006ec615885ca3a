/* The window has one selection, whose threads and functions are those of the later capture. To
 * compare, it finds what they are in the earlier one.
 */
#pragma once

#include "analysis/trees/diff.h"
#include "analysis/trees/functions.h"

/* Compares under one selection, which is that of @after. Its threads are matched by name. */
StkDiff *stk_compare (const StkProfile *before,
                      const StkProfile *after,
                      const StkSelection *selection,
                      GCancellable *cancellable,
                      GError **error);

/* What @function of @after cost in @before. NULL if it was not there. */
StkFunctionDetails *stk_compare_function (const StkProfile *before,
                                          const StkProfile *after,
                                          const StkSelection *selection,
                                          StkFunctionId function,
                                          GCancellable *cancellable);
/* The total of @before. */
gint64 stk_compare_total (const StkProfile *before,
                          const StkProfile *after,
                          const StkSelection *selection,
                          GCancellable *cancellable);

/* The function of @to that is @function of @from, or 0. */
StkFunctionId
stk_function_find_equivalent (const StkProfile *to, const StkProfile *from, StkFunctionId function);
