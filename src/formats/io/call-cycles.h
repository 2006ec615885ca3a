/* Cost can't simply flow down a call graph where functions call each other in a cycle: the arcs
 * within it count the same time once for each round. What enters and leaves a cycle is exact,
 * though. So the cost that leaves is cut into routes, and each member is put on just so many routes
 * that they add up to its total, above one of its callees wherever that is possible.
 */
#pragma once

#include "formats/io/import.h"

typedef struct
{
  StkFunctionId caller;
  StkFunctionId callee; /* 0 for the caller's own cost */
  StkFrameId frame;     /* of the caller */
  gint64 cost;          /* in the metric at hand; never negative */
} StkArc;

typedef struct
{
  guint32 first_arc;    /* its arcs end where the next function's start; the costliest is first */
  guint32 component;    /* the same for functions that reach each other */
  guint32 entered;      /* when a depth-first search came to it, */
  guint32 left;         /* and when that was done with it */
  StkFunctionId parent; /* from which that came */
  gint64 inflow;        /* from outside its component */
  gint64 total;
} StkGraphNode;

typedef struct
{
  StkImport *import;
  StkGraphNode *nodes; /* by function, and one more */
  StkArc *arcs;
} StkGraph;

/* A share of an arc that leaves a component, and the way to it. */
typedef struct
{
  gint64 cost;
  guint32 arc;
  StkFunctionId entry;
  GArray *path; /* functions, from the arc's caller outwards; NULL if there is only that */
} StkRoute;

static inline gboolean
stk_arc_leaves_component (const StkGraph *graph, const StkArc *arc)
{
  return graph->nodes[arc->callee].component != graph->nodes[arc->caller].component;
}

/* @routes has one for each arc that leaves the component, and they add up to the inflow of its
 * @members, which are listed callees first. This splits them, and fills in their entries and paths.
 */
void stk_route_through_cycle (const StkGraph *graph,
                              const StkFunctionId *members,
                              guint n_members,
                              GArray *routes);
