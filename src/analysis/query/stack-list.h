/* A report that lists one stack needs its lines, which paths don't have. But when the user has
 * folded other people's code away, it must be gone from such a list too.
 */
#pragma once

#include "analysis/query/selection.h"

/* The StkLocationId of each function of @stack from the root, inlined ones included, less those
 * that stk_selection_dup_folds() of @selection takes out. @selection may be NULL.
 */
GArray *stk_stack_list_locations (const StkProfile *profile,
                                  const StkSelection *selection,
                                  StkStackId stack);
/* The StkFunctionId of each of those. */
GArray *stk_stack_list_functions (const StkProfile *profile,
                                  const StkSelection *selection,
                                  StkStackId stack);
