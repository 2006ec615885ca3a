/* Opening, saving and closing. */
#include "config.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "app/harness.h"
#include "app/profiles.h"
#include "app/suites.h"
#include "formats/load.h"

static guint
count_windows (void)
{
  return g_list_length (gtk_application_get_windows (harness_get_application ()));
}

static void
test_only_pages_with_data (void)
{
  StkWindow *window = open_path (stk_test_write ("a.folded", "a;b 3\na 1\n", -1));
  GtkWidget *sidebar = find_widget (window, "StkSidebar");

  g_assert_nonnull (find_widget (window, "StkFlameGraph"));
  g_assert_nonnull (find_text (sidebar, "CPU"));
  g_assert_null (find_text (sidebar, "Memory"));
  g_assert_null (find_text (sidebar, "Threads"));
  g_assert_null (find_text (window, "Chart"));
  g_assert_null (find_widget (window, "StkTimeline"));
}

static void
test_other_profilers (void)
{
  static const struct
  {
    const char *path;
    StkPageId page;
  } files[] = {
    { "heaptrack/heaptrack.shapes.zst", STK_PAGE_MEMORY },
    { "pprof/go-mutex.pb.gz", STK_PAGE_LOCKS },
    { "firefox/v49-samply-threads.json.gz", STK_PAGE_CPU },
  };

  for (guint i = 0; i < G_N_ELEMENTS (files) && stk_test_corpus (files[i].path) != NULL; i++)
    {
      StkWindow *window = open_path (stk_test_corpus (files[i].path));

      g_assert_true (stk_page_has_data (files[i].page, &get_state (window)->subject));
      visit_all_views (window);
    }
}

static void
test_bad_files (void)
{
  StkWindow *window = open_path (stk_test_write ("<b>.bin", "\x01\x02\x03\xff", -1));

  g_assert_nonnull (find_text (window, "Could Not Open the File"));
  g_assert_nonnull (find_text (window, "<b>.bin"));
  g_assert_true (open_path (stk_test_scratch ("missing\xff")) == window);
  g_assert_nonnull (find_text (window, "No such file"));

  act (window, "win.cancel");
  g_assert_nonnull (find_text (window, "Try an Example"));
}

static void
test_cancel_loading (void)
{
  const char *path = stk_test_scratch ("slow");
  g_autoptr (GFile) file = g_file_new_for_path (path);
  StkWindow *window;
  int writer;

  g_assert_no_errno (mkfifo (path, 0600));
  g_assert_no_errno (writer = open (path, O_RDWR | O_CLOEXEC));
  window = stk_window_open (harness_get_application (), file);
  wait_until (find_text (window, "Opening…") != NULL);

  act (window, "win.cancel");
  close (writer);
  g_assert_null (stk_window_get_document (window));
  g_assert_nonnull (find_text (window, "Try an Example"));
}

static void
test_odd_paths_drops_and_recent_files (void)
{
  const char *first = stk_test_write ("caf\xe9 & <co> 100%.folded", "a 1\n", -1);
  g_autoptr (GFile) second = g_file_new_for_path (stk_test_write ("second.folded", "b 1\n", -1));
  StkWindow *window = open_path (first);
  g_autoptr (GListModel) controllers =
      gtk_widget_observe_controllers (find_widget (window, "GtkStack"));
  g_autoptr (GObject) target = g_list_model_get_item (controllers, 0);
  g_auto (GValue) files = G_VALUE_INIT;
  gboolean is_accepted;

  g_assert_true (open_path (first) == window);
  g_value_set_boxed (g_value_init (&files, GDK_TYPE_FILE_LIST), &(GSList){ second });
  g_signal_emit_by_name (target, "drop", &files, 0.0, 0.0, &is_accepted);
  g_assert_cmpuint (count_windows (), ==, 2);

  gtk_window_destroy (GTK_WINDOW (window));
  window = stk_window_new (harness_get_application ());
  gtk_window_present (GTK_WINDOW (window));
  wait_until (find_text (window, "& <co> 100%.folded") != NULL);
  gtk_widget_activate (
      gtk_widget_get_ancestor (find_text (window, "100%.folded"), GTK_TYPE_LIST_BOX_ROW));
  settle (window);
  settle (window);
  g_assert_cmpstr (get_row (window, "Heaviest Functions", 0, 2), ==, "a|1");
}

static void
test_export (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  const char *path = write_profile (builder, "server.stoker");
  g_autoptr (GFile) input = g_file_new_for_path (path);
  g_autoptr (GFile) output = g_file_new_for_path (stk_test_scratch ("out.folded"));
  g_autoptr (StkProfile) intact = NULL;
  g_autofree char *text = NULL;
  StkWindow *window = open_path (path);

  act (window, "win.page::cpu");
  act (window, "win.function::parse");
  act (window, "win.focus");
  stk_window_export (window, stk_format_find ("folded"), output);
  settle (window);
  g_assert_true (g_file_load_contents (output, NULL, &text, NULL, NULL, NULL));
  g_assert_cmpstr (text, ==, "parse;scan 600000000\n");

  stk_window_export (window, stk_format_find ("folded"), input);
  settle (window);
  g_assert_nonnull (find_text (window, "Could Not Save"));
  intact = stk_load_path (path, NULL, NULL, NULL);
  g_assert_cmpstr (intact->format, ==, "stoker");
}

/* Windows close at every stage of loading and querying, and nothing of them may stay. */
static void
test_open_and_close (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  g_autoptr (GFile) file = g_file_new_for_path (write_profile (builder, "again.stoker"));
  const guint n_rounds = g_test_thorough () ? 100 : 12;

  for (guint round = 0; round < n_rounds; round++)
    {
      gpointer window = stk_window_open (harness_get_application (), file);
      gpointer document = NULL;

      if (round % 4 > 0)
        {
          wait_until ((document = stk_window_get_document (window)) != NULL);
          g_object_add_weak_pointer (document, &document);
          stk_document_show_page (document, round % STK_N_PAGES);
        }
      if (round % 4 > 1)
        {
          settle (window);
          stk_document_select_range (document, 0, round * MS);
        }

      g_object_add_weak_pointer (window, &window);
      gtk_window_close (window);
      wait_until (window == NULL && document == NULL);
    }
}

/* The program itself, twice, on a session bus of its own. */
static void
test_second_file_joins_the_first (void)
{
  const char *script = stk_test_source ("tests/app/open-twice.sh");
  /* A bus that can start no services. */
  const char *config = stk_test_write (
      "bus.conf",
      "<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context='default'>"
      "<allow own='*'/><allow send_destination='*'/><allow "
      "receive_sender='*'/></policy></busconfig>",
      -1);
  /* The program lacks the suppressions of main.c. */
  const StkRunOptions options = {
    .directory = stk_test_scratch (""),
    .environment = STK_ARGV ("ASAN_OPTIONS=detect_leaks=0"),
  };
  g_autoptr (StkRun) run = NULL;

  if (stk_test_require_program ("dbus-run-session") == NULL)
    return;

  run = stk_test_run (&options, STK_ARGV ("dbus-run-session", "--config-file", config, "--", script,
                                          stk_test_built ("src/app/stoker-app")));
  stk_run_assert_status (run, 0);
}

static void
test_cut_capture_opens_in_part (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  g_autofree char *bytes = NULL;
  const StkProfile *profile;
  gsize size;

  for (guint i = 0; i < 5000; i++)
    {
      g_autofree char *name = g_strdup_printf ("f%x", g_int_hash (&i) * 2654435761U);

      stk_builder_add_sample (
          builder, &(StkSample){ i * MS, MS, MS,
                                 stk_builder_intern_stack (
                                     builder, 0, stk_builder_intern_pseudo_frame (builder, name)),
                                 1, 1 });
    }
  g_assert_true (
      g_file_get_contents (write_profile (builder, "whole.stoker"), &bytes, &size, NULL));

  profile = get_state (open_path (stk_test_write ("cut.stoker", bytes, (gssize) size * 43 / 100)))
                ->subject.profile;
  g_assert_true (profile->info.truncated);
  stk_assert_within_percent (profile->n_samples, 2150, 15);
}

void
add_file_tests (void)
{
  harness_add ("/files/cut-capture-opens-in-part", test_cut_capture_opens_in_part);
  harness_add ("/files/only-pages-with-data", test_only_pages_with_data);
  harness_add ("/files/other-profilers", test_other_profilers);
  harness_add ("/files/bad-files", test_bad_files);
  harness_add ("/files/cancel-loading", test_cancel_loading);
  harness_add ("/files/odd-paths-drops-and-recent-files", test_odd_paths_drops_and_recent_files);
  harness_add ("/files/export", test_export);
  harness_add ("/files/open-and-close", test_open_and_close);
  harness_add ("/files/second-file-joins-the-first", test_second_file_joins_the_first);
}
