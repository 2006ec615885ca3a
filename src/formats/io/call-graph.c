#include "config.h"

#include "formats/io/call-graph.h"

#include <glib/gi18n.h>

#include "formats/io/call-cycles.h"

/* Shares below this part of the whole are not split further, or a tree could grow exponentially. */
#define N_SHARES 4096
#define CALLS 0 /* in place of a column */

/* A part of a function's cost, and the stack from which it was called. */
typedef struct
{
  gint64 cost;
  StkStackId caller;
} Share;

struct _StkCallGraph
{
  StkGraph graph;
  StkBuilder *builder;
  StkIdMap arcs;    /* by place and callee */
  GPtrArray *costs; /* for each column, an array by the arcs' numbers */
  GArray *totals;   /* those that were given, by function */
  gboolean has_calls;

  /* While finishing. */
  guint32 n_nodes;
  guint32 n_arcs;
  guint32 *numbers;     /* of the graph's arcs */
  StkFunctionId *order; /* callees first, and each component together */
  GArray **shares;      /* by function */
  Share *largest;       /* by function */
  StkColumnId column;
  gint64 least_share;
};

StkCallGraph *
stk_call_graph_new (StkImport *import)
{
  StkCallGraph *self = g_new0 (StkCallGraph, 1);

  self->graph.import = import;
  self->builder = import->builder;
  stk_id_map_init (&self->arcs);
  self->costs = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  self->totals = g_array_new (FALSE, TRUE, sizeof (gint64));
  return self;
}

void
stk_call_graph_free (StkCallGraph *self)
{
  stk_id_map_clear (&self->arcs);
  g_ptr_array_unref (self->costs);
  g_array_unref (self->totals);
  g_free (self->graph.nodes);
  g_free (self->graph.arcs);
  g_free (self->numbers);
  g_free (self->order);
  g_free (self->shares);
  g_free (self->largest);
  g_free (self);
}

guint32
stk_call_graph_intern_arc (StkCallGraph *self, StkLocationId place, StkFunctionId callee)
{
  self->has_calls |= callee != 0;
  return stk_id_map_intern (&self->arcs, place, callee);
}

void
stk_call_graph_add_cost (StkCallGraph *self, guint32 arc, StkColumnId column, gint64 cost)
{
  while (column >= self->costs->len)
    g_ptr_array_add (self->costs, g_array_new (FALSE, TRUE, sizeof (gint64)));
  stk_accumulate (stk_array_slot (self->costs->pdata[column], arc), cost);
}

void
stk_call_graph_add_calls (StkCallGraph *self, guint32 arc, gint64 n_calls)
{
  if (n_calls != 0)
    stk_call_graph_add_cost (self, arc, CALLS, n_calls);
}

void
stk_call_graph_set_total (StkCallGraph *self, StkFunctionId function, gint64 total)
{
  stk_accumulate (stk_array_slot (self->totals, function), total);
}

static gint64
get_cost (const StkCallGraph *self, guint32 number, StkColumnId column)
{
  const GArray *costs = column < self->costs->len ? self->costs->pdata[column] : NULL;

  return costs != NULL && number < costs->len ? g_array_index (costs, gint64, number) : 0;
}

static StkFunctionId
get_caller (const StkCallGraph *self, guint32 number)
{
  return stk_id_map_get_entry (&self->arcs, number)->value;
}

static int
compare_arcs (gconstpointer first, gconstpointer second, gpointer self)
{
  guint32 a = *(const guint32 *) first, b = *(const guint32 *) second;

  return get_caller (self, a) != get_caller (self, b)
             ? STK_COMPARE (get_caller (self, a), get_caller (self, b))
             : STK_COMPARE (get_cost (self, b, 1), get_cost (self, a, 1));
}

static void
list_arcs (StkCallGraph *self)
{
  StkGraph *graph = &self->graph;

  self->n_nodes = stk_builder_peek (self->builder)->n_functions;
  self->n_arcs = stk_id_map_get_size (&self->arcs);
  self->numbers = g_new (guint32, self->n_arcs);
  graph->nodes = g_new0 (StkGraphNode, self->n_nodes + 1);
  graph->arcs = g_new (StkArc, self->n_arcs + 1);
  for (guint32 i = 0; i < self->n_arcs; i++)
    {
      StkIdEntry *entry = stk_id_map_get_entry (&self->arcs, i + 1);

      entry->value = stk_builder_peek (self->builder)->locations[entry->first].function;
      graph->nodes[entry->value + 1].first_arc++;
      self->numbers[i] = i + 1;
    }
  for (guint32 i = 0; i < self->n_nodes; i++)
    graph->nodes[i + 1].first_arc += graph->nodes[i].first_arc;

  g_qsort_with_data (self->numbers, (int) self->n_arcs, sizeof (guint32), compare_arcs, self);
  for (guint32 i = 0; i < self->n_arcs; i++)
    {
      const StkIdEntry *entry = stk_id_map_get_entry (&self->arcs, self->numbers[i]);

      graph->arcs[i] = (StkArc){
        entry->value, entry->second,
        entry->first != 0 ? stk_builder_intern_location_frame (self->builder, entry->first) : 0
      };
    }
}

typedef struct
{
  StkFunctionId function;
  guint32 next_arc;
  guint32 lowest; /* the earliest function that it reaches and that has no component yet */
} Visit;

typedef struct
{
  GArray *visits;
  GArray *finished; /* functions that have no component yet */
  guint32 clock;
  guint32 n_ordered;
} Search;

/* Tarjan's algorithm, without recursion. */
static void
search_from (StkCallGraph *self, Search *search, StkFunctionId function)
{
  StkGraphNode *nodes = self->graph.nodes;

  while (function != 0 || search->visits->len > 0)
    {
      Visit *visit;
      StkGraphNode *node;

      if (function != 0)
        {
          nodes[function].entered = ++search->clock;
          g_array_append_vals (search->visits,
                               &(Visit){ function, nodes[function].first_arc, search->clock }, 1);
          function = 0;
        }
      visit = &g_array_index (search->visits, Visit, search->visits->len - 1);
      node = &nodes[visit->function];
      if (visit->next_arc < node[1].first_arc)
        {
          StkFunctionId callee = self->graph.arcs[visit->next_arc++].callee;

          if (nodes[callee].entered == 0)
            nodes[function = callee].parent = visit->function;
          else if (nodes[callee].component == 0)
            visit->lowest = MIN (visit->lowest, nodes[callee].entered);
          continue;
        }

      node->left = ++search->clock;
      g_array_append_val (search->finished, visit->function);
      if (visit->lowest == node->entered)
        {
          const StkFunctionId *finished = (const StkFunctionId *) search->finished->data;
          guint first = search->finished->len;

          while (first > 0 && nodes[finished[first - 1]].entered >= node->entered)
            first--;
          for (guint i = first; i < search->finished->len; i++)
            nodes[self->order[search->n_ordered++] = finished[i]].component = visit->function;
          g_array_set_size (search->finished, first);
        }
      else
        visit[-1].lowest = MIN (visit[-1].lowest, visit->lowest);
      g_array_set_size (search->visits, search->visits->len - 1);
    }
}

static int
compare_root_costs (gconstpointer a, gconstpointer b, gpointer costs)
{
  return STK_COMPARE (((gint64 *) costs)[*(const StkFunctionId *) b],
                      ((gint64 *) costs)[*(const StkFunctionId *) a]);
}

/* It starts where the program did: at the functions whose callers explain least of their cost. */
static void
find_components (StkCallGraph *self)
{
  g_autoptr (GArray) visits = g_array_new (FALSE, FALSE, sizeof (Visit));
  g_autoptr (GArray) finished = g_array_new (FALSE, FALSE, sizeof (StkFunctionId));
  g_autofree gint64 *unexplained = g_new0 (gint64, self->n_nodes);
  g_autofree StkFunctionId *roots = g_new (StkFunctionId, self->n_nodes);
  Search search = { visits, finished };

  for (guint32 i = 0; i < self->n_arcs; i++)
    {
      gint64 cost = MAX (get_cost (self, self->numbers[i], 1), 0);

      stk_accumulate (&unexplained[self->graph.arcs[i].caller], cost);
      stk_accumulate (&unexplained[self->graph.arcs[i].callee], -cost);
    }
  for (StkFunctionId id = 0; id < self->n_nodes; id++)
    roots[id] = id;
  g_qsort_with_data (roots, (int) self->n_nodes, sizeof *roots, compare_root_costs, unexplained);

  self->order = g_new (StkFunctionId, self->n_nodes);
  for (guint32 i = 0; i < self->n_nodes; i++)
    if (self->graph.nodes[roots[i]].entered == 0)
      search_from (self, &search, roots[i]);
}

typedef struct
{
  gint64 called;  /* what its callers say that it cost */
  gint64 spent;   /* what it says itself */
  gint64 granted; /* of the first, so far */
} Balance;

/* A caller may claim more than its callee spent, as when recording stopped within the call. Its
 * arc then shrinks, so that own costs stay exact. Returns the whole cost, or -1 on overflow.
 */
static gint64
balance_arcs (StkCallGraph *self)
{
  g_autofree Balance *balances = g_new0 (Balance, self->n_nodes);
  StkGraph *graph = &self->graph;
  gint64 sum = 0, whole = 0;

  for (guint32 i = 0; i < self->n_arcs; i++)
    {
      StkArc *arc = &graph->arcs[i];

      arc->cost = arc->caller != 0 ? MAX (get_cost (self, self->numbers[i], self->column), 0) : 0;
      if (__builtin_add_overflow (sum, arc->cost, &sum))
        return -1;
      whole += arc->callee == 0 ? arc->cost : 0;
      if (arc->callee != 0 && stk_arc_leaves_component (graph, arc))
        balances[graph->nodes[arc->callee].component].called += arc->cost;
    }

  for (guint32 i = 0; i + 1 < self->n_nodes; i++)
    {
      StkGraphNode *node = &graph->nodes[self->order[i]];

      node->total = 0;
      for (StkArc *arc = graph->arcs + node->first_arc; arc < graph->arcs + node[1].first_arc;
           arc++)
        {
          Balance *callee = &balances[graph->nodes[arc->callee].component];
          gint64 start = callee->granted;

          if (stk_arc_leaves_component (graph, arc) && callee->called > callee->spent)
            {
              callee->granted += arc->cost;
              arc->cost = stk_share_before (callee->spent, 0, callee->called, callee->granted)
                          - stk_share_before (callee->spent, 0, callee->called, start);
            }
          balances[node->component].spent += stk_arc_leaves_component (graph, arc) ? arc->cost : 0;
          node->total += arc->callee != arc->caller ? arc->cost : 0;
        }
      if (self->order[i] < self->totals->len)
        node->total = MAX (g_array_index (self->totals, gint64, self->order[i]), 0);
    }
  return whole;
}

static void
add_share (StkCallGraph *self, StkFunctionId function, Share share)
{
  if (self->shares[function] == NULL)
    self->shares[function] = g_array_new (FALSE, FALSE, sizeof (Share));
  g_array_append_val (self->shares[function], share);
  self->graph.nodes[function].inflow += share.cost;
}

static StkStackId
push_function (StkCallGraph *self, StkFunctionId function, StkFrameId frame, Share share)
{
  if (self->column == 1 && share.cost > self->largest[function].cost)
    self->largest[function] = share;
  return stk_builder_intern_stack (
      self->builder, share.caller,
      frame != 0 ? frame : stk_builder_intern_function_frame (self->builder, function));
}

/* Sends @cost of @share along @route. */
static gboolean
send_cost (StkCallGraph *self, Share *share, StkRoute *route, gint64 cost)
{
  const StkArc *arc = &self->graph.arcs[route->arc];
  guint length = route->path != NULL ? route->path->len : 0;
  Share part = { cost, share->caller };

  share->cost -= cost;
  route->cost -= cost;
  if (length > 0 && g_array_index (route->path, StkFunctionId, length - 1) != route->entry)
    part.caller = push_function (self, route->entry, 0, part);
  for (guint i = length; i-- > 1;)
    part.caller = push_function (self, g_array_index (route->path, StkFunctionId, i), 0, part);
  part.caller = push_function (self, arc->caller, arc->frame, part);

  if (arc->callee != 0)
    add_share (self, arc->callee, part);
  else
    stk_builder_add_value (self->builder, &(StkValue){ 0, cost, self->column, part.caller });
  return stk_import_may_continue (self->graph.import, (gsize) length * 64);
}

static int
compare_shares (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Share *) b)->cost, ((const Share *) a)->cost);
}

static int
compare_routes (gconstpointer first, gconstpointer second)
{
  const StkRoute *a = first, *b = second;

  return a->entry != b->entry ? STK_COMPARE (a->entry, b->entry) : STK_COMPARE (b->cost, a->cost);
}

/* Large shares are divided among the routes in proportion. What is left fills one route after
 * another, which keeps every sum exact and adds few stacks.
 */
static void
divide_shares (StkCallGraph *self, StkRoute *routes, guint n_routes)
{
  GArray *array = self->shares[routes->entry];
  gint64 whole = self->graph.nodes[routes->entry].inflow;
  g_autofree gint64 *costs = g_new (gint64, n_routes);
  Share *shares = (Share *) array->data;
  gboolean may_continue = TRUE;

  g_array_sort (array, compare_shares);
  for (guint j = 0; j < n_routes; j++)
    costs[j] = routes[j].cost;
  for (guint i = 0; i < array->len && array->len > 1 && n_routes > 1; i++)
    {
      gint64 share = shares[i].cost, cost;

      for (guint j = 0;
           j < n_routes && may_continue
           && (cost = stk_share_before (costs[j], 0, whole, share)) > self->least_share;
           j++)
        may_continue = send_cost (self, &shares[i], &routes[j], cost);
    }

  /* The smallest shares come last, and so end here, as the function's own cost. */
  for (guint pass = 0, i = 0; pass < 2; pass++)
    for (guint j = 0; i < array->len && j < n_routes && may_continue;)
      {
        gboolean is_due =
            routes[j].cost > 0 && (self->graph.arcs[routes[j].arc].callee == 0) == pass;

        if (is_due && shares[i].cost > 0)
          may_continue =
              send_cost (self, &shares[i], &routes[j], MIN (shares[i].cost, routes[j].cost));
        i += shares[i].cost <= 0;
        j += !is_due;
      }
}

static void
clear_route (gpointer route)
{
  g_clear_pointer (&((StkRoute *) route)->path, g_array_unref);
}

/* Callers have had their turn, so the component's shares are complete. What they don't explain
 * starts a stack, at the member that the search came to first.
 */
static void
pass_on_component (StkCallGraph *self, const StkFunctionId *members, guint n_members)
{
  g_autoptr (GArray) routes = g_array_new (FALSE, FALSE, sizeof (StkRoute));
  StkGraph *graph = &self->graph;
  gint64 unexplained = 0;

  g_array_set_clear_func (routes, clear_route);
  for (guint i = 0; i < n_members; i++)
    {
      const StkGraphNode *node = &graph->nodes[members[i]];

      unexplained -= node->inflow;
      for (guint32 arc = node->first_arc; arc < node[1].first_arc; arc++)
        if (graph->arcs[arc].cost > 0 && stk_arc_leaves_component (graph, &graph->arcs[arc]))
          {
            g_array_append_vals (routes, &(StkRoute){ graph->arcs[arc].cost, arc, members[i] }, 1);
            unexplained += graph->arcs[arc].cost;
          }
    }
  for (guint i = n_members; i-- > 0 && unexplained > 0;)
    {
      const StkGraphNode *node = &graph->nodes[members[i]];
      gint64 cost = i > 0 ? MIN (unexplained, node->total - node->inflow) : unexplained;

      if (cost > 0)
        add_share (self, members[i], (Share){ cost });
      unexplained -= MAX (cost, 0);
    }
  if (n_members > 1)
    stk_route_through_cycle (graph, members, n_members, routes);

  g_array_sort (routes, compare_routes);
  for (guint first = 0, end = 0; first < routes->len; first = end)
    {
      StkRoute *all = (StkRoute *) routes->data;

      while (end < routes->len && all[end].entry == all[first].entry)
        end++;
      if (self->shares[all[first].entry] != NULL && stk_import_may_continue (graph->import, 0))
        divide_shares (self, all + first, end - first);
    }
  for (guint i = 0; i < n_members; i++)
    {
      g_clear_pointer (&self->shares[members[i]], g_array_unref);
      graph->nodes[members[i]].inflow = 0;
    }
}

/* Counts of calls and negative costs don't flow. They go to their function's likeliest stack. */
static void
add_leftovers (StkCallGraph *self, StkColumnId source, StkColumnId column)
{
  for (guint32 i = 0; i < self->n_arcs; i++)
    {
      const StkArc *arc = &self->graph.arcs[i];
      StkValue row = { 0, get_cost (self, self->numbers[i], source), column };

      if (source == CALLS ? row.value == 0 : row.value >= 0 || arc->callee != 0)
        continue;
      if (arc->caller != 0)
        row.stack =
            stk_builder_intern_stack (self->builder, self->largest[arc->caller].caller, arc->frame);
      if (arc->callee != 0)
        row.stack = push_function (self, arc->callee, 0, (Share){ 0, row.stack });
      stk_builder_add_value (self->builder, &row);
    }
}

gboolean
stk_call_graph_finish (StkCallGraph *self, GError **error)
{
  const StkGraphNode *nodes;

  g_return_val_if_fail (self->order == NULL, FALSE);

  list_arcs (self);
  find_components (self);
  nodes = self->graph.nodes;
  self->shares = g_new0 (GArray *, self->n_nodes);
  self->largest = g_new0 (Share, self->n_nodes);
  for (self->column = 1; self->column < self->costs->len; self->column++)
    {
      gint64 whole = balance_arcs (self);

      if (whole < 0)
        return stk_fail_damaged (error, _ ("its costs are too large to add up"));
      self->least_share = whole / N_SHARES;
      for (guint32 end = self->n_nodes - 1, first = end; end > 0; end = first)
        {
          while (first > 0
                 && nodes[self->order[first - 1]].component
                        == nodes[self->order[end - 1]].component)
            first--;
          pass_on_component (self, self->order + first, end - first);
        }
      add_leftovers (self, self->column, self->column);
    }

  if (self->costs->len > 0 && ((GArray *) self->costs->pdata[CALLS])->len > 0)
    add_leftovers (self, CALLS,
                   stk_builder_intern_column (self->builder, "calls", STK_UNIT_COUNT, FALSE));
  if (self->has_calls)
    stk_builder_add_notice (
        self->builder, "estimated-stacks",
        _ ("The file holds pairs of caller and callee, not stacks. Each function's "
           "self and total are exact; trees and stacks are an estimate."),
        _ ("For real stacks, record with “stoker record”."));
  return TRUE;
}
