/* The selection's call tree, with what the search finds in it. */
#pragma once

#include "analysis/trees/flame.h"
#include "app/model/query.h"

typedef struct
{
  StkCallTree *tree;
  StkFlameSearch *search; /* NULL without one */
} StkSearchedTree;

extern const StkQuestion stk_searched_tree_question;

gpointer stk_searched_tree_new (const StkAnswer *asked, GCancellable *cancellable, GError **error);
void stk_searched_tree_free (gpointer data);

gboolean stk_searched_tree_is_found (const StkSearchedTree *self, StkNodeId node);

/* The root, if the tree doesn't hold @function. */
StkNodeId stk_find_heaviest_call (const StkCallTree *tree, StkFunctionId function);
/* Follows the heaviest callee until a function's own cost outweighs it. It starts at @node, or at
 * the root if that is STK_NODE_NONE.
 */
StkNodeId stk_find_hottest_end (const StkCallTree *tree, StkNodeId node);

/* The guint32 indexes of the lines of output in the range that hold the search, in any case. */
GArray *stk_search_output (const StkAnswer *asked);
