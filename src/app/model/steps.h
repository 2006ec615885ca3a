/* A selection as the steps by which it narrows a profile, for breadcrumbs. */
#pragma once

#include "analysis/query/selection.h"

GStrv stk_steps_describe (const StkProfile *profile, const StkSelection *selection);
/* Undoes the steps from @first up to, but not including, @end. */
void stk_steps_undo (StkSelection *selection, guint first, guint end);
