#include "config.h"

#include "formats/v8/v8-tree.h"

#include <glib/gi18n.h>

#include "base/arithmetic.h"
#include "formats/io/import.h"

typedef enum
{
  NODE_MISSING, /* it is only referred to, or so is a caller, or it is its own caller */
  NODE_ADDED,
  NODE_RESOLVED,
} NodeState;

typedef struct
{
  guint32 parent;
  StkFrameId frame;
  StkStackId stack;
  NodeState state;
} Node;

typedef struct
{
  gint64 time_ns;
  gint64 id;
} Sample;

struct _StkV8Tree
{
  StkImport *import;
  StkBuilder *builder;
  StkIdMap numbers;
  GArray *nodes; /* by number */
  GArray *chain;
  GArray *samples;
  gint64 last_ns;
};

StkV8Tree *
stk_v8_tree_new (StkImport *import)
{
  StkV8Tree *self = g_new0 (StkV8Tree, 1);

  self->import = import;
  self->builder = import->builder;
  stk_id_map_init (&self->numbers);
  self->nodes = g_array_new (FALSE, TRUE, sizeof (Node));
  self->chain = g_array_new (FALSE, FALSE, sizeof (Node *));
  self->samples = g_array_new (FALSE, FALSE, sizeof (Sample));
  ((Node *) stk_array_slot (self->nodes, 0))->state = NODE_RESOLVED;
  return self;
}

void
stk_v8_tree_free (StkV8Tree *self)
{
  stk_id_map_clear (&self->numbers);
  g_array_unref (self->nodes);
  g_array_unref (self->chain);
  g_array_unref (self->samples);
  g_free (self);
}

StkFrameId
stk_v8_intern_frame (StkBuilder *builder, StkJson node)
{
  static const char *const labels[] = { "(idle)", "(program)", "(garbage collector)", NULL };
  StkJson call = stk_json_or (stk_json_get (node, "callFrame"), node);
  const char *name = stk_json_text (stk_json_get (call, "functionName"));
  const char *url = stk_json_text (stk_json_get (call, "url"));
  /* Lines count from 0, except in the old layout that has no call frames. */
  gint64 line =
      stk_add (stk_json_integer (stk_json_get (call, "lineNumber"), -1), call.items != node.items);
  StkModuleId script = stk_builder_intern_module (builder, url, NULL, 0);
  g_autofree char *path = g_filename_from_uri (url, NULL, NULL);
  g_autofree char *anonymous = NULL;
  StkFunction function = { .module = script, .language = STK_LANGUAGE_JAVASCRIPT };

  if (g_str_equal (name, "(root)"))
    return 0;
  if (g_strv_contains (labels, name))
    return stk_builder_intern_pseudo_frame (builder, name);

  if (*name == '\0' && *url != '\0')
    {
      const char *slash = strrchr (url, '/');

      name = anonymous = g_strdup_printf ("(anonymous %s:%" G_GINT64_FORMAT ")",
                                          slash != NULL ? slash + 1 : url, line);
    }
  function.name = stk_builder_intern (builder, *name != '\0' ? name : "(anonymous)");
  function.file = stk_builder_intern (builder, path != NULL ? path : url);
  function.line = stk_to_line (line);
  return stk_intern_source_frame (builder, &function, line);
}

static guint32
get_number (StkV8Tree *self, gint64 id)
{
  guint32 number = stk_id_map_intern (&self->numbers, id, 0);

  stk_array_slot (self->nodes, number);
  return number;
}

static Node *
get_node (StkV8Tree *self, gint64 id)
{
  return stk_array_slot (self->nodes, get_number (self, id));
}

void
stk_v8_tree_add_node (StkV8Tree *self, gint64 id, StkFrameId frame)
{
  Node *node = get_node (self, id);

  node->frame = frame;
  node->state = NODE_ADDED;
}

void
stk_v8_tree_set_parent (StkV8Tree *self, gint64 id, gint64 parent_id)
{
  guint32 parent = get_number (self, parent_id);

  get_node (self, id)->parent = parent;
}

void
stk_v8_tree_add_nodes (StkV8Tree *self, StkJson nodes)
{
  for (guint32 i = 0; i < stk_json_count (nodes) && stk_import_may_continue (self->import, 0); i++)
    {
      StkJson node = stk_json_at (nodes, i);
      StkJson parent = stk_json_get (node, "parent");
      StkJson children = stk_json_get (node, "children");
      gint64 id = stk_json_integer (stk_json_get (node, "id"), -1);

      stk_v8_tree_add_node (self, id, stk_v8_intern_frame (self->builder, node));
      if (stk_json_integer (parent, 0) > 0)
        stk_v8_tree_set_parent (self, id, stk_json_integer (parent, 0));
      for (guint32 j = 0; j < stk_json_count (children); j++)
        stk_v8_tree_set_parent (self, stk_json_integer (stk_json_at (children, j), -1), id);
    }
}

gboolean
stk_v8_tree_get_stack (StkV8Tree *self, gint64 id, StkStackId *stack)
{
  Node *node = get_node (self, id);

  /* Marking the way up as missing ends a cycle, and is the right state if it leads nowhere. */
  g_array_set_size (self->chain, 0);
  for (; node->state == NODE_ADDED; node = &g_array_index (self->nodes, Node, node->parent))
    {
      node->state = NODE_MISSING;
      g_array_append_val (self->chain, node);
    }
  *stack = node->stack;
  if (node->state != NODE_RESOLVED)
    return FALSE;

  for (guint i = self->chain->len; i-- > 0;)
    {
      node = g_array_index (self->chain, Node *, i);
      if (node->frame != 0)
        *stack = stk_builder_intern_stack (self->builder, *stack, node->frame);
      node->stack = *stack;
      node->state = NODE_RESOLVED;
    }
  return TRUE;
}

void
stk_v8_tree_add_sample (StkV8Tree *self, gint64 id, gint64 time_ns)
{
  Sample sample = { time_ns, id };

  g_array_append_val (self->samples, sample);
  self->last_ns = time_ns;
}

void
stk_v8_tree_add_samples (StkV8Tree *self, StkJson ids, StkJson deltas)
{
  for (guint32 i = 0; i < stk_json_count (ids) && stk_import_may_continue (self->import, 0); i++)
    stk_v8_tree_add_sample (
        self, stk_json_integer (stk_json_at (ids, i), -1),
        stk_add (self->last_ns,
                 stk_scale (stk_json_amount (stk_json_at (deltas, i), 0, self->builder),
                            STK_NS_PER_US)));
}

static int
compare_samples (gconstpointer a, gconstpointer b)
{
  return STK_COMPARE (((const Sample *) a)->time_ns, ((const Sample *) b)->time_ns);
}

/* "(program)" is all that V8 can't place, which includes waiting in its embedder. */
static StkThreadState
get_state (StkBuilder *builder, StkStackId stack)
{
  const StkProfile *profile = stk_builder_peek (builder);
  StkLocationId leaf = profile->frames[profile->stacks[stack].frame].location;
  const char *name = stk_profile_get_function_name (profile, profile->locations[leaf].function);

  if (g_str_equal (name, "(idle)"))
    return STK_STATE_POLL;
  return g_str_equal (name, "(program)") ? STK_STATE_UNKNOWN : STK_STATE_RUNNING;
}

void
stk_v8_tree_finish (
    StkV8Tree *self, StkThreadId thread, gint64 origin_ns, gint64 end_ns, gboolean has_weights)
{
  guint n_samples = self->samples->len;

  g_array_sort (self->samples, compare_samples); /* stably */
  for (guint i = 0; i < n_samples && stk_import_may_continue (self->import, 0); i++)
    {
      const Sample *sample = &g_array_index (self->samples, Sample, i);
      gint64 next_ns = i + 1 < n_samples ? stk_add (origin_ns, sample[1].time_ns) : end_ns;
      StkSample row = { .time_ns = stk_add (origin_ns, sample->time_ns),
                        .thread = thread,
                        .count = 1 };

      if (has_weights && next_ns > row.time_ns)
        row.span_ns = row.weight_ns = stk_subtract (next_ns, row.time_ns);
      if (!stk_v8_tree_get_stack (self, sample->id, &row.stack))
        stk_builder_add_notice (self->builder, "missing-stacks",
                                _ ("The file lacks the stacks of some samples."),
                                _ ("Save the profile again."));
      row.state = get_state (self->builder, row.stack);
      stk_builder_add_sample (self->builder, &row);
    }
  if (n_samples > 0)
    stk_builder_get_info (self->builder)->data |=
        STK_DATA_TIMES | STK_DATA_SAMPLES | (has_weights ? STK_DATA_WALL | STK_DATA_CPU : 0);
}
