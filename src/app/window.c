#include "config.h"

#include "app/window-private.h"

#include <glib/gi18n.h>

#include "analysis/query/units.h"
#include "app/model/installation.h"
#include "app/start-page.h"
#include "app/widgets/helpers.h"
#include "app/widgets/painter.h"

/* Queries that are quicker than this show no spinner. */
#define SPINNER_DELAY_MS 300
/* The width at which the header has all its buttons, in heights of a line of text. */
#define WIDE_HEADER_LINES 30

G_DEFINE_FINAL_TYPE (StkWindow, stk_window, ADW_TYPE_APPLICATION_WINDOW)

StkWindow *
stk_window_new (GtkApplication *application)
{
  return g_object_new (STK_TYPE_WINDOW, "application", application, NULL);
}

StkWindow *
stk_window_get_vacant (GtkApplication *application)
{
  for (GList *link = gtk_application_get_windows (application); link != NULL; link = link->next)
    {
      StkWindow *window = link->data;

      if (STK_IS_WINDOW (window) && window->document == NULL && window->recording == NULL
          && window->loading.cancellable == NULL)
        return window;
    }

  return stk_window_new (application);
}

StkDocument *
stk_window_get_document (StkWindow *self)
{
  return self->document;
}

gboolean
stk_window_is_busy (StkWindow *self)
{
  return self->loading.cancellable != NULL || self->saving.cancellable != NULL
         || (self->document != NULL && stk_document_is_busy (self->document));
}

static char *
describe_profile (const StkProfile *profile)
{
  g_autofree char *duration = stk_format_value (profile->info.duration_ns, STK_UNIT_NANOSECONDS);
  const StkFormat *format = stk_format_find (profile->format);
  guint n_threads = profile->n_threads - 1;
  g_autofree char *threads =
      g_strdup_printf (ngettext ("%u thread", "%u threads", n_threads), n_threads);
  const char *parts[4] = { NULL };
  guint n_parts = 0;

  if (format != NULL && !g_str_equal (format->name, "stoker"))
    parts[n_parts++] = _ (format->title);
  if (profile->info.duration_ns > 0)
    parts[n_parts++] = duration;
  if (n_threads > 0)
    parts[n_parts++] = threads;

  return g_strjoinv (" · ", (char **) parts);
}

static void
update_title (StkWindow *self)
{
  g_autofree char *title =
      g_strconcat (self->is_unsaved ? "• " : "", self->name != NULL ? self->name : "Stoker", NULL);
  g_autofree char *subtitle =
      self->document != NULL
          ? describe_profile (stk_document_get_state (self->document)->subject.profile)
          : g_strdup ("");

  adw_window_title_set_title (self->title, title);
  adw_window_title_set_subtitle (self->title, subtitle);
  if (g_strcmp0 (title, gtk_window_get_title (GTK_WINDOW (self))) != 0)
    gtk_window_set_title (GTK_WINDOW (self), title);
}

static void
start_spinner (gpointer data)
{
  StkWindow *self = data;

  self->spinner_source = 0;
  gtk_spinner_start (self->spinner);
}

static void
update_spinner (StkWindow *self)
{
  if (self->document == NULL || !stk_window_is_busy (self))
    {
      g_clear_handle_id (&self->spinner_source, g_source_remove);
      gtk_spinner_stop (self->spinner);
    }
  else if (self->spinner_source == 0)
    self->spinner_source = g_timeout_add_once (SPINNER_DELAY_MS, start_spinner, self);
}

void
stk_window_update (StkWindow *self)
{
  update_title (self);
  update_spinner (self);
  gtk_widget_set_visible (self->record_button, self->recording == NULL);
  gtk_widget_set_visible (self->again_button, self->recording == NULL && self->request != NULL
                                                  && self->document != NULL);
  gtk_widget_set_visible (self->stop_button, self->recording != NULL);
  gtk_revealer_set_reveal_child (self->recording_bar,
                                 self->recording != NULL && self->document != NULL);
  stk_window_update_actions (self);
}

void
stk_window_set_source (StkWindow *self, GFile *file, char *name)
{
  g_autoptr (GFile) unsaved_folder = stk_recording_get_unsaved_folder ();

  g_set_object (&self->file, file);
  g_free (self->name);
  self->name = name;
  self->is_unsaved = file != NULL && g_file_has_parent (file, unsaved_folder);
  stk_window_update (self);
}

static void
document_changed_cb (StkWindow *self, StkChange change)
{
  if (change != STK_CHANGE_ZOOM)
    stk_window_update (self);
}

void
stk_window_prepare_workspace (StkWindow *self)
{
  if (self->next_workspace == NULL)
    self->next_workspace = g_object_ref_sink (g_object_new (stk_workspace_get_type (), NULL));
}

void
stk_window_set_document (StkWindow *self, StkDocument *document)
{
  if (self->document != NULL)
    g_signal_handlers_disconnect_by_data (self->document, self);
  g_set_object (&self->document, document);
  g_signal_connect_swapped (document, "changed", G_CALLBACK (document_changed_cb), self);
  g_signal_connect_swapped (document, "busy", G_CALLBACK (update_spinner), self);

  gtk_root_set_focus (GTK_ROOT (self), NULL);
  stk_window_prepare_workspace (self);
  self->workspace = self->next_workspace;
  stk_widget_provide_document (GTK_WIDGET (self->workspace), document);
  adw_bin_set_child (self->workspace_bin, GTK_WIDGET (self->workspace));
  g_clear_object (&self->next_workspace);
  gtk_stack_set_visible_child_name (self->stack, "workspace");
  stk_window_update (self);
}

void
stk_window_show_start (StkWindow *self)
{
  stk_window_set_source (self, NULL, NULL);
  gtk_stack_set_visible_child_name (self->stack, "start");
}

void
stk_window_show_progress (StkWindow *self, const char *title)
{
  adw_status_page_set_title (self->progress_page, title);
  gtk_progress_bar_set_fraction (self->progress_bar, 0);
  gtk_stack_set_visible_child_name (self->stack, "progress");
}

void
stk_window_show_problem (StkWindow *self, const char *title, const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  g_autofree char *markup = NULL;

  if (self->document != NULL)
    {
      markup = g_markup_printf_escaped ("<b>%s</b>  %s", title, valid);
      gtk_label_set_markup (self->banner_label, markup);
      stk_widget_set_accessible_name (self->banner_label, gtk_label_get_text (self->banner_label));
      gtk_revealer_set_reveal_child (self->banner, TRUE);
      stk_window_update (self);
      return;
    }

  markup = g_markup_escape_text (valid, -1);
  adw_status_page_set_title (self->problem_page, title);
  adw_status_page_set_description (self->problem_page, markup);
  gtk_stack_set_visible_child_name (self->stack, "problem");
  stk_window_set_source (self, NULL, NULL);
}

static void
adapt_header (gpointer data)
{
  StkWindow *self = data;
  const gboolean is_wide = gtk_widget_get_width (GTK_WIDGET (self))
                           >= WIDE_HEADER_LINES * stk_widget_get_line_height (GTK_WIDGET (self));

  self->header_source = 0;
  gtk_widget_set_visible (GTK_WIDGET (self->open_button), is_wide);
  gtk_widget_set_visible (self->search_button, is_wide);
  adw_button_content_set_label (
      ADW_BUTTON_CONTENT (gtk_button_get_child (GTK_BUTTON (self->record_button))),
      is_wide ? _ ("Record") : "");
  adw_button_content_set_label (
      ADW_BUTTON_CONTENT (gtk_button_get_child (GTK_BUTTON (self->again_button))),
      is_wide ? _ ("Again") : "");
}

/* Widgets may not be shown or hidden during a layout. */
static void
header_resized_cb (StkWindow *self)
{
  if (self->header_source == 0)
    self->header_source = g_idle_add_once (adapt_header, self);
}

static void
close_banner_cb (StkWindow *self)
{
  gtk_revealer_set_reveal_child (self->banner, FALSE);
}

static void
toast_action (GtkWidget *widget, const char *name, GVariant *text)
{
  g_autofree char *markup = g_markup_escape_text (g_variant_get_string (text, NULL), -1);
  AdwToast *toast = adw_toast_new (markup);

  adw_toast_set_timeout (toast, 2);
  adw_toast_set_priority (toast, ADW_TOAST_PRIORITY_HIGH);
  adw_toast_overlay_add_toast (STK_WINDOW (widget)->toasts, toast);
}

void
stk_window_close_all (GtkApplication *application)
{
  for (GList *link = gtk_application_get_windows (application); link != NULL; link = link->next)
    if (STK_IS_WINDOW (link->data))
      {
        STK_WINDOW (link->data)->closes_next = TRUE;
        gtk_window_close (link->data);
        return;
      }
}

static void
close_the_rest (gpointer application)
{
  stk_window_close_all (application);
  g_object_unref (application);
}

static gboolean
stk_window_close_request (GtkWindow *window)
{
  GSettings *settings = stk_installation_get_settings ();
  int width, height;

  if (stk_window_confirm_close (STK_WINDOW (window)))
    return GDK_EVENT_STOP;

  if (STK_WINDOW (window)->closes_next)
    g_idle_add_once (close_the_rest, g_object_ref (gtk_window_get_application (window)));

  gtk_window_get_default_size (window, &width, &height);
  g_settings_set (settings, "window-size", "(ii)", width, height);
  g_settings_set_boolean (settings, "window-maximized", gtk_window_is_maximized (window));
  return GTK_WINDOW_CLASS (stk_window_parent_class)->close_request (window);
}

/* GTK 4.8 leaks a reference to each section of a window's menu, and so all that they hold. */
static void
empty_sections (GMenuModel *menu)
{
  for (int i = 0; i < g_menu_model_get_n_items (menu); i++)
    {
      g_autoptr (GMenuModel) section = g_menu_model_get_item_link (menu, i, G_MENU_LINK_SECTION);

      if (section != NULL)
        g_menu_remove_all (G_MENU (section));
    }
}

static void
stk_window_dispose (GObject *object)
{
  StkWindow *self = STK_WINDOW (object);

  stk_window_cancel_loading (self);
  stk_window_abandon_recording (self);
  stk_query_cancel (&self->saving);
  g_clear_handle_id (&self->spinner_source, g_source_remove);
  g_clear_handle_id (&self->header_source, g_source_remove);
  if (self->document != NULL)
    g_signal_handlers_disconnect_by_data (self->document, self);
  g_clear_object (&self->document);
  g_clear_object (&self->file);
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->request, stk_record_request_free);
  g_clear_list (&self->earlier_files, g_object_unref);
  g_clear_pointer (&self->symbol_folders, g_strfreev);
  g_clear_pointer (&self->sysroot, g_free);
  if (self->main_menu != NULL)
    {
      g_menu_remove_all (self->recent_menu);
      g_menu_remove_all (self->export_menu);
      empty_sections (G_MENU_MODEL (g_steal_pointer (&self->main_menu)));
    }

  g_clear_object (&self->next_workspace);

  G_OBJECT_CLASS (stk_window_parent_class)->dispose (object);
}

static void
stk_window_class_init (StkWindowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = stk_window_dispose;
  GTK_WINDOW_CLASS (klass)->close_request = stk_window_close_request;

  g_type_ensure (STK_TYPE_START_PAGE);
  gtk_widget_class_install_action (widget_class, "window.toast", "s", toast_action);
  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("window.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkWindow, header_scroller);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, title);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, search_button);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, open_button);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, record_button);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, again_button);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, stop_button);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, spinner);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, main_menu);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, recent_menu);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, export_menu);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, toasts);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, banner);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, banner_label);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, stack);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, progress_page);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, progress_bar);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, problem_page);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, workspace_bin);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, recording_bar);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, recording_label);
  gtk_widget_class_bind_template_child (widget_class, StkWindow, output_label);
  gtk_widget_class_bind_template_callback (widget_class, close_banner_cb);
}

static void
stk_window_init (StkWindow *self)
{
  GSettings *settings = stk_installation_get_settings ();
  g_autoptr (GtkWindowGroup) group = gtk_window_group_new ();
  int width, height;

  gtk_widget_init_template (GTK_WIDGET (self));
  stk_compat_name_menu_buttons (GTK_WIDGET (self));
  /* A dialog then blocks only its own window. */
  gtk_window_group_add_window (group, GTK_WINDOW (self));

  g_settings_get (settings, "window-size", "(ii)", &width, &height);
  gtk_window_set_default_size (GTK_WINDOW (self), MAX (width, 1), MAX (height, 1));
  if (g_settings_get_boolean (settings, "window-maximized"))
    gtk_window_maximize (GTK_WINDOW (self));

  g_signal_connect_object (gtk_scrolled_window_get_hadjustment (self->header_scroller),
                           "notify::page-size", G_CALLBACK (header_resized_cb), self,
                           G_CONNECT_SWAPPED);
  stk_window_add_actions (self);
  stk_window_set_up_opening (self);
  stk_window_set_up_saving (self);
  stk_window_update (self);
}
