/* From a real program's fault to its fix: record, follow the finding, change a line, record again.
 */
#include "config.h"

#include <dlfcn.h>
#include <glib/gstdio.h>

#include "analysis/query/names.h"
#include "app/harness.h"
#include "app/panes/panes.h"
#include "app/suites.h"
#include "disassembly/disassembly.h"

static void
follow (StkWindow *window, const char *finding)
{
  act (window, "win.page::summary");
  gtk_widget_activate (
      gtk_widget_get_ancestor (find_text (window, finding), GTK_TYPE_LIST_BOX_ROW));
  settle (window);
}

/* Its loop is on line 5, or with a @comment one line further down. */
static const char *
build (const char *comment, const char *n_rounds)
{
  g_autofree char *text =
      g_strdup_printf ("%s#include <stdlib.h>\n"
                       "volatile long sum;\n"
                       "void add_up (void)\n"
                       "{\n"
                       "  for (long i = 0; i < %s; i++) sum += i;\n"
                       "}\n"
                       "int main (void)\n"
                       "{\n"
                       "  add_up ();\n"
                       "  for (int i = 0; i < 300000; i++) free (malloc (16));\n"
                       "}\n",
                       comment, n_rounds);
  const char *program = stk_test_scratch ("adder");
  g_autoptr (StkRun) run =
      stk_test_start (NULL, STK_ARGV (stk_test_require_program ("cc"), "-g", "-o", program,
                                      stk_test_write ("adder.c", text, -1)));

  stk_run_wait (run);
  stk_run_assert_status (run, 0);
  return program;
}

static void
wait_for_recording (StkWindow *window)
{
  wait_until (!is_recording (window));
  settle (window);
}

static guint
get_source_line (StkWindow *window)
{
  StkSourcePane *pane;

  wait_until ((pane = find_widget (window, "StkSourcePane")) != NULL
              && stk_source_pane_get_line (pane) > 0);
  return stk_source_pane_get_line (pane);
}

static void
test_fix_and_record_again (void)
{
  StkWindow *window = record (STK_ARGV (build ("", "200000000")));
  const StkInstruction *instruction;
  guint n_functions;

  follow (window, "“add_up” used");
  act (window, "win.show-source");
  g_assert_cmpuint (get_source_line (window), ==, 5);
  wait_until (stk_table_view_get_selected (find_table (window, "Instructions")) != NULL);
  instruction = stk_table_view_get_selected (find_table (window, "Instructions"));
  g_assert_cmpuint (instruction->line, ==, 5);
  g_assert_cmpint (instruction->total, >, 0);
  stk_table_view_choose (find_table (window, "Instructions"), 0);
  g_assert_cmpuint (get_source_line (window), ==, 4);

  act (window, "win.view::functions");
  n_functions = stk_table_view_get_n_rows (find_table (window, "Functions"));
  act (window, "win.own-code");
  g_assert_cmpuint (stk_table_view_get_n_rows (find_table (window, "Functions")), <, n_functions);
  g_assert_nonnull (strstr (get_row (window, "Functions", 0, 3), "add_up"));
  act (window, "win.back");
  act (window, "win.show-source");

  build ("/* Fewer will do. */\n", "20000000");
  act (window, "win.record-again");
  wait_for_recording (window);
  g_assert_cmpuint (g_list_length (gtk_application_get_windows (harness_get_application ())), ==,
                    1);
  g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_COMPARE);
  g_assert_cmpuint (get_source_line (window), ==, 6);
  g_assert_nonnull (find_text (window, "the lines that you changed had"));
  act (window, "win.view::changes");
  g_assert_nonnull (find_text (find_widget (window, "StkDetails"), "s (-"));
  g_assert_null (find_text (find_widget (window, "StkDetails"), "noise"));
  g_assert_true (g_str_has_prefix (get_row (window, "Changes", 0, 2), "add_up|-"));

  act (window, "win.page::summary");
  press (window, "Record Every Allocation");
  wait_for_recording (window);
  g_assert_false (
      stk_metric_find (get_state (window)->subject.profile, STK_METRIC_ALLOC_COUNT, NULL)
          ->estimated);
  g_assert_null (find_text (window, "Record Every Allocation"));

  /* A program that is gone leaves the last run in its window. */
  g_assert_no_errno (g_unlink (stk_test_scratch ("adder")));
  act (window, "win.record-again");
  wait_for_recording (window);
  g_assert_nonnull (find_text (window, "Could Not Record"));
  g_assert_cmpuint (count_unsaved (), ==, 3);
  close_and_answer (window, "Discard");
  g_assert_cmpuint (count_unsaved (), ==, 0);
}

static gboolean
gtk_sends_marks (void)
{
  g_autoptr (StkRun) run = NULL;
  Dl_info gtk;

  g_assert_true (dladdr (gtk_init, &gtk));
  run = stk_test_run (NULL, STK_ARGV ("grep", "-q", "SYSPROF_CONTROL_FD", gtk.dli_fname));
  return run->status == 0;
}

static void
test_slow_frames (void)
{
  StkWindow *window = record (STK_ARGV (stk_test_built ("tests/app/janky")));
  GtkListBox *findings = find_widget (find_widget (window, "StkSummaryView"), "GtkListBox");

  if (!gtk_sends_marks ())
    g_test_skip ("This GTK was built without Sysprof's marks");
  else
    {
      g_assert_nonnull (
          find_text (gtk_list_box_get_row_at_index (findings, 0), "“reload_thumbnails” made 3 of"));
      follow (window, "frames slow");
      g_assert_cmpint (get_state (window)->page, ==, STK_PAGE_MARKS);
      g_assert_cmpstr (get_row (window, "Causes", 0, 2), ==, "reload_thumbnails|3");
      stk_table_view_choose (find_table (window, "Marks"), 2);
      g_assert_true (
          ((const StkSeriesMember *) stk_table_view_get_selected (find_table (window, "Marks")))
              ->is_slow);
    }
  close_and_answer (window, "Discard");
}

void
add_loop_tests (void)
{
  harness_add ("/loop/fix-and-record-again", test_fix_and_record_again);
  harness_add ("/loop/slow-frames", test_slow_frames);
}
