/* A tree may have millions of nodes, and is made anew whenever the selection changes. This is the
 * call tree of a selection, which is also the flame graph's data.
 *
 * It is one array. Node 0 is the root and stands for everything, parents come before their
 * children, and a node's children are adjacent, heaviest first. Nodes without a value are left out.
 * The tree is immutable and may be shared between threads.
 */
#pragma once

#include "analysis/metrics/metric.h"

typedef guint32 StkNodeId;

#define STK_NODE_ROOT 0
#define STK_NODE_NONE G_MAXUINT32

typedef enum
{
  STK_NODE_INLINED = 1 << 0,
  /* The callers of this light node of a huge inverted tree are left out, and it holds their value
   * as its own. Focusing brings them back.
   */
  STK_NODE_PRUNED = 1 << 1,
} StkNodeFlags;

typedef struct
{
  gint64 self; /* of the stacks that end here: in an inverted tree, at their outermost caller */
  gint64 total;
  gint64 weight; /* the width in a flame graph: the total, unless values are negative */
  StkNodeId parent;
  StkNodeId first_child;
  guint32 n_children;
  guint32 depth;          /* 0 for the root */
  StkFunctionId function; /* names.h gives its name */
  guint32 flags;          /* StkNodeFlags */
} StkNode;

typedef struct
{
  StkProfile *profile;
  const StkMetric *metric;
  StkNode *nodes;
  guint32 n_nodes; /* 1 if the selection is empty */
  guint32 max_depth;
  gboolean inverted;
  gint64 *baseline; /* only in the tree of a comparison: each node's total before */
} StkCallTree;

StkCallTree *stk_call_tree_new (const StkProfile *profile,
                                const StkSelection *selection,
                                GCancellable *cancellable,
                                GError **error);
StkCallTree *stk_call_tree_ref (StkCallTree *self);
void stk_call_tree_unref (StkCallTree *self);

/* The function's name, or "all" for the root. */
const char *stk_call_tree_get_name (const StkCallTree *self, StkNodeId node);
/* The next node in depth-first order, or STK_NODE_NONE. Unless @descend, children are skipped. */
StkNodeId stk_call_tree_next (const StkCallTree *self, StkNodeId node, gboolean descend);
/* The node of @self with the same names on its path as @node of @other, or failing that its
 * nearest ancestor that there is. This carries a zoom over to a new query.
 */
StkNodeId stk_call_tree_find_same (const StkCallTree *self,
                                   const StkCallTree *other,
                                   StkNodeId node,
                                   gboolean *exact);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkCallTree, stk_call_tree_unref)
