#pragma once

#include "analysis/trees/diff.h"

/* Compares under one selection, which is that of @after. Its threads are matched by name. */
StkDiff *stk_compare (const StkProfile *before,
                      const StkProfile *after,
                      const StkSelection *selection,
                      GCancellable *cancellable,
                      GError **error);
