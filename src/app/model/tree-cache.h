/* Remembers the latest call tree, which the flame graph, the tree and the search all need. */
#pragma once

#include "analysis/trees/call-tree.h"

typedef struct _StkTreeCache StkTreeCache;

StkTreeCache *stk_tree_cache_new (void);
StkTreeCache *stk_tree_cache_ref (StkTreeCache *self);
void stk_tree_cache_unref (StkTreeCache *self);

/* For worker threads. With a @baseline it is the tree of the comparison. */
StkCallTree *stk_tree_cache_get (StkTreeCache *self,
                                 const StkProfile *profile,
                                 const StkProfile *baseline,
                                 const StkSelection *selection,
                                 GCancellable *cancellable,
                                 GError **error);
