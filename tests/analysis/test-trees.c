#include <math.h>

#include "analysis/tests.h"
#include "analysis/trees/flame.h"
#include "analysis/trees/functions.h"
#include "base/error.h"

static StkCallTree *
build_tree (const StkProfile *profile, gboolean invert)
{
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  selection->invert = invert;
  return stk_call_tree_new (profile, selection, NULL, NULL);
}

static char *
transform (const char *folded, StkTransformKind kind, const char *pattern)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (folded);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkCallTree) tree = NULL;

  g_assert_true (stk_selection_add_pattern (selection, kind, pattern, NULL));
  tree = stk_call_tree_new (profile, selection, NULL, NULL);
  return fixture_fold_tree (tree);
}

static void
test_transforms (void)
{
  const char *stacks = "main;a;b 1\nmain;c;a;b 2\nmain;c 4\n";

  assert_takes (transform (stacks, STK_TRANSFORM_FOCUS, "^a"), "a;b 3\n");
  assert_takes (transform (stacks, STK_TRANSFORM_DROP, "c"), "main;a;b 1\n");
  assert_takes (transform (stacks, STK_TRANSFORM_HIDE, "c"), "main 4\nmain;a;b 3\n");
  assert_takes (transform (stacks, STK_TRANSFORM_HIDE, "."), "[unknown] 7\n");
  assert_takes (transform ("m;f;f;f;x 1\nm;f;g;f;g 2\n", STK_TRANSFORM_FOLD_RECURSION, NULL),
                "m;f;g 2\nm;f;x 1\n");
}

static void
test_inlines (void)
{
  g_autoptr (StkProfile) profile =
      fixture_from_folded ("main:1;+small:5 1\nmain:2;big 2\nmain:3;big 3\n");
  g_autoptr (StkCallTree) tree = build_tree (profile, FALSE);

  assert_takes (fixture_fold_tree (tree), "main;big 5\nmain;small 1\n");
  g_assert_cmpuint (tree->n_nodes, ==, 4);
  g_assert_cmpuint (tree->nodes[2].flags, ==, 0);
  g_assert_cmpuint (tree->nodes[3].flags, ==, STK_NODE_INLINED);
}

static void
test_recursion_counts_once (void)
{
  g_autoptr (StkProfile) profile =
      fixture_from_folded ("main;f:3;f:3;f:3;f:3;f:7 6\nmain;f:3;f:3;f:3;f:3;f:9;g 4\n");
  g_autoptr (StkSelection) all = stk_selection_new (NULL);
  g_autoptr (StkFunctionList) list = stk_function_list_new (profile, all, NULL, NULL);
  const StkFunctionCost *top = &g_array_index (list->rows, StkFunctionCost, 0);
  g_autoptr (StkFunctionDetails) details =
      stk_function_details_new (profile, all, top->function, NULL, NULL);
  const StkFunctionCost *callees = (const StkFunctionCost *) details->callees->data;
  const StkLineCost *lines = (const StkLineCost *) details->lines->data;

  assert_function (profile, top->function, "f");
  g_assert_cmpint (top->self, ==, 6);
  g_assert_cmpint (top->total, ==, 10);
  g_assert_cmpint (details->cost.total, ==, 10);
  g_assert_cmpuint (details->callers->len, ==, 2);
  g_assert_cmpint (g_array_index (details->callers, StkFunctionCost, 0).total, ==, 10);
  g_assert_cmpint (callees[0].total, ==, 10);
  g_assert_cmpint (callees[1].total, ==, 4);

  g_assert_cmpuint (details->lines->len, ==, 3);
  g_assert_true (lines[0].line == 3 && lines[0].self == 0 && lines[0].total == 10);
  g_assert_true (lines[1].line == 7 && lines[1].self == 6 && lines[1].total == 6);
  g_assert_true (lines[2].line == 9 && lines[2].self == 0 && lines[2].total == 4);
  g_assert_cmpstr (profile->strings[details->file], ==, "/src/app.c");
}

static void
test_hidden_callee_charges_its_line (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded ("main;f:9;g 4\nother;f:2 1\n");
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkFunctionDetails) details = NULL;

  stk_selection_add_function (selection, STK_TRANSFORM_HIDE, profile,
                              stk_function_find (profile, "g", NULL));
  stk_selection_add_pattern (selection, STK_TRANSFORM_DROP, "other", NULL);
  details = stk_function_details_new (profile, selection, stk_function_find (profile, "f", NULL),
                                      NULL, NULL);
  g_assert_cmpuint (details->lines->len, ==, 1);
  g_assert_cmpint (g_array_index (details->lines, StkLineCost, 0).self, ==, 4);
}

static void
test_deep_stack (void)
{
  const guint depth = 100000;
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_SAMPLES, 0);
  g_autoptr (StkSelection) folded = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkFunctionList) list = NULL;
  StkStackId stack = 0;

  for (guint i = 0; i < depth; i++)
    {
      g_autofree char *name = g_strdup_printf ("f%u", i);

      stack = stk_builder_intern_stack (builder, stack,
                                        stk_builder_intern_pseudo_frame (builder, name));
    }
  stk_builder_add_sample (builder, &(StkSample){ .stack = stack, .count = 1 });
  profile = stk_builder_snapshot (builder);

  for (int invert = FALSE; invert <= TRUE; invert++)
    {
      g_autoptr (StkCallTree) tree = build_tree (profile, invert);
      g_autoptr (GArray) boxes = stk_flame_layout (tree, &(StkFlameView){ 0, 1, 1000, 1 });

      g_assert_cmpuint (tree->max_depth, ==, depth);
      g_assert_cmpuint (boxes->len, ==, depth + 1);
    }
  stk_selection_add_pattern (folded, STK_TRANSFORM_FOLD_RECURSION, NULL, NULL);
  list = stk_function_list_new (profile, folded, NULL, NULL);
  g_assert_cmpuint (list->rows->len, ==, depth);
}

static void
test_empty (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);

  for (int invert = FALSE; invert <= TRUE; invert++)
    {
      g_autoptr (StkCallTree) tree = build_tree (profile, invert);
      g_autoptr (GArray) boxes = stk_flame_layout (tree, &(StkFlameView){ 0, 1, 1000, 1 });
      double start;
      double end;

      g_assert_cmpuint (tree->n_nodes, ==, 1);
      g_assert_cmpuint (boxes->len, ==, 0);
      g_assert_cmpuint (stk_flame_hit_test (tree, 0.5, 0), ==, STK_NODE_NONE);
      stk_flame_get_extent (tree, STK_NODE_ROOT, &start, &end);
      g_assert_true (start == 0 && end == 1);
    }
}

static void
test_foreign_values (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkColumnId change = stk_builder_intern_column (builder, "change", STK_UNIT_BYTES, FALSE);
  StkColumnId huge = stk_builder_intern_column (builder, "cpu", STK_UNIT_COUNT, FALSE);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkCallTree) tree = NULL;

  stk_builder_add_value (builder, &(StkValue){ 0, 5, change, fixture_stack (builder, "main;a") });
  stk_builder_add_value (builder, &(StkValue){ 0, -7, change, fixture_stack (builder, "main;b") });
  for (int i = 0; i < 3; i++)
    stk_builder_add_value (builder,
                           &(StkValue){ 0, G_MAXINT64, huge, fixture_stack (builder, "main") });
  profile = stk_builder_snapshot (builder);

  tree = build_tree (profile, FALSE);
  g_assert_cmpint (tree->nodes[0].total, ==, -2);
  g_assert_cmpint (tree->nodes[0].weight, ==, 12);
  g_assert_cmpstr (stk_call_tree_get_name (tree, 2), ==, "b");
  g_assert_null (stk_metric_find (profile, STK_METRIC_CPU, NULL));
  g_assert_cmpint (fixture_total (profile, NULL, "cpu (count)"), ==, G_MAXINT64);
}

static void
test_failures (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded ("main 1\n");
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_WALL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) missing = NULL;
  g_autoptr (GError) cancelled = NULL;

  g_assert_null (stk_call_tree_new (profile, selection, NULL, &missing));
  g_assert_error (missing, STK_ERROR, STK_ERROR_NO_DATA);
  stk_assert_contains (missing->message, "it has samples");

  stk_selection_set_metric (selection, NULL);
  g_cancellable_cancel (cancellable);
  g_assert_null (stk_call_tree_new (profile, selection, cancellable, &cancelled));
  g_assert_error (cancelled, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpint (fixture_total (profile, selection, NULL), ==, 1);
}

static void
test_flame (void)
{
  g_autoptr (StkProfile) profile =
      fixture_from_folded ("main;a;a 60\nmain;b;a 29\nmain;c(int) 1\nmain 10\n");
  g_autoptr (StkCallTree) tree = build_tree (profile, FALSE);
  g_autoptr (GArray) zoomed = stk_flame_layout (tree, &(StkFlameView){ 0.5, 1, 100, 3, 2, 1 });
  g_autoptr (StkFlameSearch) search = stk_flame_search_new (tree, "^A");
  g_autoptr (StkFlameSearch) literal = stk_flame_search_new (tree, "c(in");
  const StkFlameBox *boxes = (const StkFlameBox *) zoomed->data;
  double start;
  double end;

  g_assert_cmpuint (zoomed->len, ==, 2);
  g_assert_true (boxes[0].x == 0 && boxes[0].width == 20 && boxes[1].x == 20
                 && boxes[1].width == 58);
  g_assert_cmpuint (stk_flame_hit_test (tree, 0.7, 2), ==, boxes[1].node);
  g_assert_cmpuint (stk_flame_hit_test (tree, 0.95, 2), ==, STK_NODE_NONE);
  stk_flame_get_extent (tree, stk_flame_hit_test (tree, 0.7, 3), &start, &end);
  g_assert_cmpfloat_with_epsilon (start, 0.6, 1e-9);
  g_assert_cmpfloat_with_epsilon (end, 0.89, 1e-9);
  g_assert_cmpint (search->total, ==, 89);
  g_assert_cmpuint (search->n_nodes, ==, 3);
  g_assert_cmpint (literal->total, ==, 1);
}

static double
get_luminance (StkColor color)
{
  return 0.2126 * pow (color.red, 2.2) + 0.7152 * pow (color.green, 2.2)
         + 0.0722 * pow (color.blue, 2.2);
}

static void
test_colors_are_legible (void)
{
  g_autoptr (GString) folded = g_string_new (NULL);
  g_autoptr (StkProfile) profile = NULL;

  for (int i = 0; i < 200; i++)
    g_string_append_printf (folded, "f%d@lib%d.so 1\n", i, i);
  profile = fixture_from_folded (folded->str);

  /* WCAG asks for a contrast of 4.5. */
  for (StkFunctionId function = 0; function < profile->n_functions; function++)
    {
      g_assert_cmpfloat ((get_luminance (stk_function_get_color (profile, function, FALSE)) + 0.05)
                             / 0.05,
                         >, 4.5);
      g_assert_cmpfloat (
          1.05 / (get_luminance (stk_function_get_color (profile, function, TRUE)) + 0.05), >, 4.5);
    }
}

static void
test_find_same (void)
{
  g_autoptr (StkProfile) early = fixture_from_folded ("main;a;x 1\n");
  g_autoptr (StkProfile) late = fixture_from_folded ("main;b 5\nmain;a;y 1\n");
  g_autoptr (StkCallTree) before = build_tree (early, FALSE);
  g_autoptr (StkCallTree) after = build_tree (late, FALSE);
  gboolean exact;

  g_assert_cmpstr (
      stk_call_tree_get_name (after, stk_call_tree_find_same (after, before, 3, &exact)), ==, "a");
  g_assert_false (exact);
}

/* Enough samples to be split between processors. Each range starts from the one before it. */
static void
test_many_samples (void)
{
  static const gint64 ranges[][2] = {
    { 0, 450003 }, { 0, 300000 }, { 30000, 330000 }, { 3000, 270000 }, { 420000, 420003 },
  };
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_CPU, 0);
  const StkStackId stacks[] = { fixture_stack (builder, "m;a"), fixture_stack (builder, "m;b"),
                                fixture_stack (builder, "m;b") };
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkProfile) profile = NULL;

  for (gint64 i = 0; i < ranges[0][1]; i++)
    stk_builder_add_sample (builder, &(StkSample){ i, 1, 1, stacks[i % 3], MAIN, 1 });
  profile = stk_builder_snapshot (builder);

  for (guint i = 0; i < G_N_ELEMENTS (ranges); i++)
    {
      int third = (int) (ranges[i][1] - ranges[i][0]) / 3;
      g_autofree char *expected = g_strdup_printf ("m;a %d\nm;b %d\n", third, 2 * third);
      g_autoptr (StkCallTree) tree = NULL;

      selection->from_ns = ranges[i][0];
      selection->to_ns = ranges[i][1];
      tree = stk_call_tree_new (profile, selection, NULL, NULL);
      assert_takes (fixture_fold_tree (tree), expected);
    }
}

static void
test_siblings_are_heaviest_first (void)
{
  const guint n_siblings = 1000;
  g_autoptr (GString) folded = g_string_new (NULL);
  g_autoptr (StkProfile) profile = NULL;

  for (guint i = 0; i < n_siblings; i++)
    g_string_append_printf (folded, "f%u %u\n", i, 1 + i * 7919 % 101);
  profile = fixture_from_folded (folded->str);

  for (gboolean invert = FALSE; invert <= TRUE; invert++)
    {
      g_autoptr (StkCallTree) tree = build_tree (profile, invert);

      g_assert_cmpuint (tree->n_nodes, ==, 1 + n_siblings);
      for (const StkNode *node = tree->nodes + 2; node < tree->nodes + tree->n_nodes; node++)
        g_assert_true (node[-1].weight > node->weight
                       || (node[-1].weight == node->weight && node[-1].function < node->function));
    }
}

void
add_tree_tests (void)
{
  g_test_add_func ("/trees/transforms", test_transforms);
  g_test_add_func ("/trees/inlines", test_inlines);
  g_test_add_func ("/trees/recursion-counts-once", test_recursion_counts_once);
  g_test_add_func ("/trees/hidden-callee-charges-its-line", test_hidden_callee_charges_its_line);
  g_test_add_func ("/trees/deep-stack", test_deep_stack);
  g_test_add_func ("/trees/many-samples", test_many_samples);
  g_test_add_func ("/trees/siblings-are-heaviest-first", test_siblings_are_heaviest_first);
  g_test_add_func ("/trees/empty", test_empty);
  g_test_add_func ("/trees/foreign-values", test_foreign_values);
  g_test_add_func ("/trees/failures", test_failures);
  g_test_add_func ("/trees/find-same", test_find_same);
  g_test_add_func ("/flame/geometry-and-search", test_flame);
  g_test_add_func ("/flame/colors-are-legible", test_colors_are_legible);
}
