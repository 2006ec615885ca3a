#include "cli/tests.h"

static void
test_wrong_calls (void)
{
  const char *path = stk_test_write ("calls.folded", "main;a 1\n", -1);

  stk_assert_contains (STOKER ("--help"), "report");
  g_assert_true (g_str_has_prefix (STOKER ("--version"), "stoker "));
  assert_fails (2, "did you mean “report”", "reprot");
  assert_fails (2, "stoker report --help", "report", path, "--frobnicate");
  assert_fails (2, "summary, functions", "report", path, "--view", "flames");
  assert_fails (2, "one file", "report");
  assert_fails (2, "backslash", "report", path, "--focus", "f(");
  assert_fails (2, "--from", "report", path, "--from", "soon");
  assert_fails (2, "--format", "export", path);
  assert_fails (2, "--fail-above", "diff", path, path, "--fail-above", "much");
  assert_fails (1, "it has samples", "report", path, "--metric", "cpu");
  assert_fails (1, "without times", "report", path, "--to", "1");
  assert_fails (1, "no allocations", "report", path, "--view", "heap", "--format", "json");
  assert_fails (1, "absent", "report", stk_test_scratch ("absent"));
  assert_fails (1, "--symbols", "report", path, "--symbols", path);
  assert_fails (1, "no display", path);
}

static void
test_full_output (void)
{
  const char *path = stk_test_write ("full.folded", "main;a 1\n", -1);
  const StkRun *run = run_stoker (1, STK_ARGV ("sh", "-c", "\"$0\" report \"$1\" >/dev/full",
                                               stk_test_built ("src/cli/stoker"), path));

  stk_assert_contains (run->err, "standard output");
}

static void
test_export (void)
{
  const char *path = stk_test_write ("export.folded", "main;a;b 3\nmain;c 1\n", -1);
  const char *capture = stk_test_scratch ("export.stoker");

  STOKER ("export", path, "--focus", "^a$", "-o", capture);
  g_assert_cmpstr (STOKER ("export", capture, "--format", "folded"), ==, "a;b 3\n");
  g_assert_cmpstr (STOKER ("export", path, "--format", "folded", "--drop", "c", "--invert"), ==,
                   "b;a;main 3\n");

  run_stoker (1, STK_ARGV ("stoker", "export", capture, "--hide", "a", "-o", capture));
  run_stoker (1, STK_ARGV ("stoker", "export", path, "--metric", "wall", "-o", capture));
  g_assert_cmpstr (STOKER ("export", capture, "--format", "folded"), ==, "a;b 3\n");
}

static void
test_merge (void)
{
  const char *first = stk_test_write ("first.folded", "main;a 3\n", -1);
  const char *second = stk_test_write ("second.folded", "main;a 4\n", -1);
  const char *merged = stk_test_scratch ("merged.stoker");

  STOKER ("merge", first, second, "-o", merged);
  g_assert_cmpstr (STOKER ("export", merged, "--format", "folded"), ==, "main;a 7\n");
  run_stoker (1, STK_ARGV ("stoker", "merge", first, second, "-o", second));
  assert_fails (2, "-o", "merge", first, second);
}

static void
test_diff (void)
{
  const char *before = stk_test_write ("before.folded", "main;a 50\nmain;b 50\n", -1);
  const char *after = stk_test_write ("after.folded", "main;a 45\nmain;b 50\nmain;c 15\n", -1);
  g_autoptr (JsonObject) result =
      stk_test_parse_json (STOKER ("diff", before, after, "--format", "json"));

  g_assert_cmpint (json_object_get_int_member (result, "after"), ==, 110);
  g_assert_cmpint (
      json_object_get_int_member (stk_test_find_row (result, "rows", "function", "a"), "before"),
      ==, 50);
  g_assert_cmpstr (STOKER ("diff", before, after, "--fail-above", "10%"), ==,
                   "Samples: 100 → 110 (+10 %)\n"
                   "\n"
                   "  Change         Before  After  Function\n"
                   "     +15    new             15  c\n"
                   "      -5  -10 %      50     45  a\n");
  stk_assert_contains (
      run_stoker (3, STK_ARGV ("stoker", "diff", before, after, "--fail-above", "9"))->err,
      "Regression");
  STOKER ("diff", before, after, "--fail-above", "0", "--drop", "c");
}

void
add_command_tests (void)
{
  g_test_add_func ("/commands/wrong-calls", test_wrong_calls);
  g_test_add_func ("/commands/full-output", test_full_output);
  g_test_add_func ("/commands/export", test_export);
  g_test_add_func ("/commands/merge", test_merge);
  g_test_add_func ("/commands/diff", test_diff);
}
