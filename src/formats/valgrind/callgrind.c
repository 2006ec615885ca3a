/* Callgrind's format, which Xdebug and others write too, and Cachegrind's, which is a part of it.
 *
 *   events: Ir Dr        what the costs count
 *   fl=(1) shop.c        names set the context; "(1)" alone repeats one
 *   fn=(1) main
 *   12 40 8              a position and its own costs
 *   cfn=(2) price
 *   calls=3 20           the line after it has the costs of these calls
 *   +1 900 30
 */
#include "config.h"

#include <glib/gi18n.h>

#include "base/error.h"
#include "formats/format.h"
#include "formats/io/call-graph.h"
#include "formats/valgrind/xtree.h"

#define MAX_EVENTS 64
#define MAX_POSITIONS 3
#define MAX_HEADER_LINES 256

typedef enum
{
  NAME_OBJECT,
  NAME_FILE,
  NAME_FUNCTION,
  N_NAMES
} NameKind;

typedef struct
{
  StkColumnId column;
  gint64 factor;
} Event;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  StkCallGraph *graph;
  StkIdMap names;     /* by kind and number */
  StkIdMap functions; /* by their names' ids */
  gboolean is_cachegrind;
  gboolean is_callgrind;
  StkLanguage language;
  const char *last_key; /* of a whole file, if its writer is known */
  gboolean is_whole;

  Event events[MAX_EVENTS];
  guint n_events;
  guint n_positions;
  guint line_position;
  gint64 unplaced[MAX_EVENTS + 1]; /* by column: what the summary has beyond the lines */

  StkStringId own[N_NAMES];
  StkStringId called[N_NAMES]; /* 0 where they are the caller's */
  StkStringId line_file;
  StkFunctionId function;
  gint64 line;
  StkFunctionId callee; /* of the next line of costs */
  gint64 n_calls;
} Reader;

static gboolean
is_key (StkStr key)
{
  for (const char *c = key.start; c < key.end; c++)
    if (!g_ascii_islower (*c))
      return FALSE;
  return !stk_str_is_empty (key);
}

/* Both start with lines of "key: value", among them the events. */
static gboolean
read_header (const StkHead *head, gboolean *is_cachegrind)
{
  StkStr lines = stk_head_get_lines (head), line;
  gboolean has_command = FALSE, has_others = FALSE;

  for (guint i = 0; i < MAX_HEADER_LINES && stk_str_take_content_line (&lines, &line); i++)
    {
      const char *end = line.end;
      StkStr key = stk_str_take_until (&line, ':');

      if (!is_key (key) || key.end == end)
        break;
      *is_cachegrind = has_command && !has_others;
      if (stk_str_equals (key, "events"))
        return TRUE;
      has_command |= stk_str_equals (key, "cmd");
      has_others |= !stk_str_equals (key, "cmd") && !stk_str_equals (key, "desc");
    }
  return FALSE;
}

static gboolean
recognise_callgrind (const StkHead *head)
{
  gboolean is_cachegrind;

  return read_header (head, &is_cachegrind) && !is_cachegrind;
}

static gboolean
recognise_cachegrind (const StkHead *head)
{
  gboolean is_cachegrind;

  return read_header (head, &is_cachegrind) && is_cachegrind;
}

/* Valgrind's events are counts. Others name a unit: "Time_(10ns)", "cpu(ms)", or just "ns". */
static Event
intern_event (Reader *self, StkStr word)
{
  Event event = { stk_xtree_intern_column (self->builder, word), 1 };
  g_autofree char *name = stk_str_dup (word);
  StkStr rest = word, stem = stk_str_take_until (&rest, '(');
  g_autofree char *unit_name =
      stk_str_dup (stk_str_is_empty (rest) ? word : stk_str_take_until (&rest, ')'));
  StkUnit unit = STK_UNIT_COUNT;
  const char *metric = name;

  if (event.column != 0)
    return event;
  if (self->language == STK_LANGUAGE_PHP && g_str_equal (name, "Time"))
    stk_parse_unit ("us", &unit, &event.factor);
  else if (g_str_equal (unit_name, "10ns"))
    unit = STK_UNIT_NANOSECONDS, event.factor = 10;
  else
    stk_parse_unit (unit_name, &unit, &event.factor);

  if (self->language == STK_LANGUAGE_PHP && stk_str_has_prefix (stem, "Memory"))
    metric = "memory", unit = STK_UNIT_BYTES;
  else if (unit == STK_UNIT_NANOSECONDS && self->n_events == 0)
    metric = stk_str_equals (stem, "cpu") ? STK_METRIC_CPU : STK_METRIC_WALL;
  event.column = stk_builder_intern_column (self->builder, metric, unit, FALSE);
  return event;
}

static gboolean
read_events (Reader *self, StkStr words, GError **error)
{
  const StkProfile *profile;

  for (self->n_events = 0; !stk_str_is_empty (words); self->n_events++)
    {
      Event event = intern_event (self, stk_str_take_word (&words));

      if (self->n_events == MAX_EVENTS || event.column > MAX_EVENTS)
        {
          g_set_error (error, STK_ERROR, STK_ERROR_LIMIT,
                       _ ("It has more metrics than the limit of %u"), MAX_EVENTS);
          return FALSE;
        }
      self->events[self->n_events] = event;
    }
  profile = stk_builder_peek (self->builder);
  if (profile->n_columns > 1)
    stk_builder_set_property (self->builder, STK_PROPERTY_DEFAULT_METRIC,
                              profile->strings[profile->columns[1].name]);
  return TRUE;
}

static gboolean
parse_number (StkStr word, gint64 *value)
{
  gboolean is_hexadecimal = stk_str_has_prefix (word, "0x");
  guint64 whole;
  double real;

  if (stk_str_parse_integer ((StkStr){ word.start + 2 * is_hexadecimal, word.end },
                             is_hexadecimal ? 16 : 10, &whole))
    *value = stk_to_signed (whole);
  else if (stk_str_equals (word, "."))
    *value = 0;
  else if (stk_str_parse_real (word, &real))
    *value = stk_round (real);
  else
    return FALSE;
  return TRUE;
}

/* Missing costs are 0. */
static gboolean
parse_costs (Reader *self, StkStr words, gint64 *costs, guint *n_costs)
{
  for (*n_costs = 0; !stk_str_is_empty (words); ++*n_costs)
    {
      gint64 *cost = &costs[*n_costs];

      if (*n_costs == self->n_events || !parse_number (stk_str_take_word (&words), cost))
        return FALSE;
      if (self->events[*n_costs].factor != 1)
        *cost = stk_scale ((double) *cost, self->events[*n_costs].factor);
    }
  return TRUE;
}

static gboolean
read_fact (Reader *self, StkStr key, StkStr value, GError **error)
{
  gint64 costs[MAX_EVENTS];
  guint n_costs;

  if (stk_str_equals (key, "events"))
    return read_events (self, value, error);
  if (stk_str_equals (key, "positions"))
    {
      self->line_position = MAX_POSITIONS;
      for (self->n_positions = 0; !stk_str_is_empty (value) && self->n_positions < MAX_POSITIONS;
           self->n_positions++)
        if (stk_str_equals (stk_str_take_word (&value), "line"))
          self->line_position = self->n_positions;
    }
  else if (stk_str_equals (key, "cmd"))
    {
      g_autofree char *command = stk_str_dup (value);

      stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND, command);
    }
  else if (stk_str_equals (key, "creator"))
    {
      self->is_callgrind = stk_str_has_prefix (value, "callgrind-");
      self->language = stk_str_has_prefix (value, "xdebug") ? STK_LANGUAGE_PHP : 0;
      self->last_key = self->is_callgrind ? "totals" : self->language != 0 ? "summary" : NULL;
    }
  else if (stk_str_equals (key, "summary") && parse_costs (self, value, costs, &n_costs))
    for (guint i = 0; i < n_costs; i++)
      stk_accumulate (&self->unplaced[self->events[i].column], costs[i]);

  self->is_whole = self->last_key != NULL && stk_str_equals (key, self->last_key);
  return TRUE;
}

/* Returns 0 for a number that has not been defined. */
static StkStringId
intern_name (Reader *self, NameKind kind, StkStr text)
{
  StkStr rest = text, head = stk_str_take_until (&rest, ')');
  StkStringId *known;
  guint64 number;

  if (self->is_cachegrind || !stk_str_has_prefix (head, "(")
      || !stk_str_parse_integer ((StkStr){ head.start + 1, head.end }, 10, &number))
    return stk_str_intern (stk_str_is_empty (text) ? stk_str_of ("???") : text, self->builder);
  known = stk_id_map_slot (&self->names, kind, number);
  if (!stk_str_is_empty (rest))
    *known = stk_str_intern (stk_str_strip (rest), self->builder);
  else if (*known == 0 && kind != NAME_FUNCTION)
    *known = stk_builder_intern (self->builder, "???");
  return *known;
}

/* Valgrind writes "???" for what it doesn't know. */
static StkStringId
get_if_known (Reader *self, StkStringId name)
{
  const char *text = stk_builder_get_string (self->builder, name);

  return g_str_equal (text, "???") || g_str_equal (text, "php:internal") ? 0 : name;
}

static StkFunctionId
intern_function (Reader *self, StkStringId object, StkStringId file, StkStringId name)
{
  StkFunctionId *id = stk_id_map_slot (&self->functions, (guint64) object << 32 | file, name);

  if (*id == 0)
    {
      const char *path = stk_builder_get_string (self->builder, get_if_known (self, object));
      StkFunction function = { name, stk_builder_intern_module (self->builder, path, NULL, 0),
                               get_if_known (self, file), .language = self->language };

      if (g_str_equal (stk_builder_get_string (self->builder, file), "php:internal"))
        function.origin = STK_ORIGIN_RUNTIME;
      *id = stk_builder_intern_source_function (self->builder, &function);
    }
  return *id;
}

/* Cachegrind gives the file of each line, not of the function. Lines from headers were mostly
 * inlined, so only a second C or C++ source file makes a second function of a name.
 */
static StkFunctionId
intern_cachegrind_function (Reader *self, StkStringId file, StkStringId name)
{
  const char *suffix = strrchr (stk_builder_get_string (self->builder, file), '.');
  StkFunctionId id = intern_function (self, 0, 0, name);
  StkFunction *function = stk_builder_edit_row (self->builder, STK_TABLE_FUNCTIONS, id);

  if (suffix == NULL || g_ascii_tolower (suffix[1]) != 'c')
    return id;
  if (function->file == 0)
    function->file = file;
  return function->file == file ? id : intern_function (self, 0, file, name);
}

static gboolean
read_context (Reader *self, StkStr key, StkStr value)
{
  gboolean is_called = *key.start == 'c', is_jump = *key.start == 'j';
  StkStr stem = { key.start + (is_called || is_jump), key.end };
  NameKind kind = stk_str_equals (stem, "ob")   ? NAME_OBJECT
                  : stk_str_equals (stem, "fn") ? NAME_FUNCTION
                                                : NAME_FILE;
  StkStringId name, *called = self->called;

  if (stk_str_equals (key, "calls"))
    {
      if (called[NAME_FUNCTION] == 0 || !parse_number (stk_str_take_word (&value), &self->n_calls))
        return FALSE;
      self->callee = intern_function (self, called[NAME_OBJECT] ?: self->own[NAME_OBJECT],
                                      called[NAME_FILE] ?: self->line_file, called[NAME_FUNCTION]);
      called[NAME_OBJECT] = called[NAME_FILE] = 0;
      return TRUE;
    }
  if (stk_str_length (stem) != 2 || (kind == NAME_FILE && *stem.start != 'f'))
    return is_jump || stk_str_equals (key, "rec") || stk_str_equals (key, "frfn");

  name = intern_name (self, kind, value);
  if (is_called)
    called[kind] = name;
  else if (!is_jump)
    {
      if (kind != NAME_FILE || stk_str_equals (stem, "fl"))
        self->own[kind] = name;
      if (kind != NAME_OBJECT)
        self->line_file = kind == NAME_FILE ? name : self->own[NAME_FILE];
      if (kind == NAME_FUNCTION || self->is_cachegrind)
        self->function = 0;
      if (kind == NAME_FUNCTION && name != 0 && !self->is_cachegrind)
        self->function = intern_function (self, self->own[NAME_OBJECT], self->own[NAME_FILE], name);
    }
  return name != 0;
}

/* A position is a number, a difference from the last one, or "*" for the same. */
static gboolean
read_positions (Reader *self, StkStr *line)
{
  for (guint i = 0; i < self->n_positions; i++)
    {
      StkStr word = stk_str_take_word (line);
      int sign = stk_str_has_prefix (word, "+") - stk_str_has_prefix (word, "-");
      gint64 value;

      if (stk_str_equals (word, "*"))
        continue;
      if (!parse_number ((StkStr){ word.start + (sign != 0), word.end }, &value))
        return FALSE;
      if (i == self->line_position)
        self->line = sign != 0 ? stk_add (self->line, sign * value) : value;
    }
  return TRUE;
}

static gboolean
read_costs (Reader *self, StkStr line)
{
  StkFunctionId callee = self->callee;
  gint64 costs[MAX_EVENTS];
  guint n_costs;
  guint32 arc;

  self->callee = 0;
  if (self->is_cachegrind && self->function == 0 && self->own[NAME_FUNCTION] != 0)
    self->function = intern_cachegrind_function (self, self->line_file, self->own[NAME_FUNCTION]);
  if (self->function == 0 || !read_positions (self, &line)
      || !parse_costs (self, line, costs, &n_costs))
    return FALSE;

  arc = stk_call_graph_intern_arc (self->graph,
                                   stk_intern_line (self->builder, self->function,
                                                    get_if_known (self, self->line_file),
                                                    self->line, 0),
                                   callee);
  if (callee != 0)
    stk_call_graph_add_calls (self->graph, arc, self->n_calls);
  for (guint i = 0; i < n_costs; i++)
    if (costs[i] != 0)
      {
        stk_call_graph_add_cost (self->graph, arc, self->events[i].column, costs[i]);
        if (callee == 0)
          stk_accumulate (&self->unplaced[self->events[i].column], -costs[i]);
      }
  return TRUE;
}

/* Callgrind's summary includes the last few instructions, which no line has. */
static void
add_unplaced_costs (Reader *self)
{
  for (StkColumnId column = 1; column <= MAX_EVENTS; column++)
    if (self->unplaced[column] > 0)
      {
        StkFrameId frame = stk_builder_intern_pseudo_frame (self->builder, STK_NAME_UNKNOWN);

        stk_builder_add_value (self->builder,
                               &(StkValue){ 0, self->unplaced[column], column,
                                            stk_builder_intern_stack (self->builder, 0, frame) });
      }
}

static gboolean
read_lines (Reader *self, GError **error)
{
  StkInput *input = self->import->input;
  StkStr line;

  while (stk_import_read_line (self->import, &line))
    {
      const char *end = line.start;
      gboolean makes_sense = TRUE;

      if (*line.start == '#' || *line.start == '=')
        continue;
      while (end < line.end && g_ascii_islower (*end))
        end++;
      self->is_whole = FALSE;
      if (end == line.start)
        makes_sense = (self->last_key == NULL || !stk_input_is_line_unfinished (input))
                      && read_costs (self, line);
      else if (end < line.end && *end == '=')
        makes_sense =
            read_context (self, (StkStr){ line.start, end }, (StkStr){ end + 1, line.end });
      else if (end == line.end || *end != ':')
        makes_sense = FALSE;
      else if (!read_fact (self, (StkStr){ line.start, end },
                           stk_str_strip ((StkStr){ end + 1, line.end }), error))
        return FALSE;

      /* Later lines build on this one, so skipping it would misplace their costs. */
      if (!makes_sense && !stk_input_is_line_unfinished (input))
        return stk_fail_at_line (self->import, error);
      if (!makes_sense)
        stk_import_skip_line (self->import);
    }

  if (self->last_key != NULL && !self->is_whole)
    stk_import_mark_truncated (self->import, stk_input_get_offset (input));
  else if (self->is_callgrind)
    add_unplaced_costs (self);
  return stk_call_graph_finish (self->graph, error);
}

static gboolean
read_either (StkImport *import, gboolean is_cachegrind, GError **error)
{
  g_autoptr (StkCallGraph) graph = stk_call_graph_new (import);
  Reader self = { import,
                  import->builder,
                  graph,
                  .is_cachegrind = is_cachegrind,
                  .last_key = is_cachegrind ? "summary" : NULL,
                  .n_positions = 1 };
  gboolean is_read;

  stk_id_map_init (&self.names);
  stk_id_map_init (&self.functions);
  is_read = read_lines (&self, error);
  stk_id_map_clear (&self.functions);
  stk_id_map_clear (&self.names);
  return is_read;
}

static gboolean
read_callgrind (StkImport *import, GError **error)
{
  return read_either (import, FALSE, error);
}

static gboolean
read_cachegrind (StkImport *import, GError **error)
{
  return read_either (import, TRUE, error);
}

const StkFormat stk_format_callgrind = {
  .name = "callgrind",
  .title = N_ ("Callgrind profile"),
  .recognise = recognise_callgrind,
  .read = read_callgrind,
};

const StkFormat stk_format_cachegrind = {
  .name = "cachegrind",
  .title = N_ ("Cachegrind profile"),
  .recognise = recognise_cachegrind,
  .read = read_cachegrind,
};
