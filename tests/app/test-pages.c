/* Each page shows the numbers of a profile whose answers are known. */
#include "config.h"

#include "analysis/query/names.h"
#include "app/harness.h"
#include "app/profiles.h"
#include "app/suites.h"

#define assert_row(table, position, n_columns, expected)                                           \
  g_assert_cmpstr (get_row (window, table, position, n_columns), ==, expected)

static StkWindow *
open_server (void)
{
  g_autoptr (StkBuilder) builder = build_server ();

  return open_profile (builder);
}

static const char *
get_chosen (StkWindow *window)
{
  return stk_function_get_name (get_state (window)->subject.profile, get_state (window)->function);
}

static void
test_functions_and_transforms (void)
{
  StkWindow *window = open_server ();

  act (window, "win.page::cpu");
  act (window, "win.view::functions");
  assert_row ("Functions", 0, 4, "600 ms|600 ms|scan|server");
  assert_row ("Heaviest Functions", 0, 2, "scan|600 ms");

  stk_table_view_sort (find_table (window, "Functions"), 1);
  settle (window);
  assert_row ("Functions", 0, 3, "–|800 ms|main");
  stk_table_view_sort (find_table (window, "Functions"), 2);
  settle (window);
  assert_row ("Functions", 0, 3, "200 ms|200 ms|compress");

  act (window, "win.function::parse");
  assert_row ("Callers", 0, 2, "main|600 ms");
  assert_row ("Callees", 0, 2, "scan|600 ms");

  act (window, "win.view::tree");
  act (window, "win.focus");
  assert_row ("Call Tree", 0, 3, "600 ms|–|parse");
  act (window, "win.function::scan");
  act (window, "win.hide");
  act (window, "win.range((int64 0, int64 250000000))");
  assert_row ("Call Tree", 0, 3, "250 ms|250 ms|parse");
  g_assert_nonnull (find_text (find_widget (window, "StkBreadcrumbs"), "focus: parse"));

  act (window, "win.undo-steps((uint32 1, uint32 2))");
  assert_row ("Call Tree", 0, 3, "250 ms|–|main");
  act (window, "win.undo-steps((uint32 0, uint32 9))");
  act (window, "win.invert");
  g_assert_cmpstr (get_steps (window), ==, "");
  stk_assert_contains (get_row (window, "Call Tree", 0, 3), "|scan");
}

static void
test_search (void)
{
  StkWindow *window = open_server ();

  act (window, "win.find");
  g_assert_cmpint (get_state (window)->view, ==, STK_VIEW_FLAME);

  act (window, "win.search::parse|SCAN|render");
  g_assert_nonnull (find_text (window, "Matched: 800"));
  act (window, "win.view::functions");
  g_assert_cmpuint (stk_table_view_get_n_rows (find_table (window, "Functions")), ==, 3);
  act (window, "win.search::absent[");
  g_assert_nonnull (find_text (window, "No matches"));
}

static void
test_waiting_and_locks (void)
{
  StkWindow *window = open_server ();

  act (window, "win.page::waiting");
  act (window, "win.metric::off-cpu");
  act (window, "win.view::functions");
  assert_row ("Functions", 0, 3, "400 ms|400 ms|store");
  act (window, "win.view::waits");
  assert_row ("Waits", 0, 3, "store|400 ms|1");
  g_assert_true (g_str_has_suffix (get_row (window, "Wakers", 0, 2), "|400 ms"));
  g_assert_cmpuint (stk_table_view_get_n_rows (STK_TABLE_VIEW (gtk_widget_get_last_child (
                        gtk_widget_get_parent (GTK_WIDGET (find_table (window, "Wakers")))))),
                    ==, 3);
  act (window, "win.view::functions");
  act (window, "win.reason::sleep");
  assert_row ("Functions", 0, 3, "200 ms|200 ms|rest");

  act (window, "win.page::locks");
  g_assert_cmpstr (get_steps (window), ==, "");
  assert_row ("Locks", 0, 4, "queue_lock|400 ms|1|400 ms");
  assert_row ("Waiters", 0, 2, "store|400 ms");
  assert_row ("Holders", 0, 2, "scan|400 ms");
  assert_row ("Stack", 2, 1, "main");
  g_signal_emit_by_name (find_widget (find_table (window, "Stack"), "GtkColumnView"), "activate",
                         1);
  g_assert_cmpint (get_state (window)->view, ==, STK_VIEW_SOURCE);
  g_assert_cmpstr (get_chosen (window), ==, "parse");

  act (window, "win.metric::lock-blame");
  act (window, "win.view::functions");
  assert_row ("Functions", 0, 3, "400 ms|400 ms|scan");
}

static void
test_memory (void)
{
  StkWindow *window = open_server ();

  act (window, "win.page::memory");
  assert_row ("Allocation Sites", 0, 3, "remember|100 KiB|grows steadily");
  assert_row ("Allocation Sites", 1, 2, "load_table|1 MiB");

  act (window, "win.page::cross-thread");
  assert_row ("Handoffs", 0, 5, "produce|consume|100|9.77 KiB|5 ms");
  act (window, "win.range((int64 0, int64 500000000))");
  assert_row ("Handoffs", 0, 3, "produce|consume|50");
}

static void
test_threads_marks_and_output (void)
{
  StkWindow *window = open_server ();

  act (window, "win.page::threads");
  assert_row ("Threads", 0, 4, "main|10|800 ms|200 ms");
  assert_row ("Threads", 1, 4, "worker|11|200 ms|400 ms");

  act (window, "win.page::output");
  stk_assert_contains (get_row (window, "Output", 0, 3), "stdout|ready <b>");
  act (window, "win.find");
  act (window, "win.search::absent");
  g_assert_cmpuint (stk_table_view_get_n_rows (find_table (window, "Output")), ==, 0);
  act (window, "win.search::READY");
  g_assert_nonnull (find_text (window, "1 line"));

  act (window, "win.page::marks");
  assert_row ("Marks by Name", 0, 4, "request|2|–|400 ms");
  g_signal_emit_by_name (find_widget (find_table (window, "Marks"), "GtkColumnView"), "activate",
                         1);
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_CPU);
  g_assert_cmpint (get_state (window)->selection->from_ns, ==, 500 * MS);
  g_assert_cmpint (get_state (window)->selection->to_ns, ==, 800 * MS);
}

static void
test_processes (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  StkWindow *window;

  for (int i = 1; i <= 2; i++)
    {
      StkProcessId process = stk_builder_add_process (builder, 20 + i, "cc1", 0);
      StkStringId command = stk_builder_intern (builder, i == 1 ? "/lib/cc1 a.c" : "/lib/cc1 b.c");

      stk_builder_edit_process (builder, process)->parent = 1;
      stk_builder_edit_process (builder, process)->command_line = command;
      add_running (builder, stk_builder_add_thread (builder, process, 20 + i, "cc1", 0), "main", 0,
                   100 * i);
    }
  window = open_profile (builder);

  act (window, "win.page::processes");
  assert_row ("Processes", 1, 2, "cc1 b.c|200 ms");
  stk_assert_contains (get_row (window, "Processes", 0, 2), "|300 ms");
  act (window, "win.view::programs");
  assert_row ("Programs", 0, 3, "cc1|2|300 ms");
  g_signal_emit_by_name (find_widget (find_table (window, "Programs"), "GtkColumnView"), "activate",
                         0);
  g_assert_cmpuint (get_state (window)->selection->threads->len, ==, 2);
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_CPU);
}

static void
test_finding_of_command (void)
{
  g_autoptr (StkBuilder) builder = build_script ();
  StkWindow *window = open_profile (builder);

  act (window, "win.page::summary");
  gtk_widget_activate (
      gtk_widget_get_ancestor (find_text (window, "critical path"), GTK_TYPE_LIST_BOX_ROW));
  settle (window);
  assert_row ("Processes", 1, 2, "fetch|800 ms");

  act (window, "win.metric::cpu");
  assert_row ("Processes", 1, 2, "pack|200 ms");
}

static void
test_findings_lead_to_their_proof (void)
{
  static const struct
  {
    const char *text;
    StkViewId view;
    const char *function;
  } links[] = {
    { "queue_lock", STK_VIEW_LOCKS, "scan" },
    { "remember", STK_VIEW_SITES, "remember" },
    { "of CPU time", STK_VIEW_FLAME, "render" },
  };
  StkWindow *window = open_server ();

  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_SUMMARY);
  for (guint i = 0; i < G_N_ELEMENTS (links); i++)
    {
      act (window, "win.page::summary");
      gtk_widget_activate (
          gtk_widget_get_ancestor (find_text (window, links[i].text), GTK_TYPE_LIST_BOX_ROW));
      settle (window);
      g_assert_cmpint (get_state (window)->view, ==, links[i].view);
      g_assert_cmpstr (get_chosen (window), ==, links[i].function);
    }

  stk_assert_contains (stk_canvas_get_status (find_widget (window, "StkFlameGraph")),
                       "render: 200");
}

static void
test_compare (void)
{
  g_autoptr (GFile) before = g_file_new_for_path (
      stk_test_write ("before.folded", "main;parse;scan 20\nmain;render 20\nmain;old 5\n", -1));
  StkWindow *window = open_server ();

  stk_window_compare (window, before);
  settle (window);
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_COMPARE);
  stk_assert_contains (stk_canvas_get_status (find_widget (window, "StkFlameGraph")), "45 → 100");

  g_assert_nonnull (find_text (find_widget (window, "StkPageNote"), "45 → 100 (+122"));

  act (window, "win.view::changes");
  assert_row ("Changes", 0, 7, "scan|+40|+200 %||20|60|+40");
  stk_table_view_choose (find_table (window, "Changes"), 0);
  g_assert_cmpstr (get_chosen (window), ==, "scan");

  act (window, "win.stop-comparing");
  g_assert_null (find_text (find_widget (window, "StkSidebar"), "Compare"));
}

static void
test_source (void)
{
  const char *path = stk_test_write ("hot.c", "int\nhot (void)\n{\n  spin ();\n}\n", -1);
  const char *const files[] = { path, "/gone/cold.c" };
  g_autoptr (StkBuilder) builder = start_profile ();
  StkWindow *window;
  GtkTextBuffer *buffer;
  GtkTextIter cursor;

  stk_builder_get_info (builder)->started_at_us = 1;
  for (guint i = 0; i < G_N_ELEMENTS (files); i++)
    {
      StkLocation location = {
        stk_builder_intern_function (builder, stk_builder_intern (builder, i == 0 ? "hot" : "cold"),
                                     0, 0),
        stk_builder_intern (builder, files[i]),
        4,
      };
      StkFrameId frame = stk_builder_intern_location_frame (
          builder, stk_builder_intern_location (builder, &location));

      stk_builder_add_sample (
          builder, &(StkSample){ 0, MS, MS, stk_builder_intern_stack (builder, 0, frame), 1, 1 });
    }

  window = open_profile (builder);
  act (window, "win.function::hot");
  settle (window);
  buffer = gtk_text_view_get_buffer (find_widget (window, "GtkSourceView"));
  gtk_text_buffer_get_iter_at_mark (buffer, &cursor, gtk_text_buffer_get_insert (buffer));
  g_assert_cmpint (gtk_text_iter_get_line (&cursor) + 1, ==, 4);
  g_assert_nonnull (find_text (window, "has changed since the recording"));

  act (window, "win.function::cold");
  g_assert_nonnull (find_text (window, "“/gone/cold.c” was not found"));
}

static void
test_small_and_dark (void)
{
  StkWindow *window = open_server ();

  act (window, "app.color-scheme::dark");
  resize (window, 360, 600);
  g_assert_null (find_text (find_widget (window, "StkSidebar"), "Summary"));
  act (window, "win.function::scan");
  act (window, "win.details");
  g_assert_cmpuint (visit_all_views (window), ==, 35);

  g_assert_cmpint (gtk_widget_get_width (GTK_WIDGET (window)), <=, 360);
  g_assert_cmpint (
      gtk_widget_get_width (gtk_widget_get_first_child (find_widget (window, "StkWorkspace"))), <=,
      360);
  g_assert_cmpint (gtk_widget_get_height (GTK_WIDGET (window)), <=, 600);
  act (window, "app.color-scheme::system");
}

void
add_page_tests (void)
{
  harness_add ("/pages/functions-and-transforms", test_functions_and_transforms);
  harness_add ("/pages/search", test_search);
  harness_add ("/pages/waiting-and-locks", test_waiting_and_locks);
  harness_add ("/pages/memory", test_memory);
  harness_add ("/pages/finding-of-command", test_finding_of_command);
  harness_add ("/pages/processes", test_processes);
  harness_add ("/pages/threads-marks-and-output", test_threads_marks_and_output);
  harness_add ("/pages/findings-lead-to-their-proof", test_findings_lead_to_their_proof);
  harness_add ("/pages/compare", test_compare);
  harness_add ("/pages/source", test_source);
  harness_add ("/pages/small-and-dark", test_small_and_dark);
}
