/* Real clicks and keys on the widgets that draw themselves. */
#include "config.h"

#include "app/harness.h"
#include "app/panes/timeline-private.h"
#include "app/profiles.h"
#include "app/suites.h"

/* GTK holds motions back until a frame of its own choosing. */
#define assert_status(canvas, part)                                                                \
  wait_until (strstr (stk_canvas_get_status (canvas), part) != NULL)

static StkWindow *
open_cpu_page (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  StkWindow *window = open_profile (builder);

  act (window, "win.page::cpu");
  return window;
}

static void
point_at_box (StkCanvas *flame, double position, guint depth, const char *commands)
{
  point_at (flame, position * stk_canvas_get_width (flame),
            (depth + 0.5) * stk_canvas_get_row_height (flame), commands);
}

static void
test_flame_pointer (void)
{
  StkWindow *window = open_cpu_page ();
  StkCanvas *flame = find_widget (window, "StkFlameGraph");

  point_at_box (flame, 0.7, 2, "");
  assert_status (flame, "render: 200");
  g_assert_cmpuint (get_state (window)->function, ==, 0);

  point_at_box (flame, 0.9, 1, "click --repeat 2 --delay 1 1");
  g_assert_cmpstr (get_row (window, "Callees", 0, 1), ==, "compress");
  point_at_box (flame, 0.1, 2, "");
  assert_status (flame, "compress");

  send_input (window, "key Escape");
  point_at_box (flame, 0.05, 2, "");
  assert_status (flame, "parse");

  point_at_box (flame, 0.02, 2, "keydown ctrl click --repeat 3 --delay 1 4 keyup ctrl");
  point_at_box (flame, 0.9, 2, "mousedown 1");
  assert_status (flame, "parse");
  point_at_box (flame, 0.01, 2, "");
  point_at_box (flame, 0.01, 2, "mouseup 1");
  point_at_box (flame, 0.95, 2, "click 3");
  assert_status (flame, "render");
  wait_until (find_text (window, "Drop Its Samples") != NULL);
}

static void
test_flame_keys (void)
{
  StkWindow *window = open_cpu_page ();
  StkCanvas *flame = find_widget (window, "StkFlameGraph");
  g_autofree char *stack = NULL;
  g_autofree char *name = NULL;

  send_input (window, "mousemove 0 0 key Down Down Down Right");
  assert_status (flame, "render: 200");
  send_input (window, "key Left asterisk ctrl+shift+c");
  stack = read_clipboard (window);
  g_assert_cmpstr (stack, ==, "scan\nparse\nmain");
  send_input (window, "key Up ctrl+c f");
  name = read_clipboard (window);
  g_assert_cmpstr (name, ==, "parse");
  g_assert_cmpstr (get_steps (window), ==, "focus: parse");

  send_input (window, "key Escape Escape");
  g_assert_cmpstr (get_steps (window), ==, "");

  /* In the search, letters are text and no transforms. */
  send_input (window, "key ctrl+f r e n d e r");
  wait_until (find_text (window, "Matched: 200") != NULL);
  g_assert_cmpstr (get_steps (window), ==, "");
  send_input (window, "key Escape");
  wait_until (*get_state (window)->search == '\0');
  g_assert_true (gtk_widget_is_focus (GTK_WIDGET (flame)));
}

static void
test_tree_keys (void)
{
  StkWindow *window = open_cpu_page ();
  g_autofree char *row = NULL;
  StkTableView *tree;

  send_input (window, "key alt+2");
  tree = find_table (window, "Call Tree");
  g_assert_cmpuint (stk_table_view_get_n_rows (tree), ==, 5);

  stk_table_view_choose (tree, 0);
  send_input (window, "key Left");
  g_assert_cmpuint (stk_table_view_get_n_rows (tree), ==, 2);
  send_input (window, "key asterisk");
  g_assert_cmpstr (get_row (window, "Callers", 0, 1), ==, "parse");

  send_input (window, "key Down ctrl+c");
  row = read_clipboard (window);
  g_assert_true (g_str_has_suffix (row, "ms\trender"));
  send_input (window, "key d");
  g_assert_cmpstr (get_row (window, "Call Tree", 0, 3), ==, "600 ms|–|main");
}

static void
point_at_track (StkTimeline *timeline, guint row, int ms, const char *commands)
{
  point_at (timeline, ms >= 0 ? stk_timeline_get_x (timeline, ms * MS) : 30,
            stk_canvas_get_plot (timeline).origin.y
                + (row + 0.5) * stk_canvas_get_row_height (timeline),
            commands);
}

static void
test_timeline (void)
{
  const guint worker_row = 4;
  StkWindow *window = open_cpu_page ();
  StkTimeline *timeline = find_widget (window, "StkTimeline");

  point_at_track (timeline, worker_row, 400, "");
  assert_status (timeline, "Waits for queue_lock, held by main (10)");
  point_at_track (timeline, 3, 600, "mousedown 1");
  assert_status (timeline, "request");

  point_at_track (timeline, 3, 700, "");
  point_at_track (timeline, 3, 900, "mouseup 1");
  stk_assert_within_percent (get_state (window)->selection->from_ns, 600 * MS, 1);
  stk_assert_within_percent (get_state (window)->selection->to_ns, 900 * MS, 1);
  stk_assert_contains (get_row (window, "Heaviest Functions", 0, 1), "render");

  point_at_track (timeline, 0, 100, "click 1");
  point_at_track (timeline, worker_row, -1, "click 1");
  g_assert_cmpstr (get_steps (window), ==, "worker (11)");
  g_assert_cmpstr (get_row (window, "Heaviest Functions", 0, 2), ==, "compress|200 ms");

  send_input (window, "key Up Up space shift+Right shift+Right shift+Right Return");
  g_assert_true (g_str_has_prefix (get_steps (window), "main (10)|"));
  g_assert_cmpint (stk_document_get_zoom (stk_window_get_document (window)).to_ns, ==, 30 * MS);
}

static void
test_step_to_waker (void)
{
  g_autoptr (StkBuilder) builder = build_script ();
  StkWindow *window = open_profile (builder);
  StkTimeline *timeline = find_widget (window, "StkTimeline");

  point_at_track (timeline,
                  stk_track_list_find_thread (stk_timeline_get_tracks (timeline), 1)->first_row,
                  400, "click 1");
  assert_status (timeline, "800 ms · fetch · woken by fetch (20)");
  send_input (window, "key w");
  assert_status (timeline, "fetch (20) · Sleeping");
}

static void
test_undo_and_redo (void)
{
  StkWindow *window = open_cpu_page ();
  StkTimeline *timeline = find_widget (window, "StkTimeline");

  point_at_track (timeline, 2, 200, "mousedown 1");
  point_at_track (timeline, 2, 400, "");
  point_at_track (timeline, 2, 600, "mouseup 1");
  point_at_track (timeline, 4, -1, "click 1");
  send_input (window, "key alt+Left");
  g_assert_null (get_state (window)->selection->threads);
  stk_assert_within_percent (get_state (window)->selection->to_ns, 600 * MS, 1);
  send_input (window, "key alt+Left");
  g_assert_cmpstr (get_steps (window), ==, "");
  send_input (window, "key alt+Right alt+Right");
  g_assert_true (g_str_has_prefix (get_steps (window), "worker (11)|"));
}

static void
test_tab_keeps_the_page (void)
{
  StkWindow *window = open_cpu_page ();
  GtkWidget *sidebar = find_widget (window, "StkSidebar");

  g_assert_true (gtk_widget_child_focus (sidebar, GTK_DIR_TAB_FORWARD));
  send_input (window, "key Tab");
  g_assert_null (gtk_widget_get_focus_child (sidebar));
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_CPU);
  send_input (window, "key shift+Tab Down");
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_WAITING);
}

static void
test_chart (void)
{
  StkWindow *window = open_cpu_page ();
  StkCanvas *chart;

  act (window, "win.view::chart");
  chart = find_widget (window, "StkChartView");
  send_input (window, "mousemove 0 0 key Down Down Right Return");
  assert_status (chart, "render: ");
  stk_assert_within_percent (get_state (window)->selection->from_ns, 600 * MS, 1);
  stk_assert_within_percent (get_state (window)->selection->to_ns, 800 * MS, 1);
}

static void
test_help_windows (void)
{
  StkWindow *window = open_cpu_page ();
  GtkWindow *shortcuts;

  send_input (window, "key ctrl+question");
  wait_until ((shortcuts = find_dialog ("GtkShortcutsWindow")) != NULL);
  g_assert_nonnull (find_text (shortcuts, "Stop recording"));
  gtk_window_close (shortcuts);

  act (window, "app.about");
  wait_until (find_dialog ("AdwAboutWindow") != NULL);
  gtk_window_destroy (find_dialog ("AdwAboutWindow"));
}

void
add_input_tests (void)
{
  harness_add ("/input/help-windows", test_help_windows);
  harness_add ("/input/flame-pointer", test_flame_pointer);
  harness_add ("/input/flame-keys", test_flame_keys);
  harness_add ("/input/tree-keys", test_tree_keys);
  harness_add ("/input/timeline", test_timeline);
  harness_add ("/input/step-to-waker", test_step_to_waker);
  harness_add ("/input/undo-and-redo", test_undo_and_redo);
  harness_add ("/input/tab-keeps-the-page", test_tab_keeps_the_page);
  harness_add ("/input/chart", test_chart);
}
