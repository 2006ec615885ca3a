/* The tables of functions, lines, tree nodes, changes and a stack's frames. */

#include "config.h"

#include <glib/gi18n.h>

#include "analysis/query/origin.h"
#include "analysis/query/units.h"
#include "tables/tables.h"

#define COST_COLUMNS(Type)                                                                         \
  { "self", N_ ("Self"), STK_CELL_SHARE, offsetof (Type, self), .flags = STK_COLUMN_OF_METRIC },   \
  {                                                                                                \
    "total", N_ ("Total"), STK_CELL_SHARE, offsetof (Type, total), .flags = STK_COLUMN_OF_METRIC   \
  }

static void
fill_source_file (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  cell->text = stk_function_get_file (rows->profile, *(const StkFunctionId *) id);
}

static void
fill_first_line (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  cell->value = rows->profile->functions[*(const StkFunctionId *) id].line;
}

static void
fill_language (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  cell->text = stk_language_get_name (
      stk_function_get_language (rows->profile, *(const StkFunctionId *) id));
}

static void
fill_origin (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  cell->text =
      stk_origin_get_name (stk_function_get_origin (rows->profile, *(const StkFunctionId *) id));
}

static void
fill_shared (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  cell->value = rows->profile->functions[*(const StkFunctionId *) id].flags & STK_FUNCTION_SHARED;
  cell->absent = cell->value == 0;
}

/* The rest of a function's identity, for scripts. */
#define DEFINITION_COLUMNS(Type)                                                                   \
  { "file", NULL, STK_CELL_TEXT, offsetof (Type, function), fill_source_file },                    \
      { "line", NULL, STK_CELL_ID, offsetof (Type, function), fill_first_line },                   \
      { "language", NULL, STK_CELL_TEXT, offsetof (Type, function), fill_language },               \
      { "origin", NULL, STK_CELL_TEXT, offsetof (Type, function), fill_origin },                   \
  {                                                                                                \
    "shared", NULL, STK_CELL_BOOLEAN, offsetof (Type, function), fill_shared                       \
  }

static const StkColumnSpec function_columns[] = {
  STK_FUNCTION_COLUMNS (offsetof (StkFunctionCost, function)),
  COST_COLUMNS (StkFunctionCost),
  DEFINITION_COLUMNS (StkFunctionCost),
  { NULL },
};

const StkTableSpec stk_function_table = { function_columns, "self,total,function,module",
                                          "function,module,self,total" };

StkTableRows
stk_function_rows (const StkFunctionList *list)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_function_table, list->rows), list->profile, list->metric,
                         .whole = stk_get_whole (list->profile, list->metric, list->total) };
}

StkTableRows
stk_call_rows (const StkFunctionDetails *details, GArray *calls)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_function_table, calls), details->profile,
                         details->metric, .whole = details->cost.total };
}

static void
fill_line_place (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkLineCost *line = row;

  cell->owned_text = g_strdup_printf ("%s:%u", rows->profile->strings[line->file], line->line);
}

static const StkColumnSpec line_columns[] = {
  { "file", NULL, STK_CELL_TEXT, offsetof (StkLineCost, file), stk_fill_string },
  { "line", NULL, STK_CELL_ID, offsetof (StkLineCost, line), stk_fill_uint32 },
  { "place", N_ ("Line"), STK_CELL_TEXT, 0, fill_line_place, .flags = STK_COLUMN_FOR_PEOPLE },
  COST_COLUMNS (StkLineCost),
  { NULL },
};

const StkTableSpec stk_line_table = { line_columns, "total,place", "file,line,self,total" };

StkTableRows
stk_line_rows (const StkFunctionDetails *details)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_line_table, details->lines), details->profile,
                         details->metric, .whole = details->cost.total };
}

static const StkCallTree *
get_tree (const StkTableRows *rows)
{
  return rows->source;
}

static gconstpointer
resolve_node (const StkTableRows *rows, gconstpointer id)
{
  return &get_tree (rows)->nodes[*(const StkNodeId *) id];
}

static void
fill_node_id (const StkTableRows *rows, gconstpointer node, StkCell *cell)
{
  cell->value = (const StkNode *) node - get_tree (rows)->nodes;
}

static void
fill_node_function (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkNode *node = row;

  cell->function = node->function;
  cell->inlined = (node->flags & STK_NODE_INLINED) != 0;
}

static void
fill_inlined (const StkTableRows *rows, gconstpointer node, StkCell *cell)
{
  cell->value = ((const StkNode *) node)->flags & STK_NODE_INLINED;
}

static void
fill_pruned (const StkTableRows *rows, gconstpointer node, StkCell *cell)
{
  cell->value = ((const StkNode *) node)->flags & STK_NODE_PRUNED;
  cell->absent = cell->value == 0;
}

static gboolean
is_upright (const StkTableRows *rows)
{
  return !get_tree (rows)->inverted;
}

static const StkColumnSpec node_columns[] = {
  { "id", NULL, STK_CELL_ID, 0, fill_node_id },
  { "parent", NULL, STK_CELL_ID, offsetof (StkNode, parent), stk_fill_uint32 },
  { "depth", NULL, STK_CELL_ID, offsetof (StkNode, depth), stk_fill_uint32 },
  { "function", N_ ("Function"), STK_CELL_FUNCTION, 0, fill_node_function },
  { "module", N_ ("Module"), STK_CELL_TEXT, offsetof (StkNode, function), stk_fill_module },
  { "self", N_ ("Self"), STK_CELL_PART, offsetof (StkNode, self), .flags = STK_COLUMN_OF_METRIC,
    .is_telling = is_upright },
  { "total", N_ ("Total"), STK_CELL_SHARE, offsetof (StkNode, total),
    .flags = STK_COLUMN_OF_METRIC },
  { "inlined", NULL, STK_CELL_BOOLEAN, 0, fill_inlined },
  { "pruned", NULL, STK_CELL_BOOLEAN, 0, fill_pruned },
  DEFINITION_COLUMNS (StkNode),
  { NULL },
};

const StkTableSpec stk_node_table = { node_columns, "total,self,function+module",
                                      "id,parent,depth,function,module,self,total,inlined",
                                      resolve_node };

StkTableRows
stk_node_rows (const StkCallTree *tree, GArray *nodes)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_node_table, nodes), tree->profile, tree->metric, tree,
                         stk_get_whole (tree->profile, tree->metric,
                                        tree->nodes[STK_NODE_ROOT].total) };
}

/* "+12 %", "new", "unchanged" */
static char *
describe_percent (gint64 before, gint64 after)
{
  g_autofree char *percent =
      stk_format_percent (stk_magnitude (stk_subtract (after, before)), stk_magnitude (before));

  if (before == after)
    return g_strdup (_ ("unchanged"));
  if (before == 0 || after == 0)
    return g_strdup (before == 0 ? _ ("new") : _ ("gone"));
  return g_strconcat (after > before ? "+" : "-", percent, NULL);
}

char *
stk_describe_change (const StkMetric *metric, StkNoise noise, gint64 before, gint64 after)
{
  g_autofree char *from = stk_format_value (before, metric->unit);
  g_autofree char *to = stk_format_value (after, metric->unit);
  g_autofree char *percent = describe_percent (before, after);

  if (stk_noise_explains (noise, before, after))
    return g_strdup_printf (_ ("%1$s → %2$s (%3$s, within sampling noise)"), from, to, percent);
  return g_strdup_printf ("%s → %s (%s)", from, to, percent);
}

static gboolean
is_noise (const StkTableRows *rows, const gint64 *values)
{
  return stk_noise_explains (((const StkDiff *) rows->source)->noise, values[0], values[1]);
}

static void
fill_is_noise (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->value = is_noise (rows, field);
}

static void
fill_noise (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  cell->text = is_noise (rows, field) ? _ ("within noise") : "";
}

/* Of a value before, which the value after follows. */
static void
fill_change (const StkTableRows *rows, gconstpointer field, StkCell *cell)
{
  const gint64 *values = field;

  cell->value = stk_subtract (values[1], values[0]);
  cell->dimmed = is_noise (rows, values);
}

static void
fill_percent (const StkTableRows *rows, gconstpointer row, StkCell *cell)
{
  const StkDiffRow *change = row;

  cell->value = stk_round (1e6
                           * stk_fraction (stk_subtract (change->self_after, change->self_before),
                                           MAX (stk_magnitude (change->self_before), 1)));
  cell->owned_text = describe_percent (change->self_before, change->self_after);
}

static const StkColumnSpec change_columns[] = {
  STK_FUNCTION_COLUMNS (offsetof (StkDiffRow, function)),
  { "before", N_ ("Before"), STK_CELL_VALUE, offsetof (StkDiffRow, self_before),
    .flags = STK_COLUMN_OF_METRIC },
  { "after", N_ ("After"), STK_CELL_VALUE, offsetof (StkDiffRow, self_after),
    .flags = STK_COLUMN_OF_METRIC },
  { "total_before", NULL, STK_CELL_VALUE, offsetof (StkDiffRow, total_before) },
  { "total_after", NULL, STK_CELL_VALUE, offsetof (StkDiffRow, total_after) },
  DEFINITION_COLUMNS (StkDiffRow),
  { "change", N_ ("Change"), STK_CELL_CHANGE, offsetof (StkDiffRow, self_before), fill_change,
    .flags = STK_COLUMN_OF_METRIC | STK_COLUMN_FOR_PEOPLE },
  { "total_change", N_ ("Total Change"), STK_CELL_CHANGE, offsetof (StkDiffRow, total_before),
    fill_change, .flags = STK_COLUMN_OF_METRIC | STK_COLUMN_FOR_PEOPLE },
  { "within_noise", NULL, STK_CELL_BOOLEAN, offsetof (StkDiffRow, self_before), fill_is_noise },
  { "noise", NULL, STK_CELL_TEXT, offsetof (StkDiffRow, self_before), fill_noise,
    .flags = STK_COLUMN_FOR_PEOPLE | STK_COLUMN_DIMMED },
  { "percent", NULL, STK_CELL_VALUE, 0, fill_percent, .flags = STK_COLUMN_FOR_PEOPLE },
  { NULL },
};

const StkTableSpec stk_change_table = { change_columns,
                                        "change,percent,noise,before,after,function+module",
                                        "function,module,before,after,total_before,total_after" };

StkTableRows
stk_change_rows (const StkDiff *diff)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_change_table, diff->rows), diff->profile, diff->metric,
                         diff, MAX (diff->before, diff->after) };
}

static void
fill_frame_function (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  const StkLocation *location = &rows->profile->locations[*(const StkLocationId *) id];

  cell->function = location->function;
  cell->inlined = location->inlined_into != 0;
}

static void
fill_frame_place (const StkTableRows *rows, gconstpointer id, StkCell *cell)
{
  StkLocationId location = *(const StkLocationId *) id;

  stk_cell_set_place (cell, rows->profile->locations[location].function, location);
}

static const StkColumnSpec frame_columns[] = {
  { "function", N_ ("Stack"), STK_CELL_FUNCTION, 0, fill_frame_function },
  { "place", N_ ("Place"), STK_CELL_TEXT, 0, fill_frame_place },
  { NULL },
};

const StkTableSpec stk_frame_table = { frame_columns, "function+place" };

StkTableRows
stk_frame_rows (const StkProfile *profile, GArray *locations)
{
  return (StkTableRows){ STK_ROWS_OF (&stk_frame_table, locations), profile };
}
