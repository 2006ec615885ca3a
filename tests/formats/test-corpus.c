/* Real files of other profilers, against the answers that those profilers give. */
#include "analysis/metrics/metric.h"
#include "analysis/query/names.h"
#include "analysis/trees/functions.h"
#include "formats/profiles.h"

static gint64
get_self (const StkFunctionList *list, const char *name)
{
  gint64 self = 0;

  for (guint i = 0; i < list->rows->len; i++)
    {
      const StkFunctionCost *cost = &g_array_index (list->rows, StkFunctionCost, i);

      if (g_str_equal (stk_function_get_plain_name (list->profile, cost->function), name))
        self += cost->self;
    }
  return self;
}

static void
check_metric (const StkProfile *profile, JsonObject *expected)
{
  g_autoptr (StkSelection) selection =
      stk_selection_new (json_object_get_string_member (expected, "name"));
  g_autoptr (StkFunctionList) list = stk_function_list_new (profile, selection, NULL, NULL);
  JsonArray *top;

  g_test_message ("%s", selection->metric);
  g_assert_cmpint (get_total (profile, selection->metric), ==,
                   json_object_get_int_member (expected, "total"));
  if (!json_object_has_member (expected, "top_self"))
    return;

  top = json_object_get_array_member (expected, "top_self");
  for (guint i = 0; i < json_array_get_length (top); i++)
    {
      JsonArray *pair = json_array_get_array_element (top, i);

      g_assert_cmpint (get_self (list, json_array_get_string_element (pair, 0)), ==,
                       json_array_get_int_element (pair, 1));
    }
}

static void
check_entry (JsonObject *entry)
{
  const char *file = json_object_get_string_member (entry, "file");
  const char *format = json_object_get_string_member (entry, "format");
  JsonArray *metrics = json_object_get_array_member (entry, "metrics");
  g_autoptr (StkProfile) profile = NULL;

  g_test_message ("%s", file);
  profile = load_path (stk_test_corpus (file));
  g_assert_cmpstr (profile->format, ==, format);
  g_assert_false (profile->info.truncated);
  if (strstr (file, "invalids") == NULL)
    g_assert_cmpuint (profile->info.skipped_lines, ==, 0);
  g_assert_false (has_notice (profile, "missing-stacks"));
  if (json_object_has_member (entry, "threads"))
    g_assert_cmpint (profile->n_threads - 1, ==, json_object_get_int_member (entry, "threads"));
  for (guint i = 0; i < json_array_get_length (metrics); i++)
    check_metric (profile, json_array_get_object_element (metrics, i));
}

static void
test_expected_values (void)
{
  const char *path = stk_test_corpus ("expected.json");
  g_autoptr (JsonParser) parser = json_parser_new ();
  JsonArray *entries;

  if (path == NULL)
    return;
  g_assert_true (json_parser_load_from_file (parser, path, NULL));
  entries = json_node_get_array (json_parser_get_root (parser));
  g_assert_cmpuint (json_array_get_length (entries), >, 0);
  for (guint i = 0; i < json_array_get_length (entries); i++)
    check_entry (json_array_get_object_element (entries, i));
}

void
add_corpus_tests (void)
{
  g_test_add_func ("/corpus/expected-values", test_expected_values);
}
