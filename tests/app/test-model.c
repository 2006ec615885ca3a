/* The parts of the window that need no display. */
#include "config.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/query/names.h"
#include "analysis/trees/flame.h"
#include "app/model/abilities.h"
#include "app/model/command-line.h"
#include "app/model/editor.h"
#include "app/model/flame-zoom.h"
#include "app/model/host.h"
#include "app/model/process-list.h"
#include "app/model/recording.h"
#include "app/model/searched-tree.h"
#include "app/model/source-file.h"
#include "app/model/tracks.h"
#include "app/profiles.h"
#include "app/suites.h"
#include "app/widgets/row-count.h"
#include "support/support.h"

static void
assert_words (GStrv words, const char *expected)
{
  g_autofree char *joined = g_strjoinv ("|", words);

  g_assert_cmpstr (joined, ==, expected);
}

static void
test_command_line (void)
{
  static const char *const cases[][4] = {
    { "./a 'b c' \"d\\\"\" e\\ f", "", "./a|b c|d\"|e f", "" },
    { "  A=1 B='x y' run C=2", "D='3 4'", "run|C=2", "D=3 4|A=1|B=x y" },
    { "grep '$a|*' \"b;c\" d\\&", "", "grep|$a|*|b;c|d&", "" },
    { "A=1 sort *.txt > out", "", "/bin/sh|-c|A=$STOKER_VALUE_1 sort *.txt > out",
      "STOKER_VALUE_1=1" },
    { "A=$HOME B='x y'; a | b", "", "/bin/sh|-c|A=$HOME B=$STOKER_VALUE_2; a | b",
      "STOKER_VALUE_2=x y" },
    { "echo \"$HOME\"", "", "/bin/sh|-c|echo \"$HOME\"", "" },
    { "run 'open", "" },
    { "A=1", "" },
    { "", "" },
    { "run", "nonsense" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_auto (StkCommandLine) line = { 0 };
      g_autoptr (GError) error = NULL;
      g_autofree char *folder = g_build_filename (g_get_home_dir (), "src", NULL);

      if (!stk_command_line_parse (&line, cases[i][0], " ~/src", cases[i][1], &error))
        {
          g_assert_null (cases[i][2]);
          g_assert_nonnull (error);
          continue;
        }

      assert_words (line.words, cases[i][2]);
      assert_words (line.environment, cases[i][3]);
      g_assert_cmpstr (line.directory, ==, folder);
    }
}

static void
test_recorder_arguments (void)
{
  g_auto (GStrv) launch = stk_record_request_get_arguments (&(StkRecordRequest){
      .command = STK_ARGV ("-x", "a b"), .directory = "/d", .environment = STK_ARGV ("A=1") });
  g_auto (GStrv) attach = stk_record_request_get_arguments (
      &(StkRecordRequest){ STK_RECORD_ATTACH, .pid = 7, .collect = "cpu" });

  assert_words (launch, "record|--supervised|--directory|/d|--env|-|--|-x|a b");
  assert_words (attach, "record|--supervised|--collect|cpu|--pid|7");
}

static void
test_abilities (void)
{
  g_autoptr (GHashTable) denied = stk_host_abilities_parse (
      "{\"features\": [{\"name\": \"system\", \"available\": false, \"needs_privilege\": true,"
      " \"reason\": \"No.\", \"remedy\": \"Ask.\"}]}",
      NULL);
  g_autoptr (GHashTable) real = stk_host_abilities_check (NULL, NULL);

  g_assert_false (stk_host_abilities_get (denied, "system")->available);
  g_assert_true (stk_host_abilities_get (denied, "system")->needs_privilege);
  g_assert_cmpstr (stk_host_abilities_get (denied, "system")->explanation, ==, "No. Ask.");
  g_assert_true (stk_host_abilities_get (NULL, "cpu")->available);

  for (const char *const *name = STK_ARGV ("cpu", "wall", "heap", "locks", "attach", "system");
       *name != NULL; name++)
    g_assert_true (g_hash_table_contains (real, *name));
}

/* The child would outlast the test's time limit. */
static void
test_cancelling_ends_the_child (void)
{
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  g_cancellable_cancel (cancellable);
  g_assert_null (stk_host_read_output ("sleep", STK_ARGV ("1000"), cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
test_process_list (void)
{
  g_autoptr (StkRun) child =
      stk_test_start (NULL, STK_ARGV ("sh", "-c", "echo up; sleep 60", "a\tb"));
  g_autoptr (GArray) processes = NULL;
  guint n_found = 0;

  stk_run_wait_for_output (child, "up");
  processes = stk_process_list_read (NULL);
  kill (-child->pid, SIGKILL);
  stk_run_wait (child);

  for (guint i = 0; i < processes->len; i++)
    {
      const StkRunningProcess *process = &g_array_index (processes, StkRunningProcess, i);

      g_assert_cmpint (process->pid, !=, getpid ());
      if (process->pid != child->pid)
        continue;

      g_assert_true (process->is_own);
      stk_assert_contains (process->command_line, "60");
      n_found++;
    }

  g_assert_cmpuint (n_found, ==, 1);
}

static void
test_source_files (void)
{
  const char *moved = stk_test_write ("moved.c", "caf\xe9\n", -1);
  const char *fifo = stk_test_scratch ("fifo.c");
  g_autofree char *root = stk_source_file_get_root ("/gone/src/moved.c", moved);
  g_autofree char *deep = stk_source_file_get_root ("/gone/src/a.c", "/new/src/a.c");
  g_autoptr (StkSourceFile) found = stk_source_file_find ("/gone/src/moved.c", STK_ARGV (root));

  g_assert_cmpstr (deep, ==, "/new");
  g_assert_cmpstr (found->text, ==, "caf\uFFFD\n");

  g_assert_no_errno (mkfifo (fifo, 0600));
  g_assert_null (stk_source_file_find (fifo, STK_ARGV (root)));
  g_assert_null (stk_source_file_find ("/dev/zero", STK_ARGV (root)));
}

static void
test_time_ranges (void)
{
  const StkTimeRange all = { 0, 1000 * MS };
  StkTimeRange range = stk_time_range_move (all, all, 0.75, 0.5, 0);

  g_assert_true (stk_time_range_equal (range, (StkTimeRange){ 375 * MS, 875 * MS }));
  g_assert_cmpint (stk_time_range_move (range, all, 0, 1, 0.9).to_ns, ==, all.to_ns);
  g_assert_true (stk_time_range_equal (stk_time_range_move (range, all, 0, G_MAXFLOAT, 0), all));
  g_assert_true (stk_time_range_equal (
      stk_time_range_fit ((StkTimeRange){ G_MININT64, G_MAXINT64 }, all), all));

  range = stk_time_range_fit ((StkTimeRange){ 5 * MS, 5 * MS }, all);
  g_assert_cmpint (range.to_ns, >, range.from_ns);
  g_assert_cmpint (stk_time_range_choose_step (all, 8), ==, 200 * MS);
}

static StkCallTree *
make_tree (StkBuilder *builder)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) selection = stk_selection_new (STK_METRIC_CPU);

  return stk_call_tree_new (profile, selection, NULL, NULL);
}

static void
test_zoom_follows_its_function (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  g_autoptr (StkCallTree) early = NULL;
  g_autoptr (StkCallTree) late = NULL;
  StkFlameZoom zoom;

  add_running (builder, 1, "a", 0, 300);
  add_running (builder, 1, "b", 300, 400);
  early = make_tree (builder);
  add_running (builder, 1, "b", 400, 1200);
  late = make_tree (builder);

  stk_flame_zoom_init (&zoom);
  stk_flame_zoom_enter (&zoom, early, stk_flame_hit_test (early, 0.9, 1));
  stk_flame_zoom_move (&zoom, early, 1, 0.5, 0);
  g_assert_cmpfloat_with_epsilon (zoom.start, 0.875, 1e-9);

  stk_flame_zoom_carry_over (&zoom, early, late);
  g_assert_cmpfloat_with_epsilon (zoom.start, 0.375, 1e-9);
  g_assert_cmpfloat_with_epsilon (zoom.end, 0.75, 1e-9);

  g_assert_true (stk_flame_zoom_leave (&zoom, late));
  g_assert_cmpfloat_with_epsilon (zoom.start, 0, 1e-9);
  g_assert_true (stk_flame_zoom_leave (&zoom, late));
  g_assert_cmpfloat (zoom.end, ==, 1);
  g_assert_false (stk_flame_zoom_leave (&zoom, late));
  stk_flame_zoom_clear (&zoom);
}

static void
test_hottest_path_ends_at_the_cost (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  g_autoptr (StkCallTree) tree = NULL;

  add_running (builder, 1, "main;hot", 0, 500);
  add_running (builder, 1, "main;hot;interrupt", 500, 510);
  tree = make_tree (builder);
  g_assert_cmpstr (stk_call_tree_get_name (tree, stk_find_hottest_end (tree, STK_NODE_NONE)), ==,
                   "hot");
}

static gpointer
compute_number (const StkAnswer *asked, GCancellable *cancellable, GError **error)
{
  return asked->parameters;
}

static void
add_number (gpointer sum, StkAnswer *answer)
{
  *(guint *) sum += GPOINTER_TO_UINT (answer->result);
}

static void
test_newer_query_cancels_older (void)
{
  static const StkQuestion question = { compute_number };
  g_autoptr (StkBuilder) builder = build_server ();
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkDocument) document = stk_document_new (profile, FALSE);
  StkQuery query = { 0 };
  guint sum = 0;

  for (guint number = 1; number <= 50; number++)
    stk_query_start (&query, document, &question, GUINT_TO_POINTER (number), add_number, &sum);
  while (stk_document_is_busy (document))
    g_main_context_iteration (NULL, TRUE);

  g_assert_cmpuint (sum, ==, 50);
}

static void
test_live_profile_keeps_the_place (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  g_autoptr (StkProfile) early = stk_builder_snapshot (builder);
  g_autoptr (StkDocument) document = stk_document_new (early, TRUE);
  const StkDocumentState *state = stk_document_get_state (document);
  g_autoptr (StkProfile) late = NULL;

  stk_document_show_page (document, STK_PAGE_LOCKS);
  stk_document_select_range (document, 300 * MS, 100 * MS);
  stk_document_choose_function (document, stk_function_find (early, "scan", NULL));
  g_assert_true (stk_document_zoom_to_range (document));

  add_running (builder, 1, "later", 1000, 2000);
  late = stk_builder_snapshot (builder);
  stk_document_advance (document, late, TRUE);

  g_assert_cmpint (state->page, ==, STK_PAGE_LOCKS);
  g_assert_cmpint (state->selection->from_ns, ==, 100 * MS);
  g_assert_cmpint (stk_document_get_zoom (document).to_ns, ==, 300 * MS);
  g_assert_cmpstr (stk_function_get_name (late, state->function), ==, "scan");
}

static void
test_track_pictures (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (StkSelection) selection = stk_selection_new ("cpu");
  StkTrackRequest request = { { 0, 1000 * MS }, .n_rows = 10, .width = 10, .row_height = 4 };
  StkTrackPictures *result = stk_tracks_question.compute (&(StkAnswer){ .profile = profile,
                                                                        .selection = selection,
                                                                        .parameters = &request,
                                                                        .search = (char *) "" },
                                                          NULL, NULL);
  const StkTrack *worker = stk_track_list_find_thread (result->list, 2);
  const StkTrackPicture *pictures = (const StkTrackPicture *) result->pictures->data;
  const guint8 *pixels = g_bytes_get_data (pictures[worker - result->list->tracks].pixels, NULL);

  /* The heap, and the threads with the busier first, each above its marks. */
  g_assert_cmpuint (result->list->n_tracks, ==, 4);
  g_assert_cmpuint (stk_track_list_find_row (result->list, 1), ==, 0);
  g_assert_true (worker == &result->list->tracks[3]);
  g_assert_cmpfloat (pictures[0].values[9], >, 1 << 20);

  /* It runs, which is blue; waits for the lock, which is red; and then nothing is known. */
  g_assert_cmpuint (pixels[4 * 1 + 2], >, pixels[4 * 1]);
  g_assert_cmpuint (pixels[4 * 4], >, pixels[4 * 4 + 2]);
  g_assert_cmpuint (pixels[4 * 8 + 3], ==, 0);
  stk_tracks_question.free_result (result);
}

static void
assert_arrives_by_steps (StkRowCount *count, guint goal)
{
  guint n_steps = 0;

  for (; g_list_model_get_n_items (G_LIST_MODEL (count)) != goal; n_steps++)
    g_main_context_iteration (NULL, TRUE);
  g_assert_cmpuint (n_steps, >, 3);
}

static void
test_rows_come_and_go_by_steps (void)
{
  g_autoptr (StkRowCount) count = g_object_new (STK_TYPE_ROW_COUNT, NULL);

  stk_row_count_set (count, 100000);
  assert_arrives_by_steps (count, 100000);
  stk_row_count_set_limit (count, 10);
  assert_arrives_by_steps (count, 10);
  stk_row_count_reach (count, 500);
  g_assert_cmpuint (g_list_model_get_n_items (G_LIST_MODEL (count)), ==, 100000);
  stk_row_count_set (count, 0);
  assert_arrives_by_steps (count, 0);
}

static void
test_editor_arguments (void)
{
  g_auto (GStrv) code = stk_editor_get_arguments ("/usr/share/code/code %F", "/a b/FL.c", 12);
  g_auto (GStrv) packaged = stk_editor_get_arguments (
      "flatpak run --file-forwarding org.gnome.TextEditor @@u %U @@", "/a.c", 3);

  g_assert_cmpstrv (code, STK_ARGV ("/usr/share/code/code", "--goto", "/a b/FL.c:12"));
  g_assert_cmpstrv (packaged, STK_ARGV ("flatpak", "run", "--file-forwarding",
                                        "org.gnome.TextEditor", "+3", "/a.c"));
  g_assert_null (stk_editor_get_arguments ("python3 %f", "/a.py", 1));
}

void
add_model_tests (void)
{
  g_test_add_func ("/model/editor-arguments", test_editor_arguments);
  g_test_add_func ("/model/command-line", test_command_line);
  g_test_add_func ("/model/recorder-arguments", test_recorder_arguments);
  g_test_add_func ("/model/abilities", test_abilities);
  g_test_add_func ("/model/cancelling-ends-the-child", test_cancelling_ends_the_child);
  g_test_add_func ("/model/process-list", test_process_list);
  g_test_add_func ("/model/source-files", test_source_files);
  g_test_add_func ("/model/time-ranges", test_time_ranges);
  g_test_add_func ("/model/zoom-follows-its-function", test_zoom_follows_its_function);
  g_test_add_func ("/model/hottest-path-ends-at-the-cost", test_hottest_path_ends_at_the_cost);
  g_test_add_func ("/model/newer-query-cancels-older", test_newer_query_cancels_older);
  g_test_add_func ("/model/live-profile-keeps-the-place", test_live_profile_keeps_the_place);
  g_test_add_func ("/model/track-pictures", test_track_pictures);
  g_test_add_func ("/model/rows-come-and-go-by-steps", test_rows_come_and_go_by_steps);
}
