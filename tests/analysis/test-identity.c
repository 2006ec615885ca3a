#include "analysis/edit/trim.h"
#include "analysis/heap/cross-thread.h"
#include "analysis/metrics/weights.h"
#include "analysis/query/origin.h"
#include "analysis/query/runtime-work.h"
#include "analysis/query/stack-list.h"
#include "analysis/tests.h"
#include "analysis/trees/diff.h"
#include "analysis/trees/flame.h"
#include "profile/frames.h"

typedef struct
{
  const char *name;
  const char *module;
  const char *file;
  guint32 line;
  gint64 expected; /* an origin, or a number of samples */
  StkLanguage language;
} Case;

/* Function i + 1 is case i. If @nested, each calls the next. */
static StkProfile *
build (const Case *cases, guint n_cases, gboolean nested)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_SAMPLES, 0);
  StkStackId stack = 0;

  for (const Case *c = cases; c < cases + n_cases; c++)
    {
      StkFunction function = { stk_builder_intern (builder, c->name),
                               stk_builder_intern_module (builder, c->module, NULL, 0),
                               stk_builder_intern (builder, c->file), c->line, c->language };

      stack = stk_builder_intern_stack (builder, nested ? stack : 0,
                                        stk_intern_source_frame (builder, &function, c->line));
      stk_builder_add_sample (builder,
                              &(StkSample){ .stack = stack, .thread = MAIN, .count = c->expected });
    }
  return stk_builder_snapshot (builder);
}

static void
check_origins (const Case *cases, guint n_cases)
{
  g_autoptr (StkProfile) profile = build (cases, n_cases, TRUE);

  for (guint i = 0; i < n_cases; i++)
    if (stk_function_get_origin (profile, i + 1) != cases[i].expected)
      g_test_fail_printf ("%s is of %s origin", cases[i].name,
                          stk_origin_get_name (stk_function_get_origin (profile, i + 1)));
}

#define USER STK_ORIGIN_USER
#define LIBRARY STK_ORIGIN_LIBRARY
#define RUNTIME STK_ORIGIN_RUNTIME

static void
test_origins (void)
{
  static const Case cases[] = {
    { "cmd_log", "/usr/bin/git", NULL, 0, USER },
    { "fetch", "/usr/lib/git-core/git", NULL, 0, USER },
    { "inflate", "/usr/lib/x86_64-linux-gnu/libz.so.1", NULL, 0, LIBRARY },
    { "qsort", "/usr/lib/x86_64-linux-gnu/libc.so.6", NULL, 0, RUNTIME },
    { "_int_malloc", "/opt/static", NULL, 0, RUNTIME },
    { "sleep", "/opt/app", "/src/animal.c", 1, USER },

    { "core::Cache::add(int)", "/opt/app", "/src/core.cc", 1, USER },
    { "core::Cache::add(int)", "/opt/stripped", NULL, 0, USER },
    { "alloc::Pool::grow", "/opt/stripped", NULL, 0, USER },
    { "std::vector<int>::resize(unsigned long)", "/opt/stripped", NULL, 0, RUNTIME },
    { "std::hash<Key>::operator()(Key) const", "/opt/app", "/src/key.h", 1, USER },
    { "std::sort<int*>(int*, int*)", "/opt/app", "/usr/include/c++/12/bits/stl_algo.h", 1,
      RUNTIME },
    { "Eigen::run()", "/opt/app", "/usr/include/eigen3/Eigen/Core.h", 1, LIBRARY },
    { "parse", "/opt/app", "/src/third_party/yaml/parse.c", 1, LIBRARY },

    { "core::ptr::drop_in_place<app::Tree>", "/opt/rust", NULL, 0, RUNTIME },
    { "alloc::raw_vec::finish_grow", "/opt/rust", NULL, 0, RUNTIME },
    { "<app::Tree as core::fmt::Debug>::fmt", "/opt/rust", NULL, 0, USER },
    { "app::walk", "/opt/rust", "/src/app/src/main.rs", 1, USER },
    { "a::b", "/opt/rust", "/home/u/.cargo/registry/src/x-1/memchr-2.7.1/src/a.rs", 1, LIBRARY },
    { "core::iter::sum", "/opt/rust", "/rustc/abc/library/core/src/iter.rs", 1, RUNTIME },

    { "runtime.main", "/opt/go", NULL, 0, RUNTIME },
    { "crypto/sha256.block", "/opt/go", NULL, 0, RUNTIME },
    { "sort.Slice", "/opt/go", "/usr/local/go/src/sort/slice.go", 1, RUNTIME },
    { "shop/internal/db.Load", "/opt/go", "/src/shop/internal/db/db.go", 1, USER },
    { "go.example/shop.Run", "/opt/go", "/src/shop/run.go", 1, USER },
    { "x.example/y.Do", "/opt/go", "/home/u/go/pkg/mod/x.example/y@v1.2.0/do.go", 1, LIBRARY },

    { "_PyEval_EvalFrameDefault", "/usr/bin/python3.11", NULL, 0, RUNTIME },
    { "free", NULL, "/src/pool.py", 1, USER },
    { "loads", NULL, "/usr/lib/python3.11/json/__init__.py", 1, RUNTIME },
    { "get", NULL, "/v/lib/python3.11/site-packages/requests/api.py", 1, LIBRARY },
    { "get (/usr/lib/python3/dist-packages/yaml/x.py:3)", NULL, NULL, 0, LIBRARY },
    { "wait", NULL, "/v/lib/python3.11/threading.py", 1, RUNTIME },
    { "dgemm", "/v/lib/libopenblas.so", NULL, 0, LIBRARY },
    { "dot", "/v/lib/python3.11/site-packages/numpy/core/_x.so", NULL, 0, LIBRARY },

    { "render", NULL, "/src/app.js", 1, USER },
    { "map", NULL, "/src/node_modules/lodash/map.js", 1, LIBRARY },
    { "readFileSync", NULL, "node:fs", 1, RUNTIME, STK_LANGUAGE_JAVASCRIPT },
    { "stringify", NULL, NULL, 0, RUNTIME, STK_LANGUAGE_JAVASCRIPT },
    { "JS:*emit node:events:466:44", "[jit]", NULL, 0, RUNTIME },
    { "Start", "/opt/js/lib/libnode.so.137", NULL, 0, RUNTIME },
    { "uv_run", "/opt/js/lib/libuv.so.1", NULL, 0, LIBRARY },

    { "java/lang/Thread.run", NULL, NULL, 0, RUNTIME },
    { "java.util.HashMap.get", NULL, NULL, 0, RUNTIME },
    { "org.apache.commons.Text.wrap", NULL, NULL, 0, LIBRARY },
    { "com.shop.Cart.total", NULL, NULL, 0, USER },

    { "total", NULL, "/src/cart.rb", 1, USER },
    { "parse", NULL, "/usr/lib/ruby/3.1.0/json/common.rb", 1, RUNTIME },
    { "call", NULL, "/usr/lib/ruby/gems/3.1.0/gems/rack-2.2.4/lib/rack.rb", 1, LIBRARY },
    { "total", NULL, "/src/Cart.php", 1, USER },
    { "render", NULL, "/src/vendor/twig/twig/src/Template.php", 1, LIBRARY },
  };

  check_origins (cases, G_N_ELEMENTS (cases));
}

static void
test_installed_program (void)
{
  static const Case cases[] = {
    { "<module>", NULL, "/v/bin/black", 1, USER, STK_LANGUAGE_PYTHON },
    { "main", NULL, "/v/lib/python3.11/site-packages/black/__init__.py", 1, USER },
    { "__init__", NULL, "<string>", 1, USER, STK_LANGUAGE_PYTHON },
    { "invoke", NULL, "/v/lib/python3.11/site-packages/click/core.py", 1, LIBRARY },
    { "split", NULL, "/v/lib/python3.11/site-packages/black/lines.py", 1, USER },
  };

  check_origins (cases, G_N_ELEMENTS (cases));
}

static const Case namesakes[] = {
  { "step", "p", "/old/a.c", 2, 1 },    { "step", "p", "/old/b.c", 2, 2 },
  { "run", "p", "/old/app.js", 10, 3 }, { "run", "p", "/old/app.js", 20, 4 },
  { "init", "p", "/old/x/m.c", 1, 5 },  { "init", "p", "/old/y/m.c", 1, 6 },
  { "only", "p", "/old/a.c", 9, 7 },
};

static void
test_labels (void)
{
  static const char *const labels[] = {
    "step (a.c)",   "step (b.c)", "run (app.js:10)", "run (app.js:20)", "init (x/m.c)",
    "init (y/m.c)", "only",
  };
  g_autoptr (StkProfile) profile = build (namesakes, G_N_ELEMENTS (namesakes), FALSE);

  for (StkFunctionId id = 1; id <= G_N_ELEMENTS (labels); id++)
    {
      assert_function (profile, id, labels[id - 1]);
      g_assert_cmpstr (stk_function_get_plain_name (profile, id), ==, namesakes[id - 1].name);
      g_assert_cmpuint (stk_function_find (profile, labels[id - 1], "p"), ==, id);
    }
}

static StkDiff *
compare_with_namesakes (const StkProfile *after)
{
  g_autoptr (StkProfile) before = build (namesakes, G_N_ELEMENTS (namesakes), FALSE);
  g_autoptr (StkSelection) all = stk_selection_new (NULL);

  return stk_diff_new (before, all, after, all, NULL, NULL);
}

static void
test_diff_across_builds (void)
{
  /* The first `run` has moved to where the second was. */
  static const Case moved[] = {
    { "init", "q", "/new/y/m.c", 4, 60 },  { "init", "q", "/new/x/m.c", 8, 50 },
    { "step", "q", "/new/b.c", 7, 20 },    { "step", "q", "/new/a.c", 5, 10 },
    { "run", "q", "/new/app.js", 30, 40 }, { "run", "q", "/new/app.js", 20, 30 },
    { "only", "q", "/new/c.c", 1, 70 },
  };
  g_autoptr (StkProfile) after = build (moved, G_N_ELEMENTS (moved), FALSE);
  g_autoptr (StkDiff) diff = compare_with_namesakes (after);

  g_assert_cmpuint (diff->rows->len, ==, G_N_ELEMENTS (moved));
  for (guint i = 0; i < diff->rows->len; i++)
    g_assert_cmpint (g_array_index (diff->rows, StkDiffRow, i).self_after, ==,
                     10 * g_array_index (diff->rows, StkDiffRow, i).self_before);
}

static void
test_diff_with_bare_names (void)
{
  g_autoptr (StkProfile) after = fixture_from_folded ("step 3\nrun 7\ninit 11\nonly 7\n");
  g_autoptr (StkDiff) diff = compare_with_namesakes (after);

  g_assert_cmpuint (diff->rows->len, ==, 4);
  for (guint i = 0; i < diff->rows->len; i++)
    g_assert_cmpint (g_array_index (diff->rows, StkDiffRow, i).self_after, ==,
                     g_array_index (diff->rows, StkDiffRow, i).self_before);
}

#define GTK "@/usr/lib/libgtk-4.so.1"
#define GOBJECT "@/usr/lib/libgobject-2.0.so.0"
#define MIXED_STACK                                                                                \
  "_start;main;run" GTK ";draw" GTK ";emit" GOBJECT ";paint" GTK ";on_draw;+std::sort;malloc"

static char *
join_names (const StkProfile *profile, const StkSelection *selection, StkStackId stack)
{
  g_autoptr (GArray) functions = stk_stack_list_functions (profile, selection, stack);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < functions->len; i++)
    g_string_append_printf (
        text, "%s%s", i > 0 ? ";" : "",
        stk_function_get_name (profile, g_array_index (functions, StkFunctionId, i)));
  return g_string_free (text, FALSE);
}

static void
check_fold (const StkProfile *profile, const StkSelection *selection, const char *expected)
{
  g_autoptr (StkCallTree) tree = stk_call_tree_new (profile, selection, NULL, NULL);
  g_autofree char *line = g_strconcat (expected, " 5\n", NULL);

  assert_takes (fixture_fold_tree (tree), line);
  assert_takes (join_names (profile, selection, profile->samples[0].stack), expected);
}

static void
test_folds (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (MIXED_STACK " 5\n");
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  stk_selection_collapse (selection, "libgtk-4");
  check_fold (profile, selection, "_start;main;run;emit;paint;on_draw;std::sort;malloc");
  stk_selection_set_own_code (selection, TRUE);
  check_fold (profile, selection, "main;on_draw");
  stk_selection_set_own_code (selection, FALSE);
  stk_selection_collapse (selection, "stdlib");
  check_fold (profile, selection, "_start;main;run;emit;paint;on_draw;std::sort");
}

static void
test_own_code_comes_last (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (MIXED_STACK " 5\nmain;other 3\n");
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkCallTree) tree = NULL;

  stk_selection_set_own_code (selection, TRUE);
  stk_selection_add_pattern (selection, STK_TRANSFORM_FOCUS, "^emit$", NULL);
  tree = stk_call_tree_new (profile, selection, NULL, NULL);
  assert_takes (fixture_fold_tree (tree), "on_draw 5\n");
}

static void
test_own_code_of_frees (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_HEAP | STK_DATA_HEAP_THREADS, MS);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkCrossThreadReport) report = NULL;
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkProfile) trimmed = NULL;

  fixture_free (builder, WORKER, "take;std::pop;free", 2,
                fixture_allocate (builder, MAIN, "give;std::push;malloc", 1, 8));
  fixture_free (builder, WORKER, "take;std::erase;free", 4,
                fixture_allocate (builder, MAIN, "give;std::grow;malloc", 3, 8));
  profile = stk_builder_snapshot (builder);
  stk_selection_set_own_code (selection, TRUE);

  report = stk_cross_thread_report_new (profile, selection, NULL, NULL);
  g_assert_cmpuint (report->rows->len, ==, 1);
  trimmed = stk_trim (profile, selection, NULL, NULL);
  assert_takes (join_names (trimmed, NULL, trimmed->frees[1].stack), "take");
}

static void
test_colors_tell_origins (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded (MIXED_STACK " 5\n");
  const char *const names[] = { "main", "run", "emit", "malloc" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    for (guint j = 0; j < i; j++)
      {
        StkColor a =
            stk_function_get_color (profile, stk_function_find (profile, names[i], NULL), FALSE);
        StkColor b =
            stk_function_get_color (profile, stk_function_find (profile, names[j], NULL), FALSE);

        g_assert_cmpfloat (ABS (a.red - b.red) + ABS (a.green - b.green) + ABS (a.blue - b.blue), >,
                           0.12);
      }
}

static void
test_runtime_work (void)
{
  g_autoptr (StkProfile) profile = fixture_from_folded ("main;parse 55\n"
                                                        "main;parse;[garbage collection];free 11\n"
                                                        "main;[garbage collection];finalize 5\n"
                                                        "[runtime];[garbage collection] 20\n"
                                                        "[compilation];malloc 4\n"
                                                        "[runtime];malloc 5\n");
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkWeights) weights = stk_weights_get (profile, selection, NULL, NULL);
  StkRuntimeWorkSums sums;
  gint64 background = 0;

  g_assert_true (stk_runtime_work_sum (profile, selection, &sums, NULL, NULL));
  g_assert_cmpint (sums.values[STK_RUNTIME_WORK_NONE], ==, 60);
  g_assert_cmpint (sums.values[STK_RUNTIME_WORK_GARBAGE_COLLECTION], ==, 31);
  g_assert_cmpint (sums.values[STK_RUNTIME_WORK_COMPILATION], ==, 4);
  g_assert_cmpint (sums.values[STK_RUNTIME_WORK_UPKEEP], ==, 5);
  for (StkStackId stack = 0; stack < profile->n_stacks; stack++)
    if (stk_stack_work_is_background (stk_stack_works_get (profile)[stack]))
      background += weights->of_stack[stack];
  g_assert_cmpint (background, ==, 29);
}

void
add_identity_tests (void)
{
  g_test_add_func ("/identity/runtime-work", test_runtime_work);
  g_test_add_func ("/own-code/folds", test_folds);
  g_test_add_func ("/own-code/comes-last", test_own_code_comes_last);
  g_test_add_func ("/own-code/of-frees", test_own_code_of_frees);
  g_test_add_func ("/own-code/colors", test_colors_tell_origins);
  g_test_add_func ("/identity/origins", test_origins);
  g_test_add_func ("/identity/installed-program", test_installed_program);
  g_test_add_func ("/identity/labels", test_labels);
  g_test_add_func ("/identity/diff-across-builds", test_diff_across_builds);
  g_test_add_func ("/identity/diff-with-bare-names", test_diff_with_bare_names);
}
