/* Findings from real recordings, and where people meet them. */
#include <string.h>

#include "cli/tests.h"

typedef struct
{
  const char *scene;
  const char *kind;
  const char *function;
  const char *cause;
} Fault;

static const Fault faults[] = {
  { "reads", "cpu", "read_settings", "tiny-reads" },
  { "lookups", "cpu", "find_headers", "file-lookups" },
  { "round-trips", "wait", "load_items", "round-trips" },
  { "back-off", "wait", "acquire_lease", "sleep" },
  { "convoy", "lock", "fill_cache", "waiting-under-lock" },
  { "healthy", "cpu", "solve", "" },
};

static JsonObject *
get_finding (JsonObject *summary, guint index)
{
  JsonArray *findings = json_object_get_array_member (summary, "findings");

  g_assert_cmpuint (json_array_get_length (findings), >, index);
  return json_array_get_object_element (findings, index);
}

/* The page that a finding leads to has its cost, and there its line costs most. */
static void
check_evidence (const char *path, JsonObject *finding)
{
  g_auto (GStrv) arguments = NULL;
  g_autoptr (JsonObject) page = NULL;
  JsonObject *row, *top = NULL;
  JsonArray *lines;

  g_assert_true (g_shell_parse_argv (json_object_get_string_member (finding, "evidence"), NULL,
                                     &arguments, NULL));
  page = stk_test_report (path, (const char *const *) arguments);
  if (g_str_equal (json_object_get_string_member (finding, "kind"), "lock"))
    {
      row = json_array_get_object_element (json_object_get_array_member (page, "rows"), 0);
      g_assert_cmpint (json_object_get_int_member (row, "wait_ns"), ==,
                       json_object_get_int_member (finding, "cost"));
      return;
    }

  g_assert_cmpint (json_object_get_int_member (page, "total"), ==,
                   json_object_get_int_member (finding, "cost"));
  lines = json_object_get_array_member (page, "lines");
  for (guint i = 0; i < json_array_get_length (lines); i++)
    {
      row = json_array_get_object_element (lines, i);
      if (top == NULL
          || json_object_get_int_member (row, "total") > json_object_get_int_member (top, "total"))
        top = row;
    }
  g_assert_nonnull (top);
  g_assert_cmpint (json_object_get_int_member (top, "line"), ==,
                   json_object_get_int_member (finding, "line"));
}

static double
read_count (const char *text)
{
  const char *at = strstr (text, "about ");
  double count = 0;

  g_assert_nonnull (at);
  for (at += strlen ("about "); g_ascii_isdigit (*at) || *at == ','; at++)
    count = *at == ',' ? count : count * 10 + (*at - '0');
  return count;
}

static void
test_fault (gconstpointer data)
{
  const Fault *fault = &faults[GPOINTER_TO_UINT (data)];
  const char *path = stk_test_scratch (fault->scene);
  /* Half of them with perf, and half without. */
  g_autoptr (StkRun) run = stk_test_run (
      &(StkRunOptions){ .unprivileged = TRUE, .deny_perf = GPOINTER_TO_UINT (data) % 2 },
      STK_ARGV ("stoker", "record", "-o", path, "--", stk_test_built ("tests/programs/slow-scenes"),
                fault->scene));
  g_autoptr (JsonObject) summary = NULL;
  JsonObject *first;

  stk_run_assert_status (run, 0);
  summary = stk_test_report (path, NULL);
  first = get_finding (summary, 0);
  g_test_message ("%s", run->err);
  g_assert_cmpstr (json_object_get_string_member (first, "function"), ==, fault->function);
  g_assert_cmpstr (json_object_get_string_member (first, "kind"), ==, fault->kind);
  g_assert_cmpstr (json_object_get_string_member (first, "cause"), ==, fault->cause);
  g_assert_cmpint (json_object_get_int_member (first, "gain_ns"), >, 0);
  g_assert_cmpint (json_object_get_int_member (first, "gain_bytes"), ==, 0);
  stk_assert_contains (run->err, fault->function);
  check_evidence (path, first);

  /* Counters miss the calls since their last reading. */
  if (strstr (run->out, "calls=") != NULL)
    stk_assert_within_percent (read_count (json_object_get_string_member (first, "text")),
                               stk_run_get_number (run, "calls"), 25);
  if (*fault->cause == '\0')
    {
      g_assert_cmpstr (json_object_get_string_member (first, "advice"), ==, "");
      g_assert_cmpuint (json_array_get_length (json_object_get_array_member (summary, "findings")),
                        ==, 1);
    }
}

static void
test_script (void)
{
  const char *inner = stk_test_write ("prepare.sh", "sleep 0.2; sleep 0.2; true\n", -1);
  g_autofree char *text = g_strdup_printf ("sh %s; ls >/dev/null; true\n", inner);
  const char *path = stk_test_scratch ("script.stoker");
  g_autoptr (JsonObject) summary = NULL;

  STOKER ("record", "-o", path, "--", "sh", stk_test_write ("all.sh", text, -1));
  summary = stk_test_report (path, NULL);
  g_assert_cmpstr (json_object_get_string_member (get_finding (summary, 0), "function"), ==,
                   "prepare.sh");
  g_assert_cmpstr (json_object_get_string_member (get_finding (summary, 0), "cause"), ==, "sleep");
}

static const char *
save_hot_function (const char *stack)
{
  g_autoptr (StkBuilder) builder = fixture_new (STK_DATA_CPU, 1000 * MS);

  fixture_spend (builder, MAIN, stack, STK_STATE_RUNNING, 0, 1000 * MS);
  return save_capture (builder, "hot.stoker");
}

static void
test_fail_on (void)
{
  const char *path = save_hot_function ("main;crunch");

  STOKER ("report", path, "--fail-on", "leak,lock");
  STOKER ("report", path, "--fail-on", "any", "--drop", "crunch");
  stk_assert_contains (
      run_stoker (3, STK_ARGV ("stoker", "report", path, "--fail-on", "leak,cpu"))->err, "crunch");
  stk_assert_contains (
      run_stoker (3, STK_ARGV ("stoker", "report", path, "--fail-on", "any", "--format", "json"))
          ->out,
      "\"findings\"");
  assert_fails (2, "slow", "report", path, "--fail-on", "slow");
  assert_fails (2, "cross-thread", "report", path, "--fail-on", "");
}

static void
test_markdown (void)
{
  const char *path = save_hot_function ("main;a_b|[x](y)<i>*z*`@libapp.so");
  const char *text = STOKER ("report", path, "--format", "markdown");

  stk_assert_contains (text, "\n1. **CPU.** ");
  stk_assert_contains (text, "\n| a_b\\|\\[x\\](y)\\<i\\>\\*z\\*\\` | 1 s | 100 % |\n");
  g_assert_null (strstr (text, "<i>"));
  assert_fails (2, "--view summary", "report", path, "--format", "markdown", "--view", "tree");
}

void
add_finding_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++)
    {
      g_autofree char *name = g_strconcat ("/findings/", faults[i].scene, NULL);

      g_test_add_data_func (name, GUINT_TO_POINTER (i), test_fault);
    }
  g_test_add_func ("/findings/script", test_script);
  g_test_add_func ("/findings/fail-on", test_fail_on);
  g_test_add_func ("/findings/markdown", test_markdown);
}
