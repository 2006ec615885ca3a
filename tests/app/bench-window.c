/* Times the real window on a capture from make-profile.
 *
 * Usage: bench-window FILE
 * Prints a line for each step: NAME STRETCH_SECONDS WALL_SECONDS PEAK_KIB
 *
 * The wall time lasts until a frame with the answer has been drawn and is ready to be rendered. The
 * stretch is the most CPU time that the main thread used between two polls, less GSK's rendering,
 * which is done in software here.
 */
#include "config.h"

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "analysis/query/names.h"
#include "app/harness.h"
#include "app/panes/panes.h"

static struct
{
  double start; /* all in the main thread's CPU time */
  double rendering_start;
  double longest;
} stretch;

static struct
{
  StkWindow *window;
  gint64 start_us;
  gint64 drawn_us;
} step;

static void (*snapshot_window) (GtkWidget *widget, GtkSnapshot *snapshot);

static double
read_cpu_seconds (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static int
poll_between_stretches (GPollFD *fds, guint n_fds, int timeout_ms)
{
  int result;

  stretch.longest = MAX (stretch.longest, read_cpu_seconds () - stretch.start);
  result = g_poll (fds, n_fds, timeout_ms);
  stretch.start = read_cpu_seconds ();
  return result;
}

static gboolean
shows_selection (StkWindow *window)
{
  StkWorkspace *workspace = find_widget (window, "StkWorkspace");
  GtkWidget *view = workspace != NULL ? stk_workspace_get_view (workspace) : NULL;
  const StkAnswer *answer = view != NULL ? stk_panel_get_answer (view) : NULL;

  return answer != NULL && stk_selection_equal (answer->selection, get_state (window)->selection);
}

static gboolean
shows_timeline (StkWindow *window)
{
  StkPanel *timeline = find_widget (window, "StkTimeline");

  return timeline != NULL && stk_panel_get_answer (timeline) != NULL;
}

static void
snapshot_and_note (GtkWidget *widget, GtkSnapshot *snapshot)
{
  snapshot_window (widget, snapshot);
  stretch.rendering_start = read_cpu_seconds ();
  if (step.drawn_us == 0 && shows_selection (step.window) && shows_timeline (step.window))
    step.drawn_us = g_get_monotonic_time ();
}

static void
leave_out_rendering (void)
{
  if (stretch.rendering_start > 0)
    stretch.start += read_cpu_seconds () - stretch.rendering_start;
  stretch.rendering_start = 0;
}

static void
start_step (void)
{
  stretch.longest = 0;
  stretch.start = read_cpu_seconds ();
  step.start_us = g_get_monotonic_time ();
  step.drawn_us = 0;
}

static void
finish_step (const char *name)
{
  struct rusage usage;

  /* An answer that changes nothing in sight asks for no frame. */
  wait_until (shows_selection (step.window) && shows_timeline (step.window));
  if (step.drawn_us == 0)
    gtk_widget_queue_draw (GTK_WIDGET (step.window));
  wait_until (step.drawn_us != 0);
  settle (step.window);
  getrusage (RUSAGE_SELF, &usage);
  printf ("%-16s %.6f %.6f %ld\n", name, stretch.longest,
          (double) (step.drawn_us - step.start_us) / 1e6, usage.ru_maxrss);
}

static void
time_action (const char *name, const char *action, const char *function)
{
  StkDocument *document = stk_window_get_document (step.window);
  const StkProfile *profile = get_state (step.window)->subject.profile;

  stk_document_choose_function (document,
                                function != NULL ? stk_function_find (profile, function, NULL) : 0);
  settle (step.window);

  start_step ();
  g_assert_true (gtk_widget_activate_action (GTK_WIDGET (step.window), action, NULL));
  finish_step (name);
  act (step.window, get_state (step.window)->selection->invert ? "win.invert" : "win.back");
}

static void
time_range (const char *name, int from_percent, int to_percent)
{
  gint64 percent_ns = get_state (step.window)->subject.profile->info.duration_ns / 100;

  start_step ();
  stk_document_select_range (stk_window_get_document (step.window), from_percent * percent_ns,
                             to_percent * percent_ns);
  finish_step (name);
}

static void
time_choice (const char *function)
{
  start_step ();
  stk_document_choose_function (
      stk_window_get_document (step.window),
      stk_function_find (get_state (step.window)->subject.profile, function, NULL));
  finish_step ("choose-function");
}

static void
time_view (StkPageId page, StkViewId view, const char *name)
{
  start_step ();
  stk_document_show_page (stk_window_get_document (step.window), page);
  stk_document_show_view (stk_window_get_document (step.window), view);
  finish_step (name);
}

static void
time_views (void)
{
  const StkSubject *subject = &get_state (step.window)->subject;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    for (StkViewId view = 0; view < STK_N_VIEWS; view++)
      if (stk_page_has_data (page, subject) && stk_page_has_view (page, view, subject))
        {
          g_autofree char *name =
              g_strdup_printf ("show-%s-%s", stk_pages[page].name, stk_views[view].name);

          time_view (page, view, name);
        }
}

static void
open_window (void)
{
  GtkWidgetClass *widget_class = g_type_class_ref (STK_TYPE_WINDOW);

  snapshot_window = widget_class->snapshot;
  widget_class->snapshot = snapshot_and_note;
  g_main_context_set_poll_func (NULL, poll_between_stretches);

  step.window = stk_window_new (harness_get_application ());
  gtk_window_present (GTK_WINDOW (step.window));
  g_signal_connect (gtk_widget_get_frame_clock (GTK_WIDGET (step.window)), "after-paint",
                    leave_out_rendering, NULL);
  settle (step.window);
}

int
main (int argc, char **argv)
{
  g_autoptr (GFile) file = NULL;

  if (argc != 2)
    {
      g_printerr ("Usage: bench-window FILE\n");
      return 2;
    }

  harness_start ();
  g_assert_nonnull (harness_get_application ());
  open_window ();

  file = g_file_new_for_commandline_arg (argv[1]);
  start_step ();
  stk_window_open (harness_get_application (), file);
  finish_step ("open");

  time_view (STK_PAGE_CPU, STK_VIEW_FLAME, "first-flame");
  time_choice ("function_0");
  time_action ("focus", "win.focus", "function_0");
  time_action ("drop", "win.drop", "function_0");
  time_action ("hide", "win.hide", "function_0");
  time_action ("fold-recursion", "win.fold-recursion", NULL);
  time_action ("invert", "win.invert", NULL);
  time_range ("first-range", 0, 50);
  time_range ("next-range", 40, 90);
  act (step.window, "win.back");
  time_views ();

  harness_stop ();
  return 0;
}
