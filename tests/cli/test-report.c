#include "analysis/query/names.h"
#include "cli/tests.h"

static const char *const views[] = { "summary", "functions",    "tree",  "threads",
                                     "heap",    "cross-thread", "locks", "marks" };

/* Everything happens in @name, at one instant unless there is a @span_ns. */
static const char *
save_everything (const char *name, gint64 span_ns)
{
  g_autoptr (StkBuilder) builder = fixture_new (2 * STK_DATA_BLAME - 1, span_ns);
  g_autofree char *stack = g_strconcat ("main;", name, NULL);
  StkLockId lock = fixture_lock (builder, STK_LOCK_MUTEX, "the_lock", 0);
  StkStringId text = stk_builder_intern (builder, name);

  stk_builder_edit_thread (builder, HELPER)->name = text;
  fixture_spend (builder, MAIN, stack, STK_STATE_RUNNING, 0, span_ns);
  fixture_spend (builder, WORKER, "run;nap", STK_STATE_SLEEP, 0, span_ns);
  fixture_allocate (builder, MAIN, stack, 0, 100);
  fixture_free (builder, WORKER, "run;consume", span_ns,
                fixture_allocate (builder, MAIN, stack, 0, 24));
  fixture_wait (builder, (StkWait){ .lock = lock, .thread = HELPER }, "run;push", 0, span_ns);
  fixture_blame (builder, lock, MAIN, stack, 0, span_ns);
  stk_builder_add_mark (builder, &(StkMark){ 0, span_ns, MAIN, text, text, text });
  return save_capture (builder, "everything.stoker");
}

static void
test_text (void)
{
  const char *path =
      stk_test_write ("text.folded", "main;parse;scan 6\nmain;parse 2\nmain;print 2\n", -1);

  g_assert_cmpstr (STOKER ("report", path, "--view", "tree"), ==,
                   "Samples: 10\n"
                   "\n"
                   "  Total         Self  Function\n"
                   "     10  100 %        main\n"
                   "      8   80 %     2  ├ parse\n"
                   "      6   60 %     6  │ scan\n"
                   "      2   20 %     2  └ print\n");
  g_assert_cmpstr (STOKER ("report", path, "--view", "functions", "--limit", "1"), ==,
                   "Samples: 10\n"
                   "\n"
                   "  Self                Total        Function\n"
                   "     6  60 %  ██████      6  60 %  scan\n"
                   "… and 3 more; --limit 0 shows all.\n");
  stk_assert_contains (
      STOKER ("report", path, "--function", "parse"),
      "Callees\n  Total                  Function\n      6  75 %  ███████▌  scan\n");
  assert_fails (1, "did you mean “parse”", "report", path, "--function", "prase");
}

static void
test_recursion_counts_once (void)
{
  const char *path = stk_test_write ("recursion.folded", "f;f;f;f;f 10\n", -1);

  g_assert_cmpstr (STOKER ("report", path, "--view", "functions", "--format", "csv"), ==,
                   "function,module,self,total\nf,,10,10\n");
}

static void
test_selection (void)
{
  const char *path = save_everything ("work", 2000 * MS);
  g_autoptr (JsonObject) part =
      stk_test_report (path, STK_ARGV ("--view", "functions", "--metric", "wall", "--thread",
                                       "worker", "--from", "0.5", "--to", "1.25"));
  g_autoptr (JsonObject) sleeping =
      stk_test_report (path, STK_ARGV ("--view", "functions", "--metric", "wall", "--pid", "100",
                                       "--state", "sleep"));

  g_assert_cmpint (json_object_get_int_member (part, "total"), ==, 750 * MS);
  g_assert_cmpint (json_object_get_int_member (sleeping, "total"), ==, 2000 * MS);
  assert_fails (1, "worker (101)", "report", path, "--thread", "nobody");
  assert_fails (2, "--from", "report", path, "--from", "2", "--to", "1");
}

/* A view's JSON without its white space. It lasts until the next call. */
static const char *
get_json (const char *path, const char *view)
{
  static char *text;
  g_autoptr (JsonNode) root =
      json_from_string (STOKER ("report", path, "--view", view, "--format", "json"), NULL);

  g_free (text);
  return text = json_to_string (root, FALSE);
}

static void
test_members_for_scripts (void)
{
  const char *path = save_everything ("work", 2000 * MS);

  stk_assert_contains (
      get_json (path, "summary"),
      "{\"name\":\"cpu\",\"unit\":\"nanoseconds\",\"total\":2000000000,\"estimated\":false");
  stk_assert_contains (STOKER ("report", path, "--view", "threads", "--format", "csv"),
                       "pid,tid,name,process,start_ns,end_ns,cpu_ns,off_cpu_ns,value\n100,100,app,"
                       "app,0,2000000000,2000000000,0,");
  stk_assert_contains (get_json (path, "cross-thread"),
                       "\"alloc_stack\":[\"main\",\"work\"],\"free_stack\":[\"run\",\"consume\"]");
  g_assert_cmpstr (STOKER ("report", path, "--view", "cross-thread", "--list"), ==,
                   "Alloc-Thread=100 Free-Thread=101 Size=24\n");
  stk_assert_contains (
      get_json (path, "locks"),
      "\"holders\":[{\"function\":\"work\",\"module\":\"\",\"wait_ns\":2000000000");
  stk_assert_contains (STOKER ("report", path, "--view", "heap", "--format", "csv",
                               "--suppressions", stk_test_write ("leaks.supp", "leak:work\n", -1)),
                       "work,,,0,124,2,124,100,1,0,0,suppressed,main;work\n");
}

static void
test_awkward_names (void)
{
  g_autofree char *padding = g_strnfill (200, 'x');
  g_autofree char *name = g_strconcat ("=<a>&\"b\",\\\033[2J\xff漢", padding, NULL);
  const char *path = save_everything (name, 2000 * MS);

  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      const char *text = STOKER ("report", path, "--view", views[i]);
      g_autoptr (JsonObject) json = stk_test_report (path, STK_ARGV ("--view", views[i]));

      g_assert_true (g_utf8_validate (text, -1, NULL));
      g_assert_null (strchr (text, '\033'));
      if (i == 1 || i == 2)
        {
          g_auto (GStrv) lines = g_strsplit (text, "\n", -1);

          for (char **line = lines; *line != NULL; line++)
            g_assert_cmpuint (stk_text_get_width (*line), <=, 80);
        }
      text = STOKER ("report", path, "--view", views[i], "--format", "csv");
      g_assert_true (i == 0 || strstr (text, "=<a>&\"\"b\"\",") != NULL);
      g_assert_null (strstr (text, "\"=<a>"));
      g_assert_null (strstr (text, ";=<a>"));
    }
  stk_assert_contains (STOKER ("report", path, "--view", "cross-thread", "--format", "csv"),
                       ";'=<a>");
}

static void
check_no_nan (const char *const *argv)
{
  const char *text = run_stoker (0, argv)->out;

  g_assert_false (g_regex_match_simple ("\\b(nan|inf)\\b", text, G_REGEX_CASELESS, 0));
}

static void
test_extreme_shapes (void)
{
  g_autoptr (StkBuilder) nothing = fixture_new (2 * STK_DATA_BLAME - 1, 0);
  const char *empty = save_capture (nothing, "empty.stoker");
  const char *instant = save_everything ("work", 0);

  stk_assert_contains (STOKER ("report", empty), "The profile is empty");
  stk_assert_contains (STOKER ("report", empty, "--view", "tree"), "The profile is empty");
  for (guint i = 0; i < G_N_ELEMENTS (views); i++)
    {
      check_no_nan (STK_ARGV ("stoker", "report", empty, "--view", views[i]));
      check_no_nan (STK_ARGV ("stoker", "report", instant, "--view", views[i]));
      check_no_nan (
          STK_ARGV ("stoker", "report", instant, "--view", views[i], "--from", "0", "--to", "0"));
    }
}

static void
test_deep_stack (void)
{
  g_autoptr (GString) folded = g_string_new ("main");
  g_autoptr (JsonObject) tree = NULL;
  const char *path;

  for (int i = 1; i < 100000; i++)
    g_string_append (folded, ";f");
  path = stk_test_write ("deep.folded", g_string_append (folded, " 20\n")->str, -1);

  stk_assert_contains (STOKER ("report", path), "“f” has 20 samples");
  stk_assert_contains (STOKER ("report", path, "--view", "tree", "--invert"), "99,900 more");
  stk_assert_contains (STOKER ("report", path, "--view", "tree", "--format", "csv"),
                       "100000,99999,100000,f,,20,20,false\n");
  tree = stk_test_report (path, STK_ARGV ("--view", "tree", "--fold-recursion"));
  g_assert_cmpuint (json_array_get_length (json_object_get_array_member (tree, "rows")), ==, 2);
}

void
add_report_tests (void)
{
  g_test_add_func ("/report/text", test_text);
  g_test_add_func ("/report/recursion-counts-once", test_recursion_counts_once);
  g_test_add_func ("/report/selection", test_selection);
  g_test_add_func ("/report/members-for-scripts", test_members_for_scripts);
  g_test_add_func ("/report/awkward-names", test_awkward_names);
  g_test_add_func ("/report/extreme-shapes", test_extreme_shapes);
  g_test_add_func ("/report/deep-stack", test_deep_stack);
}
