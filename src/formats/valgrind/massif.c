/* Massif's snapshots of the heap. Each has sizes, and some a tree that leads from the allocator out
 * to its callers:
 *
 *   n1: 900 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.
 *    n1: 900 0x10A412: keep (shop.c:15)
 *     n0: 900 0x10A5D1: main (shop.c:21)
 *
 * The sizes become counters, and the tree of the peak becomes "peak-bytes".
 */
#include "config.h"

#include <glib/gi18n.h>

#include "formats/format.h"
#include "formats/valgrind/xtree.h"

#define MAX_HEADER_LINES 8

typedef struct
{
  gint64 bytes; /* that none of its children has */
  guint64 n_children;
  guint32 parent;
  StkFrameId frame;
} Node;

typedef struct
{
  StkImport *import;
  StkBuilder *builder;
  GArray *tree;
  GArray *peak;
  gint64 peak_rank; /* its size, unless Massif marked it */
  gint64 most_bytes;
  gint64 time_ns;
  gint64 ns_per_unit;
  gboolean is_xtree;
  gboolean is_in_snapshot;
} Reader;

static gboolean
recognise_massif (const StkHead *head)
{
  StkStr lines = stk_head_get_lines (head), line;

  for (guint i = 0; i < MAX_HEADER_LINES && stk_str_take_content_line (&lines, &line); i++)
    if (!stk_str_has_prefix (line, "desc:") && !stk_str_has_prefix (line, "cmd:"))
      return i > 0 && stk_str_has_prefix (line, "time_unit:");
  return FALSE;
}

/* "0x10A412: NAME (FILE:LINE)", "0x10A412: NAME (in OBJECT)", or a remark on what was left out. */
static StkFrameId
intern_frame (Reader *self, StkStr text)
{
  StkStr address = stk_str_take_until (&text, ':'), name = stk_str_strip (text), place = { 0 };
  StkFunction function = { 0 };
  guint64 offset, line = 0;
  const char *colon;

  if (!stk_str_parse_address (address, &offset))
    return stk_builder_intern_pseudo_frame (self->builder, "[below Massif's threshold]");

  if (stk_str_take_last_group (&text, &place))
    {
      colon = stk_str_find_last (place, ':');
      if (stk_str_has_prefix (place, "in "))
        {
          g_autofree char *path = stk_str_dup ((StkStr){ place.start + 3, place.end });

          function.module = stk_builder_intern_module (self->builder, path, NULL, 0);
        }
      else if (colon != NULL && stk_str_parse_integer ((StkStr){ colon + 1, place.end }, 10, &line))
        function.file = stk_str_intern ((StkStr){ place.start, colon }, self->builder);
      if (function.module != 0 || function.file != 0)
        name = text;
    }
  /* It is no offset in the object, so it can't be named later. */
  if (stk_str_equals (name, "???") || stk_str_is_empty (name))
    name = address, function.flags = STK_FUNCTION_UNNAMED;
  function.name = stk_str_intern (name, self->builder);
  return stk_intern_source_frame (self->builder, &function, stk_to_signed (line));
}

/* Leaves the label in @line. */
static gboolean
parse_node (StkStr *line, Node *node)
{
  StkStr count = stk_str_take_word (line);
  guint64 bytes;

  if (!stk_str_has_prefix (count, "n") || !stk_str_has_suffix (count, ":")
      || !stk_str_parse_integer ((StkStr){ count.start + 1, count.end - 1 }, 10, &node->n_children)
      || !stk_str_parse_integer (stk_str_take_word (line), 10, &bytes))
    return FALSE;
  node->bytes = stk_to_signed (bytes);
  return !stk_str_is_empty (*line);
}

static void
add_tree (Reader *self, const GArray *tree, StkColumnId column)
{
  const Node *nodes = (const Node *) tree->data;

  for (guint32 i = 0; i < tree->len; i++)
    {
      StkValue row = { 0, nodes[i].bytes, column };
      gsize depth = 0;

      if (row.value <= 0)
        continue;
      for (guint32 at = i; at != 0; at = nodes[at].parent, depth++)
        row.stack = stk_builder_intern_stack (self->builder, row.stack, nodes[at].frame);
      stk_builder_add_value (self->builder, &row);
      if (!stk_import_may_continue (self->import, depth * 64))
        return;
    }
}

/* Without a snapshot that is marked as the peak, the largest with a tree stands in. */
static gboolean
read_tree (Reader *self, gboolean is_peak, GError **error)
{
  StkColumnId column = 0;
  guint32 parent = 0;
  gint64 rank = 0;
  StkStr line;

  g_array_set_size (self->tree, 0);
  do
    {
      Node node = { .parent = parent }, *nodes = (Node *) self->tree->data;

      if (!stk_import_read_line (self->import, &line))
        return TRUE;
      if (*line.start == '#')
        continue;
      if (!parse_node (&line, &node))
        return stk_input_is_line_unfinished (self->import->input)
               || stk_fail_at_line (self->import, error);
      if (self->tree->len == 0)
        {
          rank = is_peak ? G_MAXINT64 : node.bytes;
          column = stk_xtree_intern_column (self->builder, stk_str_take_word (&line));
        }
      else
        {
          nodes[parent].n_children--;
          nodes[parent].bytes = stk_subtract (nodes[parent].bytes, node.bytes);
          if (column != 0 || rank >= self->peak_rank)
            node.frame = intern_frame (self, line);
        }
      nodes = (Node *) g_array_append_val (self->tree, node)->data;
      for (parent = self->tree->len - 1; parent != 0 && nodes[parent].n_children == 0;)
        parent = nodes[parent].parent;
    }
  while (self->tree->len == 0 || g_array_index (self->tree, Node, parent).n_children > 0);

  self->is_in_snapshot = FALSE;
  if (column != 0)
    add_tree (self, self->tree, column);
  else if (rank >= self->peak_rank)
    {
      g_array_append_vals (g_array_set_size (self->peak, 0), self->tree->data, self->tree->len);
      self->peak_rank = rank;
    }
  return TRUE;
}

static void
read_header_line (Reader *self, StkStr key, StkStr value)
{
  g_autofree char *text = stk_str_dup (value);

  if (stk_str_equals (key, "cmd"))
    stk_builder_set_property (self->builder, STK_PROPERTY_COMMAND, text);
  else if (stk_str_equals (key, "desc"))
    self->is_xtree |= g_str_has_prefix (text, "xtree");
  else if (g_str_equal (text, "ms"))
    self->ns_per_unit = STK_NS_PER_MS;
  else
    stk_builder_add_notice (self->builder, "no-clock",
                            _ ("Massif counted instructions or bytes, not time. The timeline shows "
                               "each as a nanosecond."),
                            _ ("Run Massif with --time-unit=ms."));
}

static gboolean
read_fact (Reader *self, StkStr key, StkStr value, GError **error)
{
  static const char *const counters[][2] = { { "mem_heap_B", "Heap" },
                                             { "mem_heap_extra_B", "Heap overhead" },
                                             { "mem_stacks_B", "Stacks" } };
  guint64 number;

  self->is_in_snapshot = !stk_str_equals (value, "empty");
  if (stk_str_equals (key, "heap_tree") && self->is_in_snapshot)
    return read_tree (self, stk_str_equals (value, "peak"), error);
  if (!self->is_in_snapshot)
    return TRUE;
  if (!stk_str_parse_integer (value, 10, &number))
    return stk_input_is_line_unfinished (self->import->input)
           || stk_fail_at_line (self->import, error);

  if (stk_str_equals (key, "mem_heap_B"))
    self->most_bytes = MAX (self->most_bytes, stk_to_signed (number));
  if (stk_str_equals (key, "time"))
    self->time_ns = stk_scale ((double) number, self->ns_per_unit);
  for (guint i = 0; i < G_N_ELEMENTS (counters) && !self->is_xtree; i++)
    if (stk_str_equals (key, counters[i][0]))
      {
        StkCounter counter = { stk_builder_intern (self->builder, "Memory"),
                               stk_builder_intern (self->builder, counters[i][1]), 0,
                               STK_UNIT_BYTES };

        stk_builder_add_reading (
            self->builder, &(StkReading){ self->time_ns, (double) number,
                                          stk_builder_intern_counter (self->builder, &counter) });
      }
  return TRUE;
}

/* Massif marks a peak only when memory is freed. A heap that just grows ends above its last tree.
 */
static void
add_peak (Reader *self)
{
  StkValue rest = { 0, self->most_bytes - self->peak_rank,
                    stk_builder_intern_column (self->builder, STK_METRIC_PEAK_BYTES, STK_UNIT_BYTES,
                                               FALSE) };

  add_tree (self, self->peak, rest.column);
  if (rest.value <= 0 || self->is_in_snapshot)
    return;
  rest.stack = stk_builder_intern_stack (
      self->builder, 0,
      stk_builder_intern_pseudo_frame (self->builder, "[not in a detailed snapshot]"));
  stk_builder_add_value (self->builder, &rest);
}

static gboolean
read_massif (StkImport *import, GError **error)
{
  g_autoptr (GArray) tree = g_array_new (FALSE, FALSE, sizeof (Node));
  g_autoptr (GArray) peak = g_array_new (FALSE, FALSE, sizeof (Node));
  Reader self = { import, import->builder, tree, peak, .ns_per_unit = 1, .is_in_snapshot = TRUE };
  StkStr line;

  while (stk_import_read_line (import, &line))
    {
      gboolean is_header = stk_str_has_prefix (line, "desc:") || stk_str_has_prefix (line, "cmd:")
                           || stk_str_has_prefix (line, "time_unit:");
      StkStr key = stk_str_take_until (&line, is_header ? ':' : '=');

      if (is_header)
        read_header_line (&self, key, stk_str_strip (line));
      else if (!stk_str_has_prefix (key, "#") && !read_fact (&self, key, line, error))
        return FALSE;
    }

  if (self.is_in_snapshot)
    stk_import_mark_truncated (import, stk_input_get_offset (import->input));
  if (!self.is_xtree)
    {
      add_peak (&self);
      stk_builder_get_info (self.builder)->data |= STK_DATA_TIMES;
    }
  stk_builder_set_property (self.builder, STK_PROPERTY_DEFAULT_METRIC,
                            self.is_xtree ? STK_METRIC_LEAKED_BYTES : STK_METRIC_PEAK_BYTES);
  return TRUE;
}

const StkFormat stk_format_massif = {
  .name = "massif",
  .title = N_ ("Massif heap profile"),
  .recognise = recognise_massif,
  .read = read_massif,
};
