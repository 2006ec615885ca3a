#include "config.h"

#include "app/widgets/helpers.h"

#include <glib/gi18n.h>

#include "analysis/query/names.h"

#define MAX_LINE_COLUMNS 2000
#define MAX_MENU_COLUMNS 60
#define ROW_CLASS "side-by-side"

void
stk_widget_set_accessible_name (gpointer widget, const char *name)
{
  gtk_accessible_update_property (widget, GTK_ACCESSIBLE_PROPERTY_LABEL, name, -1);
}

void
stk_widget_show_toast (GtkWidget *widget, const char *text)
{
  gtk_widget_activate_action (widget, "window.toast", "s", text);
}

void
stk_widget_copy_text (GtkWidget *widget, const char *text)
{
  gdk_clipboard_set_text (gtk_widget_get_clipboard (widget), text);
  stk_widget_show_toast (widget, _ ("Copied"));
}

static void
remove_menu (gpointer popover)
{
  gtk_widget_unparent (popover);
  g_object_unref (popover);
}

/* The chosen item is activated only after the menu has closed. */
static void
menu_closed_cb (GtkWidget *popover)
{
  g_idle_add_once (remove_menu, g_object_ref (popover));
}

void
stk_widget_open_context_menu (GtkWidget *widget, double x, double y, gboolean for_function)
{
  g_autoptr (GtkBuilder) builder = gtk_builder_new_from_resource (STK_RESOURCE ("context-menu.ui"));
  GtkWidget *popover = gtk_popover_menu_new_from_model (
      G_MENU_MODEL (gtk_builder_get_object (builder, for_function ? "function_menu" : "row_menu")));

  gtk_widget_set_parent (popover, widget);
  gtk_widget_set_halign (popover, GTK_ALIGN_START);
  gtk_popover_set_has_arrow (GTK_POPOVER (popover), FALSE);
  gtk_popover_set_pointing_to (GTK_POPOVER (popover), &(GdkRectangle){ (int) x, (int) y, 1, 1 });
  g_signal_connect (popover, "closed", G_CALLBACK (menu_closed_cb), NULL);
  gtk_popover_popup (GTK_POPOVER (popover));
}

GtkLabel *
stk_label_new (const char *text, const char *css_class)
{
  GtkLabel *label = g_object_new (GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "ellipsize",
                                  PANGO_ELLIPSIZE_END, NULL);

  if (css_class != NULL)
    gtk_widget_add_css_class (GTK_WIDGET (label), css_class);
  return label;
}

void
stk_label_take_text (GtkLabel *label, char *text)
{
  gtk_label_set_text (label, text != NULL ? text : "");
  g_free (text);
}

GtkWidget *
stk_split_new (gpointer top, gpointer bottom)
{
  return g_object_new (GTK_TYPE_PANED, "orientation", GTK_ORIENTATION_VERTICAL, "start-child", top,
                       "end-child", bottom, "shrink-start-child", FALSE, "shrink-end-child", FALSE,
                       "vexpand", TRUE, NULL);
}

GtkWidget *
stk_row_new (gpointer first, ...)
{
  GtkBox *box = GTK_BOX (gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0));
  va_list children;

  gtk_widget_add_css_class (GTK_WIDGET (box), ROW_CLASS);
  va_start (children, first);
  for (GtkWidget *child = first; child != NULL; child = va_arg (children, GtkWidget *))
    {
      if (child != first)
        gtk_box_append (box, gtk_separator_new (GTK_ORIENTATION_VERTICAL));
      gtk_box_append (box, child);
    }
  va_end (children);

  return GTK_WIDGET (box);
}

void
stk_widget_set_rows_stacked (GtkWidget *ancestor, gboolean stacked)
{
  const gboolean is_row = gtk_widget_has_css_class (ancestor, ROW_CLASS);

  if (is_row)
    gtk_orientable_set_orientation (
        GTK_ORIENTABLE (ancestor), stacked ? GTK_ORIENTATION_VERTICAL : GTK_ORIENTATION_HORIZONTAL);

  for (GtkWidget *child = gtk_widget_get_first_child (ancestor);
       child != NULL && !GTK_IS_COLUMN_VIEW (child); child = gtk_widget_get_next_sibling (child))
    if (is_row)
      gtk_widget_set_vexpand (child, stacked && !GTK_IS_SEPARATOR (child));
    else
      stk_widget_set_rows_stacked (child, stacked);
}

void
stk_widget_set_css_class (gpointer widget, const char *css_class, gboolean is_set)
{
  if (is_set)
    gtk_widget_add_css_class (widget, css_class);
  else
    gtk_widget_remove_css_class (widget, css_class);
}

void
stk_box_remove_all (GtkBox *box)
{
  GtkWidget *child;

  while ((child = gtk_widget_get_first_child (GTK_WIDGET (box))) != NULL)
    gtk_box_remove (box, child);
}

void
stk_list_box_remove_all (GtkListBox *list)
{
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (list, 0)) != NULL)
    gtk_list_box_remove (list, GTK_WIDGET (row));
}

void
stk_markup_add_line (GString *markup, const char *tag, const char *text)
{
  g_autofree char *bounded = stk_text_ellipsize (text, MAX_LINE_COLUMNS);
  g_autofree char *escaped = g_markup_escape_text (bounded, -1);

  if (*text == '\0')
    return;

  if (markup->len > 0)
    g_string_append_c (markup, '\n');
  if (tag != NULL)
    g_string_append_printf (markup, "<%s>%s</%s>", tag, escaped, tag);
  else
    g_string_append (markup, escaped);
}

AdwActionRow *
stk_action_row_new (const char *title, const char *subtitle)
{
  AdwActionRow *row = g_object_new (ADW_TYPE_ACTION_ROW, "use-markup", FALSE, NULL);

  adw_preferences_row_set_title (ADW_PREFERENCES_ROW (row), title);
  adw_action_row_set_subtitle (row, subtitle);
  return row;
}

void
stk_menu_add_choice (GMenu *menu, const char *title, const char *action, GVariant *target)
{
  g_autofree char *bounded = stk_text_ellipsize (title, MAX_MENU_COLUMNS);
  g_autoptr (GString) label = g_string_new (bounded);
  g_autoptr (GMenuItem) item = NULL;

  g_string_replace (label, "_", "__", 0);
  item = g_menu_item_new (label->str, NULL);
  g_menu_item_set_action_and_target_value (item, action, target);
  g_menu_append_item (menu, item);
}
