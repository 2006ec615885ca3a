/* What Python's cProfile and profile save, and pstats reads: a dict of functions.
 *
 *   (file, line, name): (primitive calls, calls, own seconds, total seconds, callers)
 *
 * The callers are a dict too, of (calls, primitive calls, own seconds, total seconds), or, from the
 * older profile module, of calls alone.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "base/error.h"
#include "formats/format.h"
#include "formats/io/call-graph.h"
#include "formats/python/marshal.h"

enum
{
  KEY_FILE,
  KEY_LINE,
  KEY_NAME,
};

enum
{
  CALLER_CALLS,
  FUNCTION_CALLS,
  OWN_SECONDS,
  TOTAL_SECONDS,
  CALLERS,
};

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkCallGraph *graph;
  StkMarshal *marshal;
  StkColumnId column;
  double remainder;
} Reader;

static gboolean
is_key (const StkMarshal *marshal, StkMarshalValue key)
{
  return key.length == 3 && stk_marshal_get_item (marshal, key, KEY_FILE).type == STK_MARSHAL_STRING
         && stk_marshal_get_item (marshal, key, KEY_LINE).type == STK_MARSHAL_NUMBER
         && stk_marshal_get_item (marshal, key, KEY_NAME).type == STK_MARSHAL_STRING;
}

static gboolean
recognise_cprofile (const StkHead *head)
{
  g_auto (StkMarshal) marshal = stk_marshal_make (head->bytes, head->size);

  return stk_marshal_read (&marshal).type == STK_MARSHAL_DICT
         && is_key (&marshal, stk_marshal_read (&marshal));
}

static double
get_number (Reader *self, StkMarshalValue tuple, guint index)
{
  StkMarshalValue item = stk_marshal_get_item (self->marshal, tuple, index);

  return item.type == STK_MARSHAL_NUMBER ? item.number : 0;
}

/* Built-in functions have the file "~". */
static StkLocationId
intern_place (Reader *self, StkMarshalValue key)
{
  StkMarshalValue file = stk_marshal_get_item (self->marshal, key, KEY_FILE);
  StkMarshalValue name = stk_marshal_get_item (self->marshal, key, KEY_NAME);
  gboolean is_built_in = file.length == 0 || (file.length == 1 && *file.text == '~');
  StkFunction function = {
    .name = stk_builder_intern_len (self->builder, name.text, name.length),
    .file = is_built_in ? 0 : stk_builder_intern_len (self->builder, file.text, file.length),
    .line = CLAMP (stk_round (get_number (self, key, KEY_LINE)), 0, G_MAXUINT32),
    .language = STK_LANGUAGE_PYTHON,
    .origin = is_built_in ? STK_ORIGIN_RUNTIME : STK_ORIGIN_UNKNOWN,
  };

  return stk_intern_line (self->builder,
                          stk_builder_intern_source_function (self->builder, &function),
                          function.file, function.line, 0);
}

static gboolean
read_function (Reader *self, StkLocationId place)
{
  StkFunctionId function = stk_builder_peek (self->builder)->locations[place].function;
  StkMarshalValue row = stk_marshal_read (self->marshal), key;
  double n_calls = get_number (self, row, FUNCTION_CALLS), n_unexplained = n_calls;
  double total_s = get_number (self, row, TOTAL_SECONDS);

  if (stk_marshal_get_item (self->marshal, row, CALLERS).type != STK_MARSHAL_DICT)
    return FALSE;
  stk_call_graph_add_cost (
      self->graph, stk_call_graph_intern_arc (self->graph, place, 0), self->column,
      stk_round_with_carry (get_number (self, row, OWN_SECONDS) * STK_NS_PER_S, &self->remainder));
  stk_call_graph_set_total (self->graph, function, stk_scale (total_s, STK_NS_PER_S));

  while (is_key (self->marshal, key = stk_marshal_read (self->marshal))
         && stk_import_may_continue (self->import, 0))
    {
      guint32 arc = stk_call_graph_intern_arc (self->graph, intern_place (self, key), function);
      StkMarshalValue caller = stk_marshal_read (self->marshal);
      gboolean has_times = caller.type != STK_MARSHAL_NUMBER;
      double count = has_times ? get_number (self, caller, CALLER_CALLS) : caller.number;
      double cost_s =
          has_times ? get_number (self, caller, TOTAL_SECONDS) : total_s * count / MAX (n_calls, 1);

      stk_call_graph_add_cost (self->graph, arc, self->column, stk_scale (cost_s, STK_NS_PER_S));
      stk_call_graph_add_calls (self->graph, arc, stk_round (count));
      n_unexplained -= count;
    }
  stk_call_graph_add_calls (self->graph, stk_call_graph_intern_arc (self->graph, 0, function),
                            stk_round (n_unexplained));
  return key.type == STK_MARSHAL_END;
}

static gboolean
read_cprofile (StkImport *import, GError **error)
{
  g_autoptr (GBytes) bytes = stk_input_read_all (import->input);
  g_autoptr (StkCallGraph) graph = stk_call_graph_new (import);
  g_auto (StkMarshal) marshal =
      stk_marshal_make (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
  Reader self = { import, import->builder, graph, &marshal,
                  stk_builder_intern_column (import->builder, STK_METRIC_WALL, STK_UNIT_NANOSECONDS,
                                             FALSE) };
  StkMarshalValue key;

  stk_marshal_read (&marshal);
  while (is_key (&marshal, key = stk_marshal_read (&marshal)) && stk_import_may_continue (import, 0)
         && read_function (&self, intern_place (&self, key)))
    ;
  if (key.type != STK_MARSHAL_END && marshal.has_met_code)
    {
      g_set_error_literal (
          error, STK_ERROR, STK_ERROR_UNSUPPORTED,
          _ ("It holds compiled code, as “python -m profile” writes; use “python -m cProfile”"));
      return FALSE;
    }
  /* A function's callers may come anywhere, so a part of the file is of no use. */
  if (key.type != STK_MARSHAL_END)
    return stk_fail_damaged (error, _ ("it stops making sense at offset %llu"),
                             (unsigned long long) stk_cursor_get_offset (&marshal.cursor));
  stk_builder_set_property (import->builder, STK_PROPERTY_DEFAULT_METRIC, STK_METRIC_WALL);
  return stk_call_graph_finish (graph, error);
}

const StkFormat stk_format_cprofile = {
  .name = "cprofile",
  .title = N_ ("Python cProfile statistics"),
  .recognise = recognise_cprofile,
  .read = read_cprofile,
};
