/* Plain, inverted and compared trees are all built from values on paths, in these steps. */
#pragma once

#include "analysis/query/paths.h"
#include "analysis/trees/call-tree.h"
#include "base/arithmetic.h"

/* What a tree is made from. */
typedef struct
{
  const StkProfile *profile;
  const StkMetric *metric;
  const StkPaths *paths;
  const gint64 *values;    /* the self value of each path */
  const gint64 *baselines; /* the same before, in a comparison; else NULL */
  gboolean invert;
} StkTreeInput;

StkCallTree *
stk_call_tree_build (const StkTreeInput *input, GCancellable *cancellable, GError **error);

/* Fills in the nodes of @tree, and stops short once cancelled. */
void stk_call_tree_fill_inverted (StkCallTree *tree,
                                  const StkTreeInput *input,
                                  GCancellable *cancellable);
