#include "config.h"

#include "app/application.h"

#include <glib/gi18n.h>
#include <malloc.h>

#include "app/model/installation.h"
#include "app/window.h"
#include "ui/resources.h"

/* After compat.h, which sets the versions. */
#include <gtksourceview/gtksource.h>

static const struct
{
  const char *action;
  const char *keys[3];
} shortcuts[] = {
  { "app.new-window", { "<Control>n" } },
  { "app.quit", { "<Control>q" } },
  { "window.close", { "<Control>w" } },
  { "win.open", { "<Control>o" } },
  { "win.record", { "<Control>r" } },
  { "win.record-again", { "<Control><Shift>r" } },
  { "win.stop", { "<Control>period" } },
  { "win.save-as", { "<Control>s", "<Control><Shift>s" } },
  { "win.find", { "<Control>f" } },
  { "win.back", { "<Alt>Left" } },
  { "win.forward", { "<Alt>Right" } },
  { "win.details", { "F9" } },
  { "win.turn-page(1)", { "<Control>Page_Down" } },
  { "win.turn-page(-1)", { "<Control>Page_Up" } },
  { "win.view::flame", { "<Alt>1" } },
  { "win.view::tree", { "<Alt>2" } },
  { "win.view::functions", { "<Alt>3" } },
  { "win.view::chart", { "<Alt>4" } },
  { "win.view::source", { "<Alt>5" } },
};

static void
new_window_action (GSimpleAction *action, GVariant *parameter, gpointer application)
{
  gtk_window_present (GTK_WINDOW (stk_window_new (application)));
}

static void
quit_action (GSimpleAction *action, GVariant *parameter, gpointer application)
{
  stk_window_close_all (application);
}

static void
about_action (GSimpleAction *action, GVariant *parameter, gpointer application)
{
  adw_show_about_window (gtk_application_get_active_window (application), "application-name",
                         "Stoker", "application-icon", STK_APP_ID, "version", STK_VERSION,
                         "comments", _ ("Find out why a program is slow, fat or stuck"),
                         "license-type", GTK_LICENSE_GPL_3_0, "translator-credits",
                         _ ("translator-credits"), NULL);
}

static void
apply_color_scheme (GSettings *settings)
{
  g_autofree char *name = g_settings_get_string (settings, "color-scheme");
  AdwColorScheme scheme = ADW_COLOR_SCHEME_DEFAULT;

  if (g_str_equal (name, "light"))
    scheme = ADW_COLOR_SCHEME_FORCE_LIGHT;
  else if (g_str_equal (name, "dark"))
    scheme = ADW_COLOR_SCHEME_FORCE_DARK;

  adw_style_manager_set_color_scheme (adw_style_manager_get_default (), scheme);
}

static void
startup_cb (GtkApplication *application)
{
  static const GActionEntry actions[] = {
    { "new-window", new_window_action },
    { "quit", quit_action },
    { "about", about_action },
  };
  GSettings *settings = stk_installation_get_settings ();
  g_autoptr (GAction) color_scheme = g_settings_create_action (settings, "color-scheme");

  g_action_map_add_action_entries (G_ACTION_MAP (application), actions, G_N_ELEMENTS (actions),
                                   application);
  g_action_map_add_action (G_ACTION_MAP (application), color_scheme);
  for (guint i = 0; i < G_N_ELEMENTS (shortcuts); i++)
    gtk_application_set_accels_for_action (application, shortcuts[i].action, shortcuts[i].keys);

  g_signal_connect (settings, "changed::color-scheme", G_CALLBACK (apply_color_scheme), NULL);
  apply_color_scheme (settings);
  gtk_window_set_default_icon_name (STK_APP_ID);
  /* It adds styles and icons, which would later make GTK restyle every widget. */
  gtk_source_init ();
}

static void
activate_cb (GtkApplication *application)
{
  gtk_window_present (GTK_WINDOW (stk_window_get_vacant (application)));
}

static void
open_cb (GtkApplication *application, GFile **files, int n_files, const char *hint)
{
  for (int i = 0; i < n_files; i++)
    stk_window_open (application, files[i]);
}

static int
handle_options_cb (GApplication *application, GVariantDict *options)
{
  if (!g_variant_dict_contains (options, "version"))
    return -1;

  g_print ("stoker-app %s\n", STK_VERSION);
  return 0;
}

GApplication *
stk_application_new (void)
{
  GApplication *application;

#ifdef M_ARENA_MAX
  /* Queries run in any thread of a pool, and each should reuse the large arrays of the last. */
  mallopt (M_ARENA_MAX, 1);
#endif
  /* Naming the resource is what makes the linker take it from its library. */
  stk_get_resource ();
  g_set_application_name ("Stoker");

  application = G_APPLICATION (adw_application_new (STK_APP_ID, G_APPLICATION_HANDLES_OPEN));
  g_application_set_option_context_parameter_string (application, _ ("[FILE…]"));
  g_application_add_main_option (application, "version", 0, 0, G_OPTION_ARG_NONE,
                                 _ ("Print the version"), NULL);
  g_object_connect (application, "signal::startup", startup_cb, NULL, "signal::activate",
                    activate_cb, NULL, "signal::open", open_cb, NULL,
                    "signal::handle-local-options", handle_options_cb, NULL, NULL);
  return application;
}
