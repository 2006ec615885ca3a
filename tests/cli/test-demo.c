#include "cli/tests.h"

static void
test_each_fault_comes_first (void)
{
  static const char *const faults[][2] = {
    { "cpu", "checksum" },       { "wait", "wait_for_database" },
    { "lock", "rebuild_index" }, { "leak", "remember_query" },
    { "churn", "split_words" },  { "cross-thread", "make_log_entry" },
  };
  const char *path = stk_test_scratch ("demo.stoker");
  g_autoptr (JsonObject) summary = NULL;

  STOKER ("record", "-o", path, "--", stk_test_built ("src/demo/stoker-demo"));
  summary = stk_test_report (path, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (faults); i++)
    {
      JsonObject *finding = stk_test_find_row (summary, "findings", "kind", faults[i][0]);

      g_assert_cmpstr (finding != NULL ? json_object_get_string_member (finding, "function") : NULL,
                       ==, faults[i][1]);
    }
}

void
add_demo_tests (void)
{
  g_test_add_func ("/demo/each-fault-comes-first", test_each_fault_comes_first);
}
