/* Small things that many widgets do. */
#pragma once

#include "app/compat.h"

void stk_widget_set_accessible_name (gpointer widget, const char *name);

/* Shows @text, which is not markup, in the window's toast. */
void stk_widget_show_toast (GtkWidget *widget, const char *text);
void stk_widget_copy_text (GtkWidget *widget, const char *text);

/* Opens the menu for a row, or for the chosen function, at a place in @widget. It leaves out the
 * actions that @widget lacks. A widget with no layout manager must present its popovers itself.
 */
void stk_widget_open_context_menu (GtkWidget *widget, double x, double y, gboolean for_function);

/* A label for text from a capture, which gives way when room is short. */
GtkLabel *stk_label_new (const char *text, const char *css_class);
/* Takes @text. */
void stk_label_take_text (GtkLabel *label, char *text);

/* Two widgets, one above the other, that share their room until the user moves the edge. */
GtkWidget *stk_split_new (gpointer top, gpointer bottom);
/* Widgets side by side with lines between them. The list ends with NULL. */
GtkWidget *stk_row_new (gpointer first, ...) G_GNUC_NULL_TERMINATED;
/* Stacks the widgets of all such rows in @ancestor, or puts them side by side again. */
void stk_widget_set_rows_stacked (GtkWidget *ancestor, gboolean stacked);

void stk_widget_set_css_class (gpointer widget, const char *css_class, gboolean is_set);
void stk_box_remove_all (GtkBox *box);
void stk_list_box_remove_all (GtkListBox *list);

/* Appends @text, escaped, in the Pango @tag if there is one, as a new line. */
void stk_markup_add_line (GString *markup, const char *tag, const char *text);

/* A row and a menu item whose texts are taken as they are, with no markup or mnemonics. */
AdwActionRow *stk_action_row_new (const char *title, const char *subtitle);
void stk_menu_add_choice (GMenu *menu, const char *title, const char *action, GVariant *target);
