#include "config.h"

#include "app/compat.h"

GdkRGBA
stk_compat_get_text_color (GtkWidget *widget)
{
  GdkRGBA color;

  gtk_style_context_get_color (gtk_widget_get_style_context (widget), &color);
  return color;
}

GdkRGBA
stk_compat_get_accent_color (GtkWidget *widget)
{
  GdkRGBA color = { 0.21f, 0.52f, 0.89f, 1 };

  gtk_style_context_lookup_color (gtk_widget_get_style_context (widget), "accent_bg_color", &color);
  return color;
}

void
stk_compat_scroll_to_row (GtkColumnView *view, guint position)
{
  GtkWidget *child = gtk_widget_get_first_child (GTK_WIDGET (view));

  /* gtk_column_view_scroll_to() came in 4.12. */
  for (; child != NULL; child = gtk_widget_get_next_sibling (child))
    if (GTK_IS_LIST_VIEW (child))
      gtk_widget_activate_action (child, "list.scroll-to-item", "u", position);
}

void
stk_compat_align_last_title_to_end (GtkColumnView *view)
{
  GtkWidget *header = gtk_widget_get_first_child (GTK_WIDGET (view));
  GtkWidget *title = header != NULL ? gtk_widget_get_last_child (header) : NULL;
  GtkWidget *box = title != NULL ? gtk_widget_get_first_child (title) : NULL;

  if (GTK_IS_BOX (box))
    gtk_widget_set_halign (box, GTK_ALIGN_END);
}

static void
name_menu_button (GtkMenuButton *button)
{
  const char *label = gtk_menu_button_get_label (button);
  const char *tooltip = gtk_widget_get_tooltip_text (GTK_WIDGET (button));
  GtkWidget *parent = gtk_widget_get_parent (GTK_WIDGET (button));

  if (ADW_IS_SPLIT_BUTTON (parent))
    label = adw_split_button_get_dropdown_tooltip (ADW_SPLIT_BUTTON (parent));
  if (label == NULL || *label == '\0')
    label = tooltip != NULL ? tooltip : "";
  gtk_accessible_update_property (GTK_ACCESSIBLE (button), GTK_ACCESSIBLE_PROPERTY_LABEL, label,
                                  -1);
  gtk_accessible_update_property (GTK_ACCESSIBLE (gtk_widget_get_first_child (GTK_WIDGET (button))),
                                  GTK_ACCESSIBLE_PROPERTY_LABEL, label, -1);
}

void
stk_compat_name_menu_buttons (GtkWidget *ancestor)
{
  if (GTK_IS_MENU_BUTTON (ancestor))
    name_menu_button (GTK_MENU_BUTTON (ancestor));
  else
    for (GtkWidget *child = gtk_widget_get_first_child (ancestor); child != NULL;
         child = gtk_widget_get_next_sibling (child))
      stk_compat_name_menu_buttons (child);
}

/* Before 4.10 a view doesn't tell which column it sorts by, but that column's sorter can. */
static guint probed_column;

static int
answer_probe (gconstpointer a, gconstpointer b, gpointer data)
{
  guint code = GPOINTER_TO_UINT (data);

  probed_column = code / 2;
  return code % 2 == GTK_SORT_ASCENDING ? -1 : 1;
}

GtkSorter *
stk_compat_column_sorter_new (guint column, GtkSortType first_order)
{
  return GTK_SORTER (
      gtk_custom_sorter_new (answer_probe, GUINT_TO_POINTER (column * 2 + first_order), NULL));
}

gboolean
stk_compat_get_sort_column (GtkColumnView *view, guint *column, GtkSortType *order)
{
  GtkSorter *sorter = gtk_column_view_get_sorter (view);
  GtkOrdering result = gtk_sorter_compare (sorter, view, sorter);

  *column = probed_column;
  *order = result == GTK_ORDERING_SMALLER ? GTK_SORT_ASCENDING : GTK_SORT_DESCENDING;
  return result != GTK_ORDERING_EQUAL;
}

typedef struct
{
  GtkWidget *owner;
  StkFileChosenFunc func;
} PendingChoice;

#define CHOOSER_KEY "stk-file-chooser"

static void
chooser_response_cb (GtkFileChooser *chooser, int response, PendingChoice *pending)
{
  g_autoptr (GListModel) files =
      response == GTK_RESPONSE_ACCEPT ? gtk_file_chooser_get_files (chooser) : NULL;
  PendingChoice choice = *pending;

  g_object_set_data (G_OBJECT (choice.owner), CHOOSER_KEY, NULL);
  for (guint i = 0; files != NULL && i < g_list_model_get_n_items (files); i++)
    {
      g_autoptr (GFile) file = g_list_model_get_item (files, i);

      choice.func (choice.owner, file);
    }
}

static void
destroy_chooser (gpointer chooser)
{
  gtk_native_dialog_destroy (chooser);
  g_object_unref (chooser);
}

void
stk_compat_choose_file (GtkWidget *owner, const StkFileChoice *choice, StkFileChosenFunc func)
{
  GtkFileChooserNative *chooser = gtk_file_chooser_native_new (
      choice->title, GTK_WINDOW (gtk_widget_get_root (owner)), choice->action, NULL, NULL);
  PendingChoice *pending = g_memdup2 (&(PendingChoice){ owner, func }, sizeof *pending);

  gtk_file_chooser_set_select_multiple (GTK_FILE_CHOOSER (chooser), choice->takes_several);
  if (choice->suggested_name != NULL)
    gtk_file_chooser_set_current_name (GTK_FILE_CHOOSER (chooser), choice->suggested_name);

  g_object_set_data_full (G_OBJECT (chooser), "stk-pending-choice", pending, g_free);
  g_object_set_data_full (G_OBJECT (owner), CHOOSER_KEY, chooser, destroy_chooser);
  g_signal_connect (chooser, "response", G_CALLBACK (chooser_response_cb), pending);
  gtk_native_dialog_set_modal (GTK_NATIVE_DIALOG (chooser), TRUE);
  gtk_native_dialog_show (GTK_NATIVE_DIALOG (chooser));
}
