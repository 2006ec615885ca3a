/* Fresh recordings by perf, compared with what perf itself makes of them. */
#include "formats/native/native-test.h"

typedef struct
{
  const char *name;
  const char *options;
  const char *callers; /* what is outside heavy() and light() */
  const char *second_event;
} Recording;

static const Recording recordings[] = {
  { "plain", "-e cpu-clock -o \"$1\"", "" },
  { "frame-pointers", "-e cpu-clock -g --buildid-mmap -o \"$1\"", "*main;" },
  { "dwarf", "-e cpu-clock --call-graph dwarf -o \"$1\"", "_start;*;main;" },
  { "dwarf-compressed", "-e cpu-clock --call-graph dwarf -z -o \"$1\"", "_start;*;main;" },
  { "pipe-two-events", "-e cpu-clock,page-faults/period=1/ -g -o - >\"$1\"", "*main;",
    "page-faults" },
};

/* Sums the periods on the lines "PERIOD [.] FUNCTION" under the heading of @event. */
static gint64
sum_report (const char *report, const char *event, const char *function)
{
  g_auto (GStrv) lines = g_strsplit (report, "\n", -1);
  gboolean is_wanted = FALSE;
  gint64 total = 0;

  for (char **line = lines; *line != NULL; line++)
    {
      char *rest;
      gint64 period = g_ascii_strtoll (*line, &rest, 10);

      if (g_str_has_prefix (*line, "# Samples: "))
        is_wanted = strstr (*line, event) != NULL;
      else if (is_wanted && (function == NULL || strstr (rest, function) != NULL))
        total += period;
    }
  return total;
}

static const char *
find_column (const StkProfile *profile, const char *prefix)
{
  for (guint32 i = 1; i < profile->n_columns; i++)
    if (g_str_has_prefix (profile->strings[profile->columns[i].name], prefix))
      return profile->strings[profile->columns[i].name];
  g_assert_not_reached ();
}

static void
check_function (const Recording *recording,
                const StkProfile *profile,
                const char *report,
                const char *name)
{
  g_autofree char *theirs = g_strconcat ("[.] ", name, NULL);
  g_autofree char *in_itself = g_strconcat ("*", name, NULL);
  g_autofree char *in_inlined = g_strconcat ("*", name, ";spin", NULL);
  g_autofree char *whole = g_strconcat (recording->callers, name, ";spin", NULL);
  gint64 spinning_ns = sum_stacks (profile, "cpu", in_inlined);

  g_assert_cmpint (spinning_ns, >, 0);
  g_assert_cmpint (spinning_ns + sum_stacks (profile, "cpu", in_itself), ==,
                   sum_report (report, "cpu-clock", theirs));
  stk_assert_within_percent (sum_stacks (profile, "cpu", whole), spinning_ns, 5);
}

static void
test_recording (gconstpointer data)
{
  const Recording *recording = data;
  const char *path = stk_test_scratch (recording->name);
  g_autofree char *command =
      g_strdup_printf ("perf record -q --no-bpf-event -F 997 %s -- \"$0\"", recording->options);
  g_autoptr (StkProfile) profile = NULL;
  g_autoptr (StkRun) record = NULL;
  g_autoptr (StkRun) report = NULL;

  if (stk_test_require_program ("perf") == NULL)
    return;
  record = stk_test_run (
      NULL, STK_ARGV ("sh", "-c", command, stk_test_built ("tests/formats/native/spinner"), path));
  if (record->status != 0)
    {
      g_test_skip_printf ("perf cannot record here: %s", g_strdelimit (record->err, "\n", ' '));
      return;
    }

  report = stk_test_run (NULL, STK_ARGV ("perf", "report", "-i", path, "--stdio", "--no-children",
                                         "--no-inline", "-g", "none", "-F", "period,sym"));
  stk_run_assert_status (report, 0);
  profile = load_path (path, NULL);

  g_assert_false (profile->info.truncated);
  g_assert_cmpint (sum_stacks (profile, "cpu", "*"), ==,
                   sum_report (report->out, "cpu-clock", NULL));
  check_function (recording, profile, report->out, "heavy");
  check_function (recording, profile, report->out, "light");
  if (recording->second_event != NULL)
    g_assert_cmpint (sum_stacks (profile, find_column (profile, recording->second_event), "*"), ==,
                     sum_report (report->out, recording->second_event, NULL));
}

void
add_perf_tool_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (recordings); i++)
    {
      g_autofree char *path = g_strconcat ("/perf-tool/", recordings[i].name, NULL);

      g_test_add_data_func (path, &recordings[i], test_recording);
    }
}
