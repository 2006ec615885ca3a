/* V8's .cpuprofile and .heapprofile. The old layout of the first is also that of the second, a tree
 * nested under "head", so one reader serves both.
 */
#include "config.h"

#include <glib/gi18n.h>

#include "analysis/metrics/metric.h"
#include "formats/format.h"
#include "formats/io/import.h"
#include "formats/v8/v8-tree.h"

typedef struct
{
  StkJson node;
  gint64 id;
} Visit;

/* Adds the nested nodes to @tree, and lists them. Only CPU profiles can be relied on for ids. */
static GArray *
add_nested_nodes (StkBuilder *builder, StkV8Tree *tree, StkJson head, gboolean has_ids)
{
  GArray *visits = g_array_new (FALSE, FALSE, sizeof (Visit));
  Visit visit = { head, has_ids ? stk_json_integer (stk_json_get (head, "id"), 0) : 0 };

  g_array_append_val (visits, visit);
  for (guint i = 0; i < visits->len; i++)
    {
      Visit parent = g_array_index (visits, Visit, i);
      StkJson children = stk_json_get (parent.node, "children");

      stk_v8_tree_add_node (tree, parent.id, stk_v8_intern_frame (builder, parent.node));
      for (guint32 j = 0; j < stk_json_count (children); j++)
        {
          visit.node = stk_json_at (children, j);
          visit.id = has_ids ? stk_json_integer (stk_json_get (visit.node, "id"), -1) : visits->len;
          stk_v8_tree_set_parent (tree, visit.id, parent.id);
          g_array_append_val (visits, visit);
        }
    }
  return visits;
}

static void
add_total (StkBuilder *builder, StkV8Tree *tree, Visit visit, const char *key, StkColumnId column)
{
  StkValue value = { .value =
                         stk_round (stk_json_amount (stk_json_get (visit.node, key), 0, builder)),
                     .column = column };

  stk_v8_tree_get_stack (tree, visit.id, &value.stack);
  if (value.value != 0)
    stk_builder_add_value (builder, &value);
}

/* For a profile whose numbers stand in its nodes, under @key. */
static void
add_totals (StkBuilder *builder, StkV8Tree *tree, StkJson root, const char *key, StkColumnId column)
{
  g_autoptr (GArray) visits = NULL;
  StkJson nodes = stk_json_get (root, "nodes");

  for (guint32 i = 0; i < stk_json_count (nodes); i++)
    {
      StkJson node = stk_json_at (nodes, i);

      add_total (builder, tree, (Visit){ node, stk_json_integer (stk_json_get (node, "id"), -1) },
                 key, column);
    }
  if (stk_json_exists (nodes))
    return;

  visits = add_nested_nodes (builder, tree, stk_json_get (root, "head"), FALSE);
  for (guint i = 0; i < visits->len; i++)
    add_total (builder, tree, g_array_index (visits, Visit, i), key, column);
}

static void
add_samples (StkImport *import, StkV8Tree *tree, StkJson root)
{
  StkJson head = stk_json_get (root, "head");
  StkJson ids = stk_json_get (root, "samples");
  StkJson deltas = stk_json_get (root, "timeDeltas");
  StkJson times = stk_json_get (root, "timestamps");
  gint64 unit_ns = stk_json_exists (head) ? STK_NS_PER_S : STK_NS_PER_US;
  gint64 start_ns =
      stk_scale (stk_json_amount (stk_json_get (root, "startTime"), 0, import->builder), unit_ns);
  gint64 end_ns =
      stk_scale (stk_json_amount (stk_json_get (root, "endTime"), 0, import->builder), unit_ns);
  gint64 duration_ns = MAX (stk_round ((double) end_ns - (double) start_ns), 0);
  StkThreadId thread = stk_builder_add_thread (import->builder, 0, 0, "JavaScript", 0);
  guint32 n_samples = stk_json_count (ids);

  if (stk_json_exists (head))
    g_array_unref (add_nested_nodes (import->builder, tree, head, TRUE));

  if (stk_json_exists (deltas))
    stk_v8_tree_add_samples (tree, ids, deltas);
  else
    for (guint32 i = 0; i < n_samples; i++)
      {
        /* The oldest files have no times at all, but their samples are evenly spaced. */
        double time_ns =
            stk_json_exists (times)
                ? stk_json_amount (stk_json_at (times, i), 0, import->builder) * STK_NS_PER_US
                      - (double) start_ns
                : (double) duration_ns * i / n_samples;

        stk_v8_tree_add_sample (tree, stk_json_integer (stk_json_at (ids, i), -1),
                                stk_round (time_ns));
      }
  stk_v8_tree_finish (tree, thread, 0, duration_ns, TRUE);
  if (stk_import_may_continue (import, 0)
      && stk_builder_peek (import->builder)->samples[0].time_ns < 0)
    stk_import_start_at_zero (import);
}

static gboolean
read_v8 (StkImport *import, GError **error)
{
  StkBuilder *builder = import->builder;
  g_autoptr (StkV8Tree) tree = stk_v8_tree_new (import);
  g_auto (StkArena) arena = { 0 };
  StkJson root, deltas;
  guint32 n_samples;

  if (!stk_json_read (import, NULL, &arena, &root, error))
    return FALSE;

  /* The inspector's reply to "stop" wraps it. */
  root = stk_json_or (stk_json_get (root, "profile"), root);
  if (stk_json_exists (stk_json_get (stk_json_get (root, "head"), "selfSize")))
    {
      stk_builder_set_format (builder, "heapprofile");
      add_totals (
          builder, tree, root, "selfSize",
          stk_builder_intern_column (builder, STK_METRIC_LEAKED_BYTES, STK_UNIT_BYTES, TRUE));
      return TRUE;
    }

  n_samples = stk_json_count (stk_json_get (root, "samples"));
  deltas = stk_json_get (root, "timeDeltas");
  if (!stk_json_exists (stk_json_or (stk_json_get (root, "nodes"), stk_json_get (root, "head"))))
    return stk_fail_damaged (error, _ ("it has no nodes"));
  if (stk_json_exists (deltas) && stk_json_count (deltas) < n_samples)
    return stk_fail_damaged (error, _ ("it has %u samples but %u times"), n_samples,
                             stk_json_count (deltas));

  stk_v8_tree_add_nodes (tree, stk_json_get (root, "nodes"));
  stk_builder_set_property (builder, STK_PROPERTY_DEFAULT_METRIC,
                            n_samples > 0 ? STK_METRIC_CPU : STK_METRIC_SAMPLES);
  if (n_samples > 0)
    add_samples (import, tree, root);
  else
    add_totals (builder, tree, root, "hitCount",
                stk_builder_intern_column (builder, STK_METRIC_SAMPLES, STK_UNIT_COUNT, FALSE));
  return TRUE;
}

const StkFormat stk_format_v8 = {
  .name = "cpuprofile",
  .title = N_ ("V8 CPU or heap profile"),
  .json_paths =
      (const char *const[]){
          "nodes[].callFrame",
          "timeDeltas",
          "head.callFrame",
          "head.functionName",
          "head.selfSize",
          "head.children[].children",
          "profile.nodes[].callFrame",
          "profile.head.callFrame",
          NULL,
      },
  .read = read_v8,
};
