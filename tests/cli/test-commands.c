#include <sys/stat.h>
#include <unistd.h>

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
test_files_are_kept (void)
{
  static const char *const formats[] = { "folded", "pprof", "firefox", "speedscope",
                                         "syscap", "svg",   "stoker",  "folded" };
  static const char *const precious[] = { "dear diary\n", "eggs 12\nmilk 2\n", "{\"a\": 1}",
                                          "<?xml version=\"1.0\"?><svg/>", "PERFILE2" };
  const char *path = stk_test_write ("source.folded", "main;a 3\n", -1);
  const char *again = stk_test_write ("again", "", -1);

  for (guint i = 0; i < G_N_ELEMENTS (precious); i++)
    {
      const char *kept = stk_test_write ("kept", precious[i], -1);
      g_autofree char *contents = NULL;

      assert_fails (1, "remove it", "export", path, "--format", "folded", "-o", kept);
      assert_fails (1, "remove it", "merge", path, "-o", kept);
      assert_fails (1, "remove it", "locks", "-o", kept, "true");
      assert_fails (1, "remove it", "record", "-o", kept, "echo", "ran");
      g_assert_true (g_file_get_contents (kept, &contents, NULL, NULL));
      g_assert_cmpstr (contents, ==, precious[i]);
    }
  for (guint i = 0; i < G_N_ELEMENTS (formats); i++)
    STOKER ("export", path, "--format", formats[i], "-o", again);
}

static void
test_sudo (void)
{
  const char *capture = stk_test_scratch ("sudo.stoker");
  const char *part = stk_test_scratch ("sudo-part.stoker");
  const char *stoker = stk_test_built ("src/cli/stoker");
  struct stat status;

  if (geteuid () != 0)
    {
      g_test_skip ("Only root can give files away");
      return;
    }
  read_output (STK_ARGV ("env", "SUDO_UID=1234", "SUDO_GID=567", "sh", "-c",
                         "\"$0\" record -o \"$1\" true && \"$0\" export \"$1\" -o \"$2\"", stoker,
                         capture, part));
  g_assert_no_errno (stat (capture, &status));
  g_assert_cmpuint (status.st_uid, ==, 1234);
  g_assert_cmpuint (status.st_gid, ==, 567);
  g_assert_no_errno (stat (part, &status));
  g_assert_cmpuint (status.st_uid, ==, 1234);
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
                   "Samples: 100 → 110 (+10 %, within sampling noise)\n"
                   "\n"
                   "  Change                       Before  After  Function\n"
                   "     +15    new                           15  c\n"
                   "      -5  -10 %  within noise      50     45  a\n");
  stk_assert_contains (
      run_stoker (3, STK_ARGV ("stoker", "diff", before, after, "--fail-above", "9"))->err,
      "Regression");
  STOKER ("diff", before, after, "--fail-above", "0", "--drop", "c");
}

static void
test_diff_of_nothing (void)
{
  const char *path = stk_test_write ("gate.folded", "main;a 50\nmain;b 50\n", -1);
  const char *gone = stk_test_write ("gone.folded", "main;b 50\n", -1);
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_CPU, 10 * MS);
  const char *empty = save_capture (builder, "empty.stoker");
  const char *whole;

  fixture_spend (builder, MAIN, "main", STK_STATE_RUNNING, 0, 10 * MS);
  whole = save_capture (builder, "whole.stoker");
  stk_builder_get_info (builder)->truncated = TRUE;

#define assert_blind(message, ...)                                                                 \
  stk_assert_contains (                                                                            \
      run_stoker (1, STK_ARGV ("stoker", "diff", __VA_ARGS__, "--fail-above", "5"))->err, message)
  assert_blind ("neither profile", path, path, "--focus", "no_such_function");
  assert_blind ("empty in both", path, path, "--drop", "main");
  assert_blind ("is empty", whole, empty);
  assert_blind ("ends before", whole, whole, "--from", "1");
  assert_blind ("Cannot check", whole, save_capture (builder, "cut.stoker"));
  STOKER ("diff", path, gone, "--focus", "^a$", "--fail-above", "5");
  STOKER ("diff", path, path, "--focus", "no_such_function");
}

static gboolean
view_mentions (const char *path, const char *view, const char *text)
{
  return strstr (run_stoker (0, STK_ARGV ("stoker", "report", path, "--view", view))->err, text)
         != NULL;
}

static void
test_notices_by_topic (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_CPU | STK_DATA_HEAP | STK_DATA_LOCKS, MS);
  g_autoptr (JsonObject) summary = NULL;
  JsonArray *affects;
  const char *path;

  stk_builder_add_notice (builder, "static-program", "ldconfig is static.", NULL);
  stk_builder_add_notice (builder, "sampler-blocked", "A signal was held back.", NULL);
  stk_builder_add_notice (builder, "from-the-future", "Something new.", NULL);
  path = save_capture (builder, "notices.stoker");
  g_assert_true (view_mentions (path, "locks", "ldconfig"));
  g_assert_true (view_mentions (path, "heap", "ldconfig"));
  g_assert_false (view_mentions (path, "functions", "ldconfig"));
  g_assert_false (view_mentions (path, "locks", "held back"));
  g_assert_true (view_mentions (path, "functions", "held back"));
  g_assert_true (view_mentions (path, "locks", "Something new"));

  summary = stk_test_report (path, NULL);
  affects = json_object_get_array_member (
      stk_test_find_row (summary, "notices", "kind", "static-program"), "affects");
  g_assert_cmpuint (json_array_get_length (affects), ==, 2);
  g_assert_cmpstr (json_array_get_string_element (affects, 1), ==, "locks");

  /* Without perf, the agent takes the CPU samples too. */
  stk_builder_add_notice (builder, "no-perf", "No perf.", NULL);
  g_assert_true (view_mentions (save_capture (builder, "no-perf.stoker"), "functions", "ldconfig"));
}

static void
add_process (
    StkBuilder *builder, StkProcessId parent, const char *name, const char *command, gint64 cpu_ms)
{
  gint64 pid = 100 + stk_builder_peek (builder)->n_processes;
  StkProcessId process = stk_builder_add_process (builder, pid, name, 0);
  StkProcess row = { 0,
                     50 * MS,
                     pid,
                     parent,
                     stk_builder_intern (builder, name),
                     stk_builder_intern (builder, command),
                     .peak_rss_bytes = cpu_ms << 20 };

  *stk_builder_edit_process (builder, process) = row;
  fixture_spend (builder, stk_builder_add_thread (builder, process, pid, name, 0), "main",
                 STK_STATE_RUNNING, 0, cpu_ms * MS);
}

static void
test_processes (void)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_TIMES | STK_DATA_CPU, 60 * MS);
  g_autoptr (JsonObject) result = NULL;
  JsonObject *compiler;
  const char *path;

  add_process (builder, 1, "cc", "cc small.c", 1);
  add_process (builder, 1, "cc", "cc big.c", 2);
  add_process (builder, 2, "cc1", "/usr/lib/cc1 small.c", 10);
  add_process (builder, 3, "cc1", "/usr/lib/cc1 big.c", 40);
  path = save_capture (builder, "build.stoker");

  stk_assert_contains (
      STOKER ("report", path, "--view", "processes", "--format", "csv"),
      "103,100,1,cc,cc big.c,0,50000000,2000000,2097152,2000000,42000000\n"
      "105,103,2,cc1,/usr/lib/cc1 big.c,0,50000000,40000000,41943040,40000000,40000000\n"
      "102,100,1,cc,cc small.c,");
  stk_assert_contains (
      STOKER ("report", path, "--view", "processes", "--pid", "104", "--format", "csv"),
      "total\n104,102,0,");
  stk_assert_contains (STOKER ("report", path, "--view", "processes", "--limit", "3"),
                       "105      cc1 big.c\n… and 2 more");

  result = stk_test_report (path, STK_ARGV ("--view", "processes"));
  compiler = stk_test_find_row (result, "programs", "name", "cc1");
  g_assert_cmpint (json_object_get_int_member (compiler, "count"), ==, 2);
  g_assert_cmpint (json_object_get_int_member (compiler, "cpu_ns"), ==, 50 * MS);
  g_assert_cmpint (json_object_get_int_member (compiler, "peak_rss_bytes"), ==, 40 << 20);
}

void
add_command_tests (void)
{
  g_test_add_func ("/commands/wrong-calls", test_wrong_calls);
  g_test_add_func ("/commands/full-output", test_full_output);
  g_test_add_func ("/commands/export", test_export);
  g_test_add_func ("/commands/merge", test_merge);
  g_test_add_func ("/commands/files-are-kept", test_files_are_kept);
  g_test_add_func ("/commands/sudo", test_sudo);
  g_test_add_func ("/commands/processes", test_processes);
  g_test_add_func ("/commands/diff", test_diff);
  g_test_add_func ("/commands/diff-of-nothing", test_diff_of_nothing);
  g_test_add_func ("/commands/notices-by-topic", test_notices_by_topic);
}
