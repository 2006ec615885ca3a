/* Finds the place in a stack that its author would go and look at: not malloc(), not a template
 * of the standard library, but the innermost function of the program's own.
 */
#pragma once

#include "analysis/query/origin.h"
#include "analysis/query/selection.h"

/* How good a place a function is to point at, from the worst to the best. */
typedef enum
{
  STK_CODE_RUNTIME, /* libc, a language's standard library, a mere wrapper, a label */
  STK_CODE_KERNEL,
  STK_CODE_LIBRARY, /* of the system; also the program's own code where it has no name */
  STK_CODE_OWN,
} StkCodeKind;

#define STK_FUNCTION_DROPPED G_MAXUINT32

/* The StkCodeKind of each function. */
const guint8 *stk_code_kinds_get (const StkProfile *profile);

/* For each stack, the innermost function of the highest kind that the selection's transforms leave
 * in it, or STK_FUNCTION_DROPPED.
 */
StkFunctionId *stk_own_functions_new (const StkProfile *profile, const StkSelection *selection);

/* The same, with other @kinds than the usual. */
StkFunctionId *stk_own_functions_new_by_kinds (const StkProfile *profile,
                                               const StkSelection *selection,
                                               const guint8 *kinds);

/* For each stack, the innermost location of its function in @own_functions, or 0. */
StkLocationId *stk_own_locations_new (const StkProfile *profile,
                                      const StkFunctionId *own_functions);
/* The same for one stack. */
StkLocationId
stk_stack_find_location (const StkProfile *profile, StkStackId stack, StkFunctionId function);
/* The own code of one stack, without transforms. */
StkLocationId stk_stack_find_own_location (const StkProfile *profile, StkStackId stack);

/* "server.c:42", or an empty string. */
char *stk_location_describe (const StkProfile *profile, StkLocationId location);
