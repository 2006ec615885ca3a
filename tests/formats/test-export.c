/* Writing: selections, merging, awkward profiles, and files that must not be lost. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/edit/merge.h"
#include "analysis/edit/trim.h"
#include "analysis/metrics/metric.h"
#include "formats/profiles.h"

#define READABLE_FORMATS STK_ARGV ("stoker", "pprof", "firefox", "speedscope")

static StkStackId
push (StkBuilder *builder, StkStackId caller, const char *name)
{
  return stk_builder_intern_stack (builder, caller,
                                   stk_builder_intern_pseudo_frame (builder, name));
}

/* Two threads that run, wait, allocate, free and contend, as a recording has them. */
static StkProfile *
make_recording (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkProcessId process = stk_builder_add_process (builder, 10, "shop", 0);
  StkThreadId first = stk_builder_add_thread (builder, process, 10, "shop", 0);
  StkThreadId second = stk_builder_add_thread (builder, process, 11, "worker", 0);
  StkStackId root = push (builder, 0, "main");
  StkStackId pay = push (builder, push (builder, root, "serve"), "pay");
  StkStackId secret = push (builder, root, "secret");
  StkLockId lock =
      stk_builder_add_lock (builder, &(StkLock){ .process = process, .first_wait = pay });

  stk_builder_get_info (builder)->data = (STK_DATA_BLAME << 1) - 1;
  stk_builder_add_sample (builder,
                          &(StkSample){ 0, 1000, 1000, pay, first, 10, STK_STATE_RUNNING });
  stk_builder_add_sample (builder, &(StkSample){ 100, 900, 701, root, second, 0, STK_STATE_SLEEP });
  stk_builder_add_sample (builder,
                          &(StkSample){ 0, 100, 100, secret, second, 1, STK_STATE_RUNNING });
  stk_builder_add_sample (builder, &(StkSample){ 500, 0, 7, 0, first, 1, STK_STATE_RUNNING });
  stk_builder_add_allocation (builder, &(StkAllocation){ 50, 16, 16, 1, secret, second });
  stk_builder_add_allocation (builder, &(StkAllocation){ 300, 64, 64, 1, pay, first });
  stk_builder_add_allocation (builder, &(StkAllocation){ 400, 32, 32, 1, pay, first });
  stk_builder_add_free (builder, &(StkFree){ 60, 0, secret, second });
  stk_builder_add_free (builder, &(StkFree){ 450, 1, root, second });
  stk_builder_add_churn (builder, &(StkChurn){ 0, 1000, 999, 33, 11, 5, pay, first });
  stk_builder_add_wait (builder, &(StkWait){ 200, 400, 300, 200, 3, lock, pay, first, second });
  stk_builder_add_blame (builder, &(StkBlame){ 200, 400, 300, lock, root, second });
  stk_builder_add_mark (
      builder, &(StkMark){ 10, 5, second, 0, stk_builder_intern (builder, "secret mark") });
  return stk_builder_snapshot (builder);
}

static void
check_selection (const StkProfile *profile, StkSelection *selection, gboolean keeps_all_stacks)
{
  guint n_metrics;
  const StkMetric *metrics = stk_metric_list (profile, &n_metrics);

  for (const char *const *format = READABLE_FORMATS; *format != NULL; format++)
    for (guint i = 0; i < n_metrics; i++)
      {
        g_autoptr (StkSelection) one = stk_selection_copy_for_metric (selection, metrics[i].name);
        g_autoptr (GBytes) bytes = export_bytes (profile, *format, one, FALSE);
        g_autoptr (StkProfile) again = load_bytes (bytes);
        g_autofree char *expected = describe_selection (profile, one);

        /* A capture keeps rows, and its path is walked anew through those that are left. */
        if (g_str_equal (*format, "stoker") && !keeps_all_stacks
            && g_strv_contains (STK_ARGV (STK_METRIC_CRITICAL, STK_METRIC_BLOCKED), one->metric))
          continue;

        g_test_message ("%s of %s", *format, one->metric);
        if (*expected != '\0')
          assert_stacks (again, one->metric, expected);
        else if (stk_metric_find (again, one->metric, NULL) != NULL)
          assert_stacks (again, one->metric, "");
      }
}

static void
test_selections (void)
{
  g_autoptr (StkProfile) profile = make_recording ();
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  check_selection (profile, selection, TRUE);
  selection->from_ns = 250;
  selection->to_ns = 777;
  check_selection (profile, selection, TRUE);
  stk_selection_add_pattern (selection, STK_TRANSFORM_HIDE, "^serve$", NULL);
  check_selection (profile, selection, TRUE);
  stk_selection_add_pattern (selection, STK_TRANSFORM_FOCUS, "pay", NULL);
  check_selection (profile, selection, FALSE);
  stk_selection_truncate_transforms (selection, 0);
  stk_selection_set_threads (selection, (StkThreadId[]){ 2 }, 1);
  check_selection (profile, selection, FALSE);
  selection->to_ns = selection->from_ns;
  check_selection (profile, selection, FALSE);
}

static void
test_trim_forgets (void)
{
  g_autoptr (StkProfile) profile = make_recording ();
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkProfile) trimmed = NULL;

  selection->from_ns = 250;
  selection->to_ns = 420;
  trimmed = stk_trim (profile, selection, NULL, NULL);
  g_assert_cmpint (trimmed->info.duration_ns, ==, 170);
  g_assert_cmpint (trimmed->allocations[0].time_ns, ==, 50);
  assert_stacks (trimmed, "leaked-bytes", "main;serve;pay 96");
  for (StkStringId id = 0; id < trimmed->n_strings; id++)
    g_assert_null (strstr (trimmed->strings[id], "secret"));
}

static void
test_merge (void)
{
  g_autoptr (StkProfile) recording = make_recording ();
  g_autoptr (StkProfile) folded = load_text ("main;serve;pay 5\n");
  g_autoptr (StkProfile) heap = load_fixture ("v3.heaptrack");
  g_autoptr (StkProfile) merged =
      stk_merge ((const StkProfile *[]){ recording, folded, recording, heap },
                 STK_ARGV ("a", "b", "c", "d"), 4, NULL, NULL);
  g_autoptr (GBytes) bytes = export_bytes (merged, "stoker", NULL, FALSE);
  g_autoptr (StkProfile) again = load_bytes (bytes);

  assert_text (describe_threads (again), "10/10 shop|10/11 worker|0/0 b|10000010/10000010 "
                                         "shop|10000010/10000011 worker|10000000/10000000 shop");
  assert_stacks (again, "samples", "[unknown] 2|main;secret 2|main;serve;pay 25");
  assert_stacks (again, "cross-thread-bytes", "main;serve;pay 128");
  g_assert_cmpint (get_total (again, "leaked-bytes"), ==, 32 + 32 + 132);
  g_assert_cmpint (get_total (again, "lock-blame"), ==, 600);
  g_assert_cmpuint (again->waits[0].lock, !=, again->waits[1].lock);
  g_assert_null (stk_profile_get_property (again, STK_PROPERTY_COMMAND));
}

/* As with JIT code in two runs. */
static void
test_merge_same_address (void)
{
  StkProfile *profiles[2];
  g_autoptr (StkProfile) merged = NULL;

  for (guint i = 0; i < 2; i++)
    {
      g_autoptr (StkBuilder) builder = stk_builder_new ();
      StkFrameId frame = stk_builder_intern_frame (builder, 0, 0x1000);
      StkFrameId named = stk_builder_intern_pseudo_frame (builder, i == 0 ? "one" : "other");

      stk_builder_name_frame (builder, frame, stk_builder_get_frame (builder, named)->location, 0);
      stk_builder_add_sample (
          builder,
          &(StkSample){ .stack = stk_builder_intern_stack (builder, 0, frame), .count = 1 });
      profiles[i] = stk_builder_snapshot (builder);
    }
  merged = stk_merge ((const StkProfile **) profiles, STK_ARGV ("a", "b"), 2, NULL, NULL);
  assert_stacks (merged, "samples", "one 1|other 1");
  stk_profile_unref (profiles[0]);
  stk_profile_unref (profiles[1]);
}

static void
collect_text (
    GMarkupParseContext *context, const char *text, gsize length, gpointer all, GError **error)
{
  if (g_str_equal (g_markup_parse_context_get_element (context), "title"))
    g_string_append_c (g_string_append_len (all, text, (gssize) length), '|');
}

/* The tooltips of the flame graph, which must be well-formed. */
static char *
describe_svg (const StkProfile *profile, const StkSelection *selection)
{
  g_autoptr (GBytes) bytes = export_bytes (profile, "svg", selection, FALSE);
  GMarkupParser parser = { .text = collect_text };
  GString *all = g_string_new (NULL);
  g_autoptr (GMarkupParseContext) context = g_markup_parse_context_new (&parser, 0, all, NULL);
  g_autoptr (GError) error = NULL;

  g_markup_parse_context_parse (context, g_bytes_get_data (bytes, NULL),
                                (gssize) g_bytes_get_size (bytes), &error);
  g_assert_no_error (error);
  g_assert_true (g_markup_parse_context_end_parse (context, NULL));
  return g_string_free (all, FALSE);
}

static void
test_inverted (void)
{
  g_autoptr (StkProfile) profile = load_text ("a;b 3\na;c 1\n");
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);

  assert_text (describe_svg (profile, selection),
               "all\n4 · 100 %|a\n4 · 100 %|b\n3 · 75 %|c\n1 · 25 %|");
  selection->invert = TRUE;
  assert_text (describe_svg (profile, selection),
               "all\n4 · 100 %|b\n3 · 75 %|c\n1 · 25 %|a\n3 · 75 %|a\n1 · 25 %|");
  assert_text (describe_selection (profile, selection), "b;a 3|c;a 1");
}

static void
test_awkward_names (void)
{
  const char *expected = "\\x23first;</title><script>&amp:\"\\]]>\\x1b\\xff 7  1";
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkStackId stack =
      push (builder, push (builder, 0, "#first"), "</title><script>&amp;\"\\]]>\x1b\xff 7");
  g_autoptr (StkProfile) profile = NULL;
  g_autofree char *tooltips = NULL;

  stk_builder_add_sample (builder, &(StkSample){ .stack = stack, .count = 1 });
  profile = stk_builder_snapshot (builder);
  assert_stacks (profile, NULL, expected);
  tooltips = describe_svg (profile, NULL);
  stk_assert_contains (tooltips, "|</title><script>&amp;\"\\]]>\\x1b\\xff 7\n");
  for (const char *const *format = STK_ARGV ("firefox", "speedscope"); *format != NULL; format++)
    {
      g_autoptr (GBytes) bytes = export_bytes (profile, *format, NULL, FALSE);
      g_autoptr (JsonParser) parser = json_parser_new ();
      g_autoptr (StkProfile) again = load_bytes (bytes);

      g_assert_true (json_parser_load_from_data (parser, g_bytes_get_data (bytes, NULL),
                                                 (gssize) g_bytes_get_size (bytes), NULL));
      assert_stacks (again, NULL, expected);
    }
}

static void
test_extreme_shapes (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  g_autoptr (StkProfile) empty = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) selection = stk_selection_new (NULL);
  g_autoptr (StkProfile) deep = NULL;
  g_autoptr (GBytes) picture = NULL;
  StkStackId stack = 0;

  assert_text (describe_svg (empty, NULL), "");
  check_selection (empty, selection, TRUE);

  for (guint i = 0; i < 100000; i++)
    stack = push (builder, stack, i % 2 ? "f" : "g");
  stk_builder_add_sample (builder, &(StkSample){ .stack = stack, .count = 1 });
  deep = stk_builder_snapshot (builder);
  stk_selection_add_pattern (selection, STK_TRANSFORM_DROP, "none", NULL);
  check_selection (deep, selection, TRUE);
  picture = export_bytes (deep, "svg", NULL, FALSE);
  g_assert_cmpuint (g_bytes_get_size (picture), >, 100000);
}

static gboolean
save (const char *format,
      const char *metric,
      const char *path,
      const char *input_path,
      GError **error)
{
  g_autoptr (StkProfile) profile = load_text ("a 1\n");
  g_autoptr (StkSelection) selection = stk_selection_new (metric);

  return stk_export_to_path (stk_format_find (format), &(StkExport){ profile, selection }, path,
                             STK_ARGV (input_path), error);
}

static void
assert_file (const char *path, const char *expected)
{
  char *contents = NULL;

  g_file_get_contents (path, &contents, NULL, NULL);
  assert_text (contents, expected);
}

static void
test_files_are_kept (void)
{
  const char *folder = stk_test_scratch ("kept"), *twin = stk_test_scratch ("kept/twin");
  const char *path = stk_test_scratch ("kept/old"), *alias = stk_test_scratch ("kept/link");
  g_autoptr (GError) error = NULL;
  struct stat status;

  g_assert_no_errno (mkdir (folder, 0700));
  stk_test_write ("kept/old", "old;export 1\n", -1);
  g_assert_no_errno (symlink (path, alias));

  g_assert_false (save ("folded", NULL, alias, path, &error));
  stk_assert_contains (error->message, "being read");
  g_clear_error (&error);
  g_assert_no_errno (link (path, twin));
  g_assert_false (save ("folded", NULL, twin, alias, NULL));
  g_assert_no_errno (unlink (twin));
  g_assert_false (save ("folded", "cpu", path, NULL, &error));
  g_assert_error (error, STK_ERROR, STK_ERROR_NO_DATA);
  assert_file (path, "old;export 1\n");

  g_assert_true (save ("folded", NULL, alias, NULL, NULL));
  assert_file (path, "a 1\n");
  g_assert_true (g_file_test (alias, G_FILE_TEST_IS_SYMLINK));
  stk_test_write ("kept/old", "old;export 1\n", -1);
  g_assert_true (save ("stoker", NULL, path, NULL, NULL));
  g_assert_no_errno (stat (path, &status));
  g_assert_cmpuint (status.st_mode & 0777, ==, 0600);

  /* No temporary file is left. */
  unlink (path);
  unlink (alias);
  g_assert_no_errno (rmdir (folder));
}

static void
test_devices (void)
{
  const char *fifo = stk_test_scratch ("output.fifo"), *log = stk_test_write ("log", "first\n", -1);
  int appending = open (log, O_WRONLY | O_APPEND), reading;
  g_autofree char *descriptor = g_strdup_printf ("/dev/fd/%d", appending);
  g_autoptr (GError) error = NULL;
  char text[8] = "";

  g_assert_true (save ("folded", NULL, descriptor, NULL, NULL));
  assert_file (log, "first\na 1\n");
  close (appending);

  g_assert_no_errno (mkfifo (fifo, 0600));
  reading = open (fifo, O_RDONLY | O_NONBLOCK);
  g_assert_true (save ("folded", NULL, fifo, NULL, NULL));
  g_assert_cmpint (read (reading, text, sizeof text), ==, 4);
  close (reading);

  g_assert_false (save ("pprof", NULL, "/dev/full", NULL, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE);
  stk_assert_contains (error->message, "/dev/full");
}

static void
test_finding_writers (void)
{
  g_autoptr (GError) error = NULL;

  g_assert_cmpstr (stk_format_find_writer_for_path ("a.speedscope.json")->name, ==, "speedscope");
  g_assert_cmpstr (stk_format_find_writer_for_path ("a.json")->name, ==, "firefox");
  g_assert_null (stk_format_find_writer_for_path ("a.txt"));
  g_assert_null (stk_format_find_writer ("heaptrack", &error));
  stk_assert_contains (error->message, "folded, pprof, svg");
}

void
add_export_tests (void)
{
  g_test_add_func ("/export/selections", test_selections);
  g_test_add_func ("/export/trim-forgets", test_trim_forgets);
  g_test_add_func ("/export/merge", test_merge);
  g_test_add_func ("/export/merge-same-address", test_merge_same_address);
  g_test_add_func ("/export/inverted", test_inverted);
  g_test_add_func ("/export/awkward-names", test_awkward_names);
  g_test_add_func ("/export/extreme-shapes", test_extreme_shapes);
  g_test_add_func ("/export/files-are-kept", test_files_are_kept);
  g_test_add_func ("/export/devices", test_devices);
  g_test_add_func ("/export/finding-writers", test_finding_writers);
}
