#include "formats/io/call-cycles.h"

/* Where a caller may go on a route, from the most likely to the least. */
typedef enum
{
  FIT_OUTERMOST, /* above a callee that has no caller yet */
  FIT_NEW_ROUND, /* above a callee, unless the route goes on towards the caller itself */
  FIT_PARENT,    /* below its first caller */
  FIT_CALLEE,
  FIT_ANYWHERE,
  N_FITS
} Fit;

typedef struct
{
  GArray *routes; /* the indices of those whose path holds it */
  guint n_called; /* of those, from the start, on which it is known to have a caller */
  gint64 missing; /* of its total */
} Member;

typedef struct
{
  const StkGraph *graph;
  GArray *routes;
  GArray *stamps; /* for each route, the last function that was found on its path */
  StkIdMap numbers;
  Member *members;
} Cycle;

static Member *
get_member (const Cycle *self, StkFunctionId function)
{
  return &self->members[stk_id_map_lookup (&self->numbers, function, 0)];
}

static StkRoute *
get_route (const Cycle *self, guint index)
{
  return &g_array_index (self->routes, StkRoute, index);
}

/* Leaves at most @cost in a route, and returns that. The rest becomes a new one. */
static gint64
cut_route (Cycle *self, guint index, gint64 cost)
{
  StkRoute rest = *get_route (self, index);
  guint added = self->routes->len;

  if (rest.cost <= cost)
    return rest.cost;
  get_route (self, index)->cost = cost;
  rest.cost -= cost;
  rest.path = g_array_copy (rest.path);
  g_array_append_val (self->routes, rest);
  g_array_set_size (self->stamps, added + 1);
  for (guint i = 0; i < rest.path->len; i++)
    g_array_append_val (get_member (self, g_array_index (rest.path, StkFunctionId, i))->routes,
                        added);
  stk_import_may_continue (self->graph->import, (gsize) rest.path->len * 64);
  return cost;
}

/* Returns what is left of @inflow. */
static gint64
enter (Cycle *self, guint index, StkFunctionId entry, gint64 inflow)
{
  StkRoute *route;

  if (get_route (self, index)->entry != 0)
    return inflow;
  inflow -= cut_route (self, index, inflow);
  route = get_route (self, index);
  route->entry = entry;
  if (self->graph->arcs[route->arc].caller != entry)
    get_member (self, entry)->missing -= route->cost;
  return inflow;
}

/* An entry takes its own arcs first, as each other one adds to its total. */
static void
choose_entries (Cycle *self, const StkFunctionId *members, guint n_members)
{
  g_autofree gint64 *inflows = g_new (gint64, n_members);
  guint next = 0;

  for (guint i = 0; i < n_members; i++)
    {
      const GArray *own = self->members[i].routes;

      inflows[i] = self->graph->nodes[members[i]].inflow;
      for (guint j = 0; j < own->len && inflows[i] > 0; j++)
        inflows[i] = enter (self, g_array_index (own, guint, j), members[i], inflows[i]);
    }
  for (guint i = 0; i < n_members; i++)
    for (; next < self->routes->len && inflows[i] > 0; next++)
      inflows[i] = enter (self, next, members[i], inflows[i]);
}

static gboolean
is_ancestor (const StkGraph *graph, StkFunctionId ancestor, StkFunctionId function)
{
  return graph->nodes[ancestor].entered <= graph->nodes[function].entered
         && graph->nodes[ancestor].left >= graph->nodes[function].left;
}

/* Puts @caller on up to @limit of a route, if it fits there. Returns on how much. */
static gint64
try_route (Cycle *self, guint index, const StkArc *arc, Fit fit, gint64 limit)
{
  Member *caller = get_member (self, arc->caller);
  GArray *path = get_route (self, index)->path;
  gboolean is_counted = get_route (self, index)->entry == arc->caller;
  guint at = path->len;
  gint64 cost;

  if (g_array_index (self->stamps, StkFunctionId, index) == arc->caller
      || (is_counted ? fit != FIT_OUTERMOST : caller->missing <= 0))
    return 0;
  while (fit != FIT_ANYWHERE && g_array_index (path, StkFunctionId, at - 1) != arc->callee)
    if (at--, fit == FIT_OUTERMOST)
      return 0;
  if (fit == FIT_NEW_ROUND && at > 1
      && is_ancestor (self->graph, g_array_index (path, StkFunctionId, at - 2), arc->caller))
    return 0;
  if (fit == FIT_PARENT && at > 1)
    at--;

  cost = cut_route (self, index, is_counted ? limit : MIN (limit, caller->missing));
  caller->missing -= is_counted ? 0 : cost;
  g_array_insert_val (path, at, arc->caller);
  g_array_append_val (caller->routes, index);
  g_array_index (self->stamps, StkFunctionId, index) = arc->caller;
  return cost;
}

static void
follow_arc (Cycle *self, const StkArc *arc, Fit fit)
{
  Member *caller = get_member (self, arc->caller), *callee = get_member (self, arc->callee);
  gboolean is_entry = self->graph->nodes[arc->caller].inflow > 0;
  gboolean is_first = fit == FIT_OUTERMOST;
  gint64 limit = arc->cost;
  guint i = is_first ? callee->n_called : 0;

  for (; i < callee->routes->len && limit > 0 && (caller->missing > 0 || (is_first && is_entry));
       i++)
    {
      guint index = g_array_index (callee->routes, guint, i);
      const GArray *path = get_route (self, index)->path;

      limit -= try_route (self, index, arc, fit, limit);
      if (is_first && i == callee->n_called
          && g_array_index (path, StkFunctionId, path->len - 1) != arc->callee)
        callee->n_called++;
    }
  stk_import_may_continue (self->graph->import, i - (is_first ? MIN (i, callee->n_called) : 0));
}

static void
place_member (Cycle *self, StkFunctionId function, Fit fit)
{
  const StkGraph *graph = self->graph;
  const Member *member = get_member (self, function);
  StkFunctionId parent = graph->nodes[function].parent;
  guint n_tried = 0;

  if (member->missing <= 0 && fit != FIT_OUTERMOST)
    return;
  for (guint i = 0; i < member->routes->len; i++)
    g_array_index (self->stamps, StkFunctionId, g_array_index (member->routes, guint, i)) =
        function;

  for (guint32 i = graph->nodes[function].first_arc;
       fit != FIT_PARENT && fit != FIT_ANYWHERE && i < graph->nodes[function + 1].first_arc; i++)
    if (!stk_arc_leaves_component (graph, &graph->arcs[i]) && graph->arcs[i].callee != function
        && stk_import_may_continue (graph->import, 0))
      follow_arc (self, &graph->arcs[i], fit);
  if (fit == FIT_PARENT && graph->nodes[parent].component == graph->nodes[function].component)
    follow_arc (self, &(StkArc){ function, parent, .cost = G_MAXINT64 }, fit);
  while (fit == FIT_ANYWHERE && member->missing > 0 && n_tried < self->routes->len)
    try_route (self, n_tried++, &(StkArc){ function }, fit, G_MAXINT64);
  stk_import_may_continue (graph->import, n_tried + member->routes->len);
}

void
stk_route_through_cycle (const StkGraph *graph,
                         const StkFunctionId *members,
                         guint n_members,
                         GArray *routes)
{
  g_autoptr (GArray) stamps = g_array_new (FALSE, TRUE, sizeof (StkFunctionId));
  g_autofree Member *states = g_new (Member, n_members);
  Cycle self = { graph, routes, g_array_set_size (stamps, routes->len), .members = states };

  stk_id_map_init (&self.numbers);
  for (guint i = 0; i < n_members; i++)
    {
      *stk_id_map_slot (&self.numbers, members[i], 0) = i;
      states[i] =
          (Member){ g_array_new (FALSE, FALSE, sizeof (guint)), 0, graph->nodes[members[i]].total };
    }
  for (guint i = 0; i < routes->len; i++)
    {
      StkRoute *route = get_route (&self, i);
      StkFunctionId caller = graph->arcs[route->arc].caller;

      route->entry = 0;
      route->path = g_array_append_val (g_array_new (FALSE, FALSE, sizeof caller), caller);
      g_array_append_val (get_member (&self, caller)->routes, i);
      get_member (&self, caller)->missing -= route->cost;
    }

  choose_entries (&self, members, n_members);
  for (Fit fit = 0; fit < N_FITS; fit++)
    for (guint i = 0; i < n_members && stk_import_may_continue (graph->import, 0); i++)
      place_member (&self, members[i], fit);

  for (guint i = 0; i < n_members; i++)
    g_array_unref (states[i].routes);
  stk_id_map_clear (&self.numbers);
}
