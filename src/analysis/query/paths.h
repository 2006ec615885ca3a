/* Stacks differ by line and address, but trees and transforms speak of functions. This is a
 * profile's stacks as a tree of functions: inlines expanded, transforms applied, equal paths
 * merged. It holds no values, so it serves every metric, range and thread.
 *
 * Path 0 is the root, which has no function and to which no stack maps: the empty stack maps to a
 * path whose function is called "[unknown]". Parents come before their children.
 */
#pragma once

#include "analysis/query/selection.h"

typedef guint32 StkPathId;

#define STK_PATH_DROPPED G_MAXUINT32

typedef struct
{
  guint32 n_paths;
  StkPathId *parents;
  StkFunctionId *functions;
  guint8 *inlined;        /* wherever its parent calls it */
  StkPathId *first_child; /* the children of p are [first_child[p], first_child[p + 1]) */
  StkPathId *of_stack;    /* for each of the profile's stacks; may be STK_PATH_DROPPED */
} StkPaths;

/* Only the selection's transforms matter; NULL means none. Recent results are remembered. */
StkPaths *stk_paths_get (const StkProfile *profile, const StkSelection *selection);
StkPaths *stk_paths_ref (StkPaths *self);
void stk_paths_unref (StkPaths *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkPaths, stk_paths_unref)

/* Visits paths depth first, each once on the way in and once on the way out. Start it at zero. */
typedef struct
{
  StkPathId path;
  gboolean leaving;
} StkPathWalk;

/* Moves on, into the children if @descend. The root is not visited. */
static inline gboolean
stk_paths_walk (const StkPaths *self, StkPathWalk *walk, gboolean descend)
{
  StkPathId path = walk->path;

  if (!walk->leaving)
    {
      walk->leaving = !descend || self->first_child[path] == self->first_child[path + 1];
      if (!walk->leaving)
        walk->path = self->first_child[path];
    }
  else if (path + 1 < self->first_child[self->parents[path] + 1])
    *walk = (StkPathWalk){ path + 1, FALSE };
  else
    walk->path = self->parents[path];
  return walk->path != 0;
}
