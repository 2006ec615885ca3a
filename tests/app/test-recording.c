/* Recording through the real recorder. */
#include "config.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "analysis/query/names.h"
#include "app/harness.h"
#include "app/model/installation.h"
#include "app/panes/timeline-private.h"
#include "app/process-picker.h"
#include "app/suites.h"

static GtkWindow *
open_dialog (StkWindow **window)
{
  GtkWindow *dialog;

  *window = stk_window_new (harness_get_application ());
  gtk_window_present (GTK_WINDOW (*window));
  settle (*window);
  send_input (*window, "key ctrl+r");
  wait_until ((dialog = find_dialog ("StkRecordDialog")) != NULL);
  return dialog;
}

static void
fill_in (GtkWindow *dialog, const char *title, const char *text)
{
  gtk_editable_set_text (
      GTK_EDITABLE (gtk_widget_get_ancestor (find_text (dialog, title), ADW_TYPE_ENTRY_ROW)), text);
}

static void
save_through_chooser (StkWindow *window, const char *path)
{
  GtkWindow *chooser;

  send_input (window, "key ctrl+s");
  wait_until ((chooser = find_dialog ("GtkFileChooserDialog")) != NULL);
  wait_until (GTK_IS_EDITABLE (gtk_window_get_focus (chooser)));
  gtk_editable_set_text (GTK_EDITABLE (gtk_window_get_focus (chooser)), path);
  send_input (chooser, "key Return");
  wait_until (g_str_has_suffix (path, gtk_window_get_title (GTK_WINDOW (window))));
}

static void
drag_range (StkWindow *window)
{
  StkTimeline *timeline = find_widget (window, "StkTimeline");
  graphene_rect_t plot = stk_canvas_get_plot (timeline);

  point_at (timeline, plot.origin.x + 10, 10, "mousedown 1");
  point_at (timeline, plot.origin.x + plot.size.width + 5, 10, "");
  send_input (window, "mouseup 1");
  g_assert_true (stk_selection_has_range (get_state (window)->selection));
}

static void
test_whole_path (void)
{
  const char *path = stk_test_scratch ("saved demo.stoker");
  g_autofree char *demo = g_shell_quote (stk_test_built ("src/demo/stoker-demo"));
  g_autofree char *command = g_strdup_printf ("while %s 2; do :; done", demo);
  StkWindow *window;
  GtkWindow *dialog = open_dialog (&window);
  guint n_samples;

  fill_in (dialog, "Command", "'open");
  g_assert_nonnull (find_text (dialog, "quotation mark is not closed"));
  fill_in (dialog, "Command", command);
  send_input (dialog, "key Return");

  /* Which findings stand out depends on how busy the machine is, but each names its line. */
  wait_until (find_text (window, "demo.c:") != NULL
              && stk_function_find (get_state (window)->subject.profile, "checksum", NULL) != 0);
  g_assert_true (get_state (window)->is_live);
  send_input (window, "key ctrl+period");
  wait_until (!is_recording (window));
  settle (window);
  g_assert_false (get_state (window)->subject.profile->info.truncated);
  g_assert_cmpuint (count_unsaved (), ==, 1);

  gtk_widget_activate (
      gtk_widget_get_ancestor (find_text (window, "demo.c:"), GTK_TYPE_LIST_BOX_ROW));
  settle (window);
  g_assert_cmpint (get_state (window)->page, !=, STK_PAGE_SUMMARY);
  g_assert_cmpuint (get_state (window)->function, !=, 0);

  act (window, "win.undo-steps((uint32 0, uint32 9))");
  act (window, "win.page::cpu");
  act (window, "win.function::checksum");
  g_assert_cmpstr (get_row (window, "Callers", 0, 1), ==, "verify_document");
  drag_range (window);
  send_input (window, "key ctrl+f c h e c k");
  wait_until (find_text (window, "Matched: ") != NULL);

  n_samples = get_state (window)->subject.profile->n_samples;
  save_through_chooser (window, path);
  g_assert_cmpuint (count_unsaved (), ==, 0);
  gtk_window_close (GTK_WINDOW (window));

  window = open_path (path);
  g_assert_cmpuint (get_state (window)->subject.profile->n_samples, ==, n_samples);
  g_assert_nonnull (find_text (window, "demo.c:"));

  dialog = open_dialog (&window);
  g_assert_cmpstr (gtk_editable_get_text (find_widget (dialog, "AdwEntryRow")), ==, command);
}

static void
test_folder_and_environment (void)
{
  StkWindow *window;
  GtkWindow *dialog = open_dialog (&window);

  fill_in (dialog, "Command", "echo \"$PWD|$GREETING\"");
  fill_in (dialog, "Folder", "/usr");
  fill_in (dialog, "Environment", "GREETING='a b'");
  gtk_widget_activate_action (GTK_WIDGET (dialog), "dialog.record", NULL);
  wait_until (find_dialog ("StkRecordDialog") == NULL && !is_recording (window));

  act (window, "win.page::output");
  stk_assert_contains (get_row (window, "Output", 0, 3), "stdout|/usr|a b");

  close_and_answer (window, "Cancel");
  g_assert_cmpuint (count_unsaved (), ==, 1);
  close_and_answer (window, "Discard");
  g_assert_cmpuint (count_unsaved (), ==, 0);
}

/* The program prints its own and the recorder's arguments, as ps would show them. */
static void
test_values_stay_secret (void)
{
  StkWindow *window;
  GtkWindow *dialog = open_dialog (&window);
  g_autoptr (GVariant) saved = NULL;
  g_autofree char *text = NULL;

  fill_in (dialog, "Command",
           "KEY=swordfish printenv KEY; echo seen=$(cat /proc/$$/cmdline /proc/$PPID/cmdline | "
           "grep -ac 's[w]ordfish')");
  fill_in (dialog, "Environment", "TOKEN=swordfish");
  gtk_widget_activate_action (GTK_WIDGET (dialog), "dialog.record", NULL);
  wait_until (find_dialog ("StkRecordDialog") == NULL && !is_recording (window));

  act (window, "win.page::output");
  stk_assert_contains (get_row (window, "Output", 0, 3), "swordfish");
  stk_assert_contains (get_row (window, "Output", 1, 3), "seen=0");
  saved = g_settings_get_value (stk_installation_get_settings (), "recent-commands");
  text = g_variant_print (saved, FALSE);
  stk_assert_contains (text, "printenv KEY");
  g_assert_null (strstr (text, "swordfish"));
  close_and_answer (window, "Discard");
}

static void
test_attach (void)
{
  g_autofree char *seconds = g_strdup_printf ("90.%u", g_random_int ());
  g_autoptr (StkRun) target = stk_test_start (NULL, STK_ARGV ("sleep", seconds));
  StkWindow *window;
  GtkWindow *dialog = open_dialog (&window);
  StkProcessPicker *picker;

  adw_view_stack_set_visible_child_name (find_widget (dialog, "AdwViewStack"), "attach");
  g_assert_nonnull (find_text (dialog, "Works only for a program that Stoker launches"));
  picker = find_widget (dialog, "StkProcessPicker");
  gtk_editable_set_text (find_widget (picker, "GtkSearchEntry"), seconds);
  wait_until (stk_process_picker_get_choice (picker) != NULL);
  g_assert_cmpint (stk_process_picker_get_choice (picker)->pid, ==, target->pid);

  gtk_widget_activate_action (GTK_WIDGET (dialog), "dialog.record", NULL);
  wait_until (stk_window_get_document (window) != NULL || !is_recording (window));
  if (stk_window_get_document (window) != NULL)
    {
      wait_until (get_state (window)->subject.profile->n_processes > 1);
      g_assert_cmpint (get_state (window)->subject.profile->processes[1].pid, ==, target->pid);
      close_and_answer (window, "Discard");
    }
  else
    g_test_skip ("This user may not attach to processes");

  g_assert_no_errno (kill (target->pid, SIGUSR1));
  stk_run_wait (target);
  stk_run_assert_status (target, 128 + SIGUSR1);
}

static void
test_typo_stays_in_dialog (void)
{
  StkWindow *window;
  GtkWindow *dialog = open_dialog (&window);

  g_assert_nonnull (find_text (dialog, "gets no input"));
  fill_in (dialog, "Command", "no-such-program | cat");
  gtk_widget_activate_action (GTK_WIDGET (dialog), "dialog.record", NULL);
  wait_until (find_text (dialog, "There is no program “no-such-program”") != NULL);
  g_assert_false (is_recording (window));
  gtk_window_destroy (dialog);
}

static guint
count_prompts (void)
{
  g_autoptr (GList) windows = gtk_window_list_toplevels ();
  guint n_prompts = 0;

  for (GList *link = windows; link != NULL; link = link->next)
    n_prompts += ADW_IS_MESSAGE_DIALOG (link->data) && gtk_widget_get_visible (link->data);
  return n_prompts;
}

static void
test_quitting_asks_in_turn (void)
{
  record (STK_ARGV ("true"));
  act (record (STK_ARGV ("true")), "app.quit");
  for (guint n_left = 2; n_left > 0; n_left--)
    {
      wait_until (find_dialog ("AdwMessageDialog") != NULL);
      g_assert_cmpuint (count_prompts (), ==, 1);
      g_assert_cmpuint (count_unsaved (), ==, n_left);
      press (find_dialog ("AdwMessageDialog"), "Discard");
    }
  g_assert_cmpuint (count_unsaved (), ==, 0);
}

static void
test_target_fails_to_start (void)
{
  StkWindow *window = record (STK_ARGV ("no-such-<program>"));

  g_assert_nonnull (find_text (window, "Could Not Record"));
  g_assert_nonnull (find_text (window, "no-such-<program>"));
  g_assert_cmpuint (count_unsaved (), ==, 0);
  g_assert_true (stk_window_get_vacant (harness_get_application ()) == window);
}

static void
test_target_crashes (void)
{
  StkWindow *window = record (STK_ARGV ("sh", "-c", "ulimit -c 0; echo bye; kill -SEGV $$"));

  g_assert_nonnull (find_text (window, "Segmentation fault"));
  g_assert_cmpuint (get_state (window)->subject.profile->n_logs, ==, 1);
  g_assert_cmpuint (count_unsaved (), ==, 1);

  /* If the window goes without asking, the start page offers what it had. */
  gtk_window_destroy (GTK_WINDOW (window));
  window = stk_window_new (harness_get_application ());
  gtk_window_present (GTK_WINDOW (window));
  settle (window);
  gtk_widget_activate (
      gtk_widget_get_ancestor (find_text (window, "Unsaved recording"), GTK_TYPE_LIST_BOX_ROW));
  settle (window);
  g_assert_cmpuint (get_state (window)->subject.profile->n_logs, ==, 1);
  close_and_answer (window, "Discard");
  g_assert_cmpuint (count_unsaved (), ==, 0);
}

static void
test_recorder_is_killed (void)
{
  const char *gate = stk_test_scratch ("gate");
  const char *const *command = STK_ARGV ("sh", "-c", "echo up; : <\"$0\"; kill -KILL $PPID", gate);
  StkWindow *window;

  g_assert_no_errno (mkfifo (gate, 0600));
  window = stk_window_record (
      harness_get_application (),
      &(StkRecordRequest){ .name = "target", .command = command, .directory = "/" });
  wait_until (stk_window_get_document (window) != NULL
              && get_state (window)->subject.profile->n_logs > 0);
  g_assert_no_errno (close (open (gate, O_WRONLY)));
  wait_until (!is_recording (window));
  settle (window);

  g_assert_nonnull (find_text (window, "The recorder was ended by a signal"));
  g_assert_true (get_state (window)->subject.profile->info.truncated);
  close_and_answer (window, "Discard");
}

/* A stand-in for pkexec that refuses, as when the user dismisses its dialog. */
static void
test_permission_is_refused (void)
{
  const char *pkexec =
      stk_test_write ("pkexec", "#!/bin/sh\necho \"$*\" >\"$0.log\"\nexit 126\n", -1);
  g_autofree char *folder = g_path_get_dirname (pkexec);
  g_autofree char *old_path = g_strdup (g_getenv ("PATH"));
  g_autofree char *arguments = NULL;
  StkWindow *window;

  g_assert_no_errno (chmod (pkexec, 0700));
  g_setenv ("PATH", folder, TRUE);
  window = stk_window_record (
      harness_get_application (),
      &(StkRecordRequest){ STK_RECORD_SYSTEM, .name = "System", .privileged = TRUE });
  g_setenv ("PATH", old_path, TRUE);

  wait_until (find_text (window, "Permission to record was not given") != NULL);
  g_assert_true (g_file_get_contents (stk_test_scratch ("pkexec.log"), &arguments, NULL, NULL));
  stk_assert_contains (arguments, "/stoker record --supervised --system");
}

static void
test_target_floods (void)
{
  StkWindow *window = record (
      STK_ARGV ("sh", "-c", "yes a line that is printed often | head -c 100M; echo; echo last"));
  StkTableView *output;

  act (window, "win.page::output");
  output = find_table (window, "Output");
  stk_assert_contains (get_row (window, "Output", 0, 3), "printed often");
  stk_assert_contains (get_row (window, "Output", stk_table_view_get_n_rows (output) - 1, 3),
                       "last");
  close_and_answer (window, "Discard");
}

void
add_recording_tests (void)
{
  harness_add ("/whole-path", test_whole_path);
  harness_add ("/recording/folder-and-environment", test_folder_and_environment);
  harness_add ("/recording/typo-stays-in-dialog", test_typo_stays_in_dialog);
  harness_add ("/recording/quitting-asks-in-turn", test_quitting_asks_in_turn);
  harness_add ("/recording/values-stay-secret", test_values_stay_secret);
  harness_add ("/recording/attach", test_attach);
  harness_add ("/recording/target-fails-to-start", test_target_fails_to_start);
  harness_add ("/recording/target-crashes", test_target_crashes);
  harness_add ("/recording/recorder-is-killed", test_recorder_is_killed);
  harness_add ("/recording/permission-is-refused", test_permission_is_refused);
  harness_add ("/recording/target-floods", test_target_floods);
}
