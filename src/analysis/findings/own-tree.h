/* A call tree is mostly other people's code, and the function to blame is one of the user's. So
 * findings choose from this smaller tree. Each stack keeps only its functions of the best kind
 * (own-code.h), recursion is folded, and a lambda counts as the function that it is written in.
 *
 * It holds every stack of the profile, also those that cost nothing: any of them may show that a
 * function has another caller.
 */
#pragma once

#include "analysis/query/own-code.h"

typedef guint32 StkOwnNodeId; /* 0 is the root, and stands for no function */

/* Nor does this, below which stand the stacks whose outer frames are missing. */
#define STK_OWN_NODE_CUT 1

typedef struct
{
  StkFunctionId function;
  StkOwnNodeId parent; /* below this node's own id */
  StkOwnNodeId first_child;
  StkOwnNodeId next_sibling;
  StkOwnNodeId next_namesake; /* another node of the same function */
  gboolean is_nested;         /* the function is among its callers too */
} StkOwnNode;

typedef struct
{
  const StkProfile *profile;
  GArray *nodes;             /* StkOwnNode */
  StkOwnNodeId *of_stack;    /* 0 for one that is dropped, or is the profiler's or runtime's own */
  StkOwnNodeId *of_function; /* the first of its nodes */
  guint8 *kinds;             /* StkCodeKind, by function */
} StkOwnTree;

/* Only the selection's transforms matter. It must not outlive @profile. */
StkOwnTree *stk_own_tree_new (const StkProfile *profile, const StkSelection *selection);
void stk_own_tree_free (StkOwnTree *self);

static inline const StkOwnNode *
stk_own_tree_get (const StkOwnTree *self, StkOwnNodeId node)
{
  return &g_array_index (self->nodes, StkOwnNode, node);
}

/* Whether it is where a program starts: `main`, or the top level of a script. */
gboolean stk_function_is_entry (const StkProfile *profile, StkFunctionId function);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkOwnTree, stk_own_tree_free)
