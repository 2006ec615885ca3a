/* Extreme profiles and awkward names. Any warning from GTK or Pango ends the test. */
#include "config.h"

#include "analysis/query/names.h"
#include "app/harness.h"
#include "app/model/tracks.h"
#include "app/profiles.h"
#include "app/suites.h"

#define DEPTH 100000

static void
test_empty (void)
{
  g_autoptr (StkBuilder) builder = stk_builder_new ();
  StkWindow *window = open_profile (builder);

  g_assert_nonnull (find_text (window, "This profile is empty"));
  g_assert_null (find_widget (window, "StkTimeline"));
  g_assert_cmpuint (visit_all_views (window), ==, 1);
  act (window, "win.find");
  act (window, "win.turn-page(1)");
  act (window, "win.zoom-in");
}

static void
test_one_instant (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  StkSample sample = {
    .weight_ns = MS, .stack = intern_stack (builder, "a;b"), .thread = 1, .count = 1
  };

  for (guint n_samples = 1; n_samples <= 2; n_samples++)
    {
      g_autofree char *total = g_strdup_printf ("b|%u ms", n_samples);
      StkWindow *window;

      stk_builder_add_sample (builder, &sample);
      window = open_profile (builder);
      g_assert_cmpstr (get_row (window, "Heaviest Functions", 0, 2), ==, total);
      visit_all_views (window);
    }
}

static void
test_zero_width_range (void)
{
  g_autoptr (StkBuilder) builder = build_server ();
  StkWindow *window = open_profile (builder);

  act (window, "win.range((int64 505000000, int64 505000000))");
  act (window, "win.zoom-in");
  visit_all_views (window);
  act (window, "win.page::cpu");
  act (window, "win.view::functions");
  g_assert_nonnull (find_text (window, "Nothing in this selection"));
}

static void
test_absurd_numbers (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  const gint64 huge = G_MAXINT64 / 2;
  StkWindow *window;

  for (int i = 0; i < 3; i++)
    stk_builder_add_sample (
        builder, &(StkSample){ huge, huge, huge, intern_stack (builder, "a;b"), 1, G_MAXUINT32 });
  stk_builder_add_mark (builder, &(StkMark){ -huge, G_MAXINT64 });

  window = open_profile (builder);
  act (window, "win.zoom-in");
  g_assert_cmpuint (visit_all_views (window), ==, 8);
}

static void
test_deep_stack (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  StkStackId stack = intern_stack (builder, "descend");
  StkFrameId frame = stk_builder_get_stack (builder, stack)->frame;
  StkWindow *window;

  for (guint depth = 1; depth < DEPTH; depth++)
    stack = stk_builder_intern_stack (builder, stack, frame);
  stk_builder_add_sample (builder, &(StkSample){ 0, MS, MS, stack, 1, 1 });

  window = open_profile (builder);
  send_input (window, "key asterisk Return");
  g_assert_cmpfloat (stk_canvas_get_scroll (find_widget (window, "StkFlameGraph")), >, DEPTH);

  send_input (window, "key alt+2");
  send_input (window, "key asterisk");
  g_assert_cmpuint (stk_table_view_get_n_rows (find_table (window, "Call Tree")), ==, DEPTH);
  act (window, "win.fold-recursion");
  g_assert_cmpuint (stk_table_view_get_n_rows (find_table (window, "Call Tree")), ==, 1);
  act (window, "win.back");
  visit_all_views (window);
}

/* Asks @widget for its tooltips along a line, as a resting pointer would. */
static guint
count_tooltips (GtkWidget *widget, double y)
{
  g_autoptr (GtkTooltip) tooltip = g_object_new (GTK_TYPE_TOOLTIP, NULL);
  guint n_tooltips = 0;

  for (int x = 1; x < gtk_widget_get_width (widget); x += 40)
    n_tooltips += GTK_WIDGET_GET_CLASS (widget)->query_tooltip (widget, x, (int) y, FALSE, tooltip);
  return n_tooltips;
}

static void
test_awkward_names (void)
{
  g_autofree char *wide = g_strnfill (30000, 'W');
  g_autofree char *long_name = g_strdup_printf ("ns::f<%s>(日本語日本語)", wide);
  const char *const names[] = { "<b>a&b</i>",  "\"it's\" _%s%n", "bell\a\x1b[1m\n",
                                "bad\xff\xc3", "👩é\u05d0abc",    long_name };
  g_autoptr (StkBuilder) builder = build_server ();
  StkWindow *window;
  GtkWidget *flame;

  stk_builder_edit_thread (builder, 2)->name = stk_builder_intern (builder, names[0]);
  stk_builder_edit_lock (builder, 1)->symbol = stk_builder_intern (builder, names[0]);
  stk_builder_set_property (builder, STK_PROPERTY_COMMAND, names[0]);
  stk_builder_add_notice (builder, "odd", names[0], names[3]);
  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    add_running (builder, 2, names[i], 1000 + 1000 * (int) i, 2000 + 1000 * (int) i);

  window = open_profile (builder);
  g_assert_nonnull (find_text (window, names[0]));
  g_assert_cmpuint (count_tooltips (find_widget (window, "StkTimeline"), 70), >, 0);

  act (window, "win.page::cpu");
  flame = find_widget (window, "StkFlameGraph");
  g_assert_cmpuint (count_tooltips (flame, 1.5 * stk_canvas_get_row_height (flame)), >, 6);

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      StkDocument *document = stk_window_get_document (window);
      g_autofree char *copied = NULL;

      stk_table_view_choose (find_table (window, "Heaviest Functions"), 0);
      g_signal_emit_by_name (
          find_widget (find_table (window, "Heaviest Functions"), "GtkColumnView"), "activate", 0);
      act (window, "win.copy-name");
      copied = read_clipboard (window);
      g_assert_cmpstr (copied, ==,
                       stk_function_get_name (get_state (window)->subject.profile,
                                              get_state (window)->function));
      stk_document_transform (document, STK_TRANSFORM_DROP);
      settle (window);
    }

  g_assert_cmpstr (get_row (window, "Heaviest Functions", 0, 1), ==, "scan");
  act (window, "win.undo-steps((uint32 0, uint32 9))");
  visit_all_views (window);
}

static void
test_many_threads (void)
{
  g_autoptr (StkBuilder) builder = start_profile ();
  const StkTrackPictures *pictures;
  StkWindow *window;
  StkCanvas *timeline;

  for (int i = 0; i < 5000; i++)
    add_running (builder, stk_builder_add_thread (builder, 1, 100 + i, "pool", 0), "work", 0, 10);

  window = open_profile (builder);
  timeline = find_widget (window, "StkTimeline");
  stk_canvas_reveal (timeline, 1e9, 1e9);
  settle (window);

  pictures = stk_panel_get_result (timeline);
  g_assert_cmpuint (pictures->pictures->len, <, 40);
  g_assert_cmpuint (pictures->first_track + pictures->pictures->len, ==, 5001);
}

void
add_shape_tests (void)
{
  harness_add ("/shapes/empty", test_empty);
  harness_add ("/shapes/one-instant", test_one_instant);
  harness_add ("/shapes/zero-width-range", test_zero_width_range);
  harness_add ("/shapes/absurd-numbers", test_absurd_numbers);
  harness_add ("/shapes/deep-stack", test_deep_stack);
  harness_add ("/shapes/awkward-names", test_awkward_names);
  harness_add ("/shapes/many-threads", test_many_threads);
}
