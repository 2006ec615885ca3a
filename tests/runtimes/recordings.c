#include "recordings.h"

const StkRunOptions with_perf = { .unprivileged = TRUE };
const StkRunOptions without_perf = { .unprivileged = TRUE, .deny_perf = TRUE };
const char *capture;

StkRun *
record (const StkRunOptions *options, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) argv = NULL;
  StkRun *run;

  g_strv_builder_add_many (builder, "stoker", "record", "-o", capture, NULL);
  g_strv_builder_addv (builder, (const char **) arguments);
  argv = g_strv_builder_end (builder);
  run = stk_test_run (options, (const char *const *) argv);
  stk_run_assert_status (run, 0);
  return run;
}

GStrv
fold (const char *metric)
{
  g_autoptr (StkRun) run = stk_test_run (NULL, STK_ARGV ("stoker", "export", capture, "--format",
                                                         "folded", "--metric", metric, "-o", "-"));

  stk_run_assert_status (run, 0);
  return g_strsplit (g_strchomp (run->out), "\n", -1);
}

double
sum (GStrv stacks, const char *pattern)
{
  g_autoptr (GRegex) regex = g_regex_new (pattern, 0, 0, NULL);
  double total = 0;

  for (char **line = stacks; *line != NULL; line++)
    if (g_regex_match (regex, *line, 0, NULL))
      total += g_ascii_strtod (strrchr (*line, ' '), NULL);
  return total;
}

void
assert_lock (JsonObject *report, const char *kind, const char *holder, double wait_ns)
{
  JsonObject *row = stk_test_find_row (report, "rows", "top_holder", holder);

  g_assert_nonnull (row);
  g_assert_true (g_str_has_prefix (json_object_get_string_member (row, "lock"), kind));
  if (wait_ns > 0)
    stk_assert_within_percent (json_object_get_int_member (row, "wait_ns"), wait_ns, 15);
}
