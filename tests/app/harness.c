#include "config.h"

#include "app/harness.h"

#include <gdk/x11/gdkx.h>
#include <signal.h>
#include <sys/prctl.h>

#include "app/application.h"
#include "capture/writer.h"

#define TIMEOUT_US (120 * G_USEC_PER_SEC)

static GSubprocess *server;
static GApplication *application;

static void
end_with_parent (gpointer data)
{
  prctl (PR_SET_PDEATHSIG, SIGTERM);
}

static void
start_server (void)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (
      G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
  g_autoptr (GDataInputStream) output = NULL;
  g_autofree char *number = NULL;
  g_autofree char *display = NULL;

  g_subprocess_launcher_set_child_setup (launcher, end_with_parent, NULL, NULL);
  server = g_subprocess_launcher_spawn (launcher, NULL, "Xvfb", "-displayfd", "1", "-screen", "0",
                                        "1400x900x24", "-noreset", "-nolisten", "tcp", NULL);
  output = g_data_input_stream_new (g_subprocess_get_stdout_pipe (server));
  number = g_data_input_stream_read_line (output, NULL, NULL, NULL);
  g_assert_nonnull (number);
  display = g_strconcat (":", number, NULL);
  g_setenv ("DISPLAY", display, TRUE);
}

static void
isolate (void)
{
  static const char *const settings[][2] = {
    { "ADW_DISABLE_PORTAL", "1" },
    { "DBUS_SESSION_BUS_ADDRESS", "disabled:" },
    { "GDK_BACKEND", "x11" },
    { "GDK_DISABLE", "gl,vulkan" },
    { "GSETTINGS_BACKEND", "memory" },
    { "GSK_RENDERER", "cairo" },
    { "GTK_A11Y", "none" },
    { "GTK_IM_MODULE", "simple" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (settings); i++)
    g_setenv (settings[i][0], settings[i][1], TRUE);

  /* The older name for that. Mesa's driver leaks when GTK tries it and unloads it. */
  if (gtk_check_version (4, 16, 0) != NULL)
    g_setenv ("GDK_DEBUG", "gl-disable", TRUE);

  g_setenv ("XDG_CACHE_HOME", stk_test_scratch ("cache"), TRUE);
  g_setenv ("XDG_CONFIG_HOME", stk_test_scratch ("config"), TRUE);
  g_setenv ("XDG_DATA_HOME", stk_test_scratch ("data"), TRUE);
}

void
harness_start (void)
{
  g_autofree char *xvfb = g_find_program_in_path ("Xvfb");
  g_autofree char *xdotool = g_find_program_in_path ("xdotool");

  if (xvfb == NULL || xdotool == NULL)
    return;

  isolate ();
  start_server ();
  application = stk_application_new ();
  g_application_set_flags (application,
                           g_application_get_flags (application) | G_APPLICATION_NON_UNIQUE);
  g_assert_true (g_application_register (application, NULL, NULL));
  g_object_set (gtk_settings_get_default (), "gtk-enable-animations", FALSE, "gtk-cursor-blink",
                FALSE, "gtk-double-click-time", 5000, NULL);
  /* GTK 4.8 leaks a date whenever it looks for recent files that are too old. */
  g_object_set (gtk_settings_get_default (), "gtk-recent-files-max-age", -1, NULL);
}

void
harness_stop (void)
{
  if (server == NULL)
    return;

  g_subprocess_send_signal (server, SIGTERM);
  g_subprocess_wait (server, NULL, NULL);
}

GtkApplication *
harness_get_application (void)
{
  return GTK_APPLICATION (application);
}

static void
run_test (gconstpointer func)
{
  GList *windows;

  if (server == NULL)
    {
      g_test_skip ("Xvfb and xdotool are not both installed");
      return;
    }

  ((GTestFunc) func) ();
  while ((windows = gtk_application_get_windows (harness_get_application ())) != NULL)
    gtk_window_destroy (windows->data);
  while (g_main_context_iteration (NULL, FALSE))
    ;
}

void
harness_add (const char *path, GTestFunc func)
{
  g_test_add_data_func (path, func, run_test);
}

void
harness_iterate (gint64 start_us, const char *what)
{
  if (g_get_monotonic_time () - start_us > TIMEOUT_US)
    g_error ("Timed out at %s", what);
  if (!g_main_context_iteration (NULL, FALSE))
    g_usleep (1000);
}

static void
note_frame (GdkFrameClock *clock, gboolean *is_drawn)
{
  *is_drawn = TRUE;
}

static void
wait_for_frame (GtkWidget *window)
{
  GdkFrameClock *clock = gtk_widget_get_frame_clock (window);
  gboolean is_drawn = FALSE;
  gulong handler = g_signal_connect (clock, "after-paint", G_CALLBACK (note_frame), &is_drawn);

  gdk_frame_clock_request_phase (clock, GDK_FRAME_CLOCK_PHASE_AFTER_PAINT);
  wait_until (is_drawn);
  g_signal_handler_disconnect (clock, handler);
}

static void
note_idle (gpointer is_idle)
{
  *(gboolean *) is_idle = TRUE;
}

void
settle (StkWindow *window)
{
  gboolean was_busy;

  /* A layout may ask new questions, and an answer may call for a new layout. */
  do
    {
      gboolean is_idle = FALSE;

      wait_until (!stk_window_is_busy (window));
      wait_for_frame (GTK_WIDGET (window));
      was_busy = stk_window_is_busy (window);
      g_idle_add_once (note_idle, &is_idle);
      wait_until ((was_busy |= stk_window_is_busy (window), is_idle));
    }
  while (was_busy);
}

StkWindow *
open_path (const char *path)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  StkWindow *window = stk_window_open (harness_get_application (), file);

  settle (window);
  settle (window);
  return window;
}

const char *
write_profile (StkBuilder *builder, const char *name)
{
  g_autoptr (StkProfile) profile = stk_builder_snapshot (builder);
  g_autoptr (GOutputStream) stream = g_memory_output_stream_new_resizable ();
  GMemoryOutputStream *memory = G_MEMORY_OUTPUT_STREAM (stream);

  g_assert_true (stk_capture_write (profile, stream, NULL, NULL));
  return stk_test_write (name, g_memory_output_stream_get_data (memory),
                         (gssize) g_memory_output_stream_get_data_size (memory));
}

StkWindow *
open_profile (StkBuilder *builder)
{
  static guint n_profiles;
  g_autofree char *name = g_strdup_printf ("profile-%u.stoker", ++n_profiles);
  StkWindow *window = open_path (write_profile (builder, name));

  g_assert_nonnull (stk_window_get_document (window));
  return window;
}

static gulong
get_xid (gpointer window)
{
  return gdk_x11_surface_get_xid (gtk_native_get_surface (window));
}

void
resize (StkWindow *window, int width, int height)
{
  send_input (window, "windowsize %lu %d %d", get_xid (window), width, height);
  wait_until (ABS (gtk_widget_get_width (GTK_WIDGET (window)) - width) < 30);
  settle (window);
  settle (window);
}

const StkDocumentState *
get_state (StkWindow *window)
{
  return stk_document_get_state (stk_window_get_document (window));
}

void
act (StkWindow *window, const char *detailed_action)
{
  g_autofree char *name = NULL;
  g_autoptr (GVariant) parameter = NULL;

  g_assert_true (g_action_parse_detailed_name (detailed_action, &name, &parameter, NULL));
  g_assert_true (gtk_widget_activate_action_variant (GTK_WIDGET (window), name, parameter));
  settle (window);
}

guint
visit_all_views (StkWindow *window)
{
  StkDocument *document = stk_window_get_document (window);
  const StkSubject *subject = &get_state (window)->subject;
  guint n_views = 0;

  for (StkPageId page = 0; page < STK_N_PAGES; page++)
    for (StkViewId view = 0; view < STK_N_VIEWS; view++)
      if (stk_page_has_data (page, subject) && stk_page_has_view (page, view, subject))
        {
          stk_document_show_page (document, page);
          stk_document_show_view (document, view);
          settle (window);
          g_assert_cmpint (get_state (window)->view, ==, view);
          n_views++;
        }

  return n_views;
}

typedef gboolean (*Matcher) (GtkWidget *widget, const char *text);

static gpointer
search (GtkWidget *widget, Matcher matches, const char *text)
{
  gpointer found = NULL;

  if (!gtk_widget_get_mapped (widget))
    return NULL;
  if (matches (widget, text))
    return widget;

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL && found == NULL;
       child = gtk_widget_get_next_sibling (child))
    found = search (child, matches, text);
  return found;
}

static gboolean
has_type (GtkWidget *widget, const char *type_name)
{
  return g_str_equal (G_OBJECT_TYPE_NAME (widget), type_name);
}

static gboolean
has_text (GtkWidget *widget, const char *part)
{
  return GTK_IS_LABEL (widget) && strstr (gtk_label_get_text (GTK_LABEL (widget)), part) != NULL;
}

static gboolean
is_table (GtkWidget *widget, const char *name)
{
  return STK_IS_TABLE_VIEW (widget) && g_str_equal (gtk_widget_get_name (widget), name);
}

gpointer
find_widget (gpointer root, const char *type_name)
{
  return search (root, has_type, type_name);
}

gpointer
find_text (gpointer root, const char *part)
{
  return search (root, has_text, part);
}

StkTableView *
find_table (gpointer root, const char *name)
{
  return search (root, is_table, name);
}

gpointer
find_dialog (const char *type_name)
{
  g_autoptr (GList) windows = gtk_window_list_toplevels ();

  for (GList *link = windows; link != NULL; link = link->next)
    if (has_type (link->data, type_name) && gtk_widget_get_mapped (link->data))
      return link->data;

  return NULL;
}

/* Numbers keep their units by a space that doesn't break, which tests would rather not spell. */
static const char *
keep_joined (GStrv parts)
{
  static GString *kept;
  g_autofree char *joined = g_strjoinv ("|", parts);

  kept = kept != NULL ? g_string_assign (kept, joined) : g_string_new (joined);
  g_string_replace (kept, "\u00a0", " ", 0);
  g_string_replace (kept, "\u202f", " ", 0);
  g_strfreev (parts);
  return kept->str;
}

const char *
get_row (StkWindow *window, const char *table, guint position, guint n_columns)
{
  StkTableView *view = find_table (window, table);
  GStrv cells = g_new0 (char *, n_columns + 1);

  g_assert_nonnull (view);
  g_assert_cmpuint (position, <, stk_table_view_get_n_rows (view));
  for (guint column = 0; column < n_columns; column++)
    cells[column] = stk_table_view_get_text (view, position, column);
  return keep_joined (cells);
}

const char *
get_steps (StkWindow *window)
{
  return keep_joined (stk_document_describe_steps (stk_window_get_document (window)));
}

char *
read_clipboard (StkWindow *window)
{
  g_auto (GValue) value = G_VALUE_INIT;

  g_value_init (&value, G_TYPE_STRING);
  g_assert_true (gdk_content_provider_get_value (
      gdk_clipboard_get_content (gtk_widget_get_clipboard (GTK_WIDGET (window))), &value, NULL));
  return g_value_dup_string (&value);
}

static void
note_exit (GObject *child, GAsyncResult *result, gpointer has_exited)
{
  g_assert_true (g_subprocess_wait_check_finish (G_SUBPROCESS (child), result, NULL));
  *(gboolean *) has_exited = TRUE;
}

void
send_input (gpointer window, const char *format, ...)
{
  g_autofree char *commands = NULL;
  g_autofree char *line = NULL;
  g_autoptr (GSubprocess) child = NULL;
  g_auto (GStrv) argv = NULL;
  gboolean has_exited = FALSE;
  gboolean is_main = STK_IS_WINDOW (window);
  va_list arguments;

  va_start (arguments, format);
  commands = g_strdup_vprintf (format, arguments);
  va_end (arguments);

  /* Without a window manager nobody else gives the focus. */
  gdk_display_sync (gdk_display_get_default ());
  line = g_strdup_printf ("xdotool windowfocus %lu %s", get_xid (window), commands);
  g_assert_true (g_shell_parse_argv (line, NULL, &argv, NULL));
  child = g_subprocess_newv ((const char *const *) argv, G_SUBPROCESS_FLAGS_NONE, NULL);
  g_subprocess_wait_check_async (child, NULL, note_exit, &has_exited);
  wait_until (has_exited);

  gdk_display_sync (gdk_display_get_default ());
  wait_until (!g_main_context_pending (NULL));
  if (is_main)
    settle (window);
}

void
point_at (gpointer widget, double x, double y, const char *commands)
{
  GtkNative *window = gtk_widget_get_native (widget);
  graphene_point_t point;
  StkPoint offset;

  g_assert_true (gtk_widget_compute_point (widget, GTK_WIDGET (window),
                                           &GRAPHENE_POINT_INIT ((float) x, (float) y), &point));
  gtk_native_get_surface_transform (window, &offset.x, &offset.y);
  send_input (window, "mousemove --window %lu %d %d %s", get_xid (window),
              (int) (point.x + offset.x), (int) (point.y + offset.y), commands);
}

void
press (gpointer root, const char *label)
{
  g_signal_emit_by_name (gtk_widget_get_ancestor (find_text (root, label), GTK_TYPE_BUTTON),
                         "clicked");
}

gboolean
is_recording (StkWindow *window)
{
  return g_action_group_get_action_enabled (G_ACTION_GROUP (window), "stop");
}

StkWindow *
record (const char *const *command)
{
  StkWindow *window = stk_window_record (
      harness_get_application (),
      &(StkRecordRequest){ .name = "target", .command = command, .directory = "/" });

  wait_until (!is_recording (window));
  settle (window);
  return window;
}

guint
count_unsaved (void)
{
  g_autoptr (GFile) folder = stk_recording_get_unsaved_folder ();
  g_autoptr (GDir) entries = g_dir_open (g_file_peek_path (folder), 0, NULL);
  guint n_files = 0;

  while (entries != NULL && g_dir_read_name (entries) != NULL)
    n_files++;
  return n_files;
}

void
close_and_answer (StkWindow *window, const char *button)
{
  gpointer dialog;

  gtk_window_close (GTK_WINDOW (window));
  wait_until ((dialog = find_dialog ("AdwMessageDialog")) != NULL);
  press (dialog, button);
}
