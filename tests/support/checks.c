#include <math.h>

#include "support/support.h"

JsonObject *
stk_test_parse_json (const char *text)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonNode) root = json_from_string (text, &error);

  g_assert_no_error (error);
  g_assert_true (root != NULL && JSON_NODE_HOLDS_OBJECT (root));
  return json_node_dup_object (root);
}

JsonObject *
stk_test_report (const char *path, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autoptr (StkRun) run = NULL;
  g_auto (GStrv) argv = NULL;

  g_strv_builder_add_many (builder, "stoker", "report", path, "--format", "json", NULL);
  if (arguments != NULL)
    g_strv_builder_addv (builder, (const char **) arguments);
  argv = g_strv_builder_end (builder);

  run = stk_test_run (NULL, (const char *const *) argv);
  stk_run_assert_status (run, 0);
  return stk_test_parse_json (run->out);
}

JsonObject *
stk_test_find_row (JsonObject *object, const char *member, const char *key, const char *value)
{
  JsonArray *rows = json_object_get_array_member (object, member);

  for (guint i = 0; i < json_array_get_length (rows); i++)
    {
      JsonObject *row = json_array_get_object_element (rows, i);

      if (g_strcmp0 (json_object_get_string_member (row, key), value) == 0)
        return row;
    }
  return NULL;
}

void
stk_test_check_within (
    const char *place, const char *expression, double actual, double expected, double percent)
{
  gboolean is_close = fabs (actual - expected) <= fabs (expected) * percent / 100;

  /* Logs of passing runs then show which comparisons come near their tolerance. */
  if (actual != expected)
    g_test_message ("%s: off by %+.2f of %g %%", place, 100 * (actual / expected - 1), percent);
  if (!is_close)
    g_error ("%s: %s is %.6g, not within %g %% of %.6g", place, expression, actual, percent,
             expected);
}

void
stk_test_check_contains (const char *place, const char *text, const char *part)
{
  if (text == NULL || strstr (text, part) == NULL)
    g_error ("%s: no “%s” in: %s", place, part, text != NULL ? text : "(null)");
}
