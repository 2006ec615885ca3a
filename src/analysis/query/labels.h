/* Two functions may share a name, as two static `step`s do, and a view that showed both as "step"
 * would mislead. A label adds the least that tells them apart: "step (a.c)", "run (app.js:12)". It
 * also says when a linker has folded other functions into this one's code.
 */
#pragma once

#include "profile/profile.h"

/* Returns NULL if the function's name will do. */
const char *stk_function_get_label (const StkProfile *profile, StkFunctionId function);

/* The last @n_parts parts of @path, or all of it. */
const char *stk_path_get_tail (const char *path, guint n_parts);
