/* GTK and libadwaita, held to the API of 4.8 and 1.2. Include this instead of their own headers.
 *
 * Newer versions then neither warn of what they deprecate nor let a newer call slip in. All that
 * differs between versions is in compat.c.
 */
#pragma once

#define GDK_VERSION_MIN_REQUIRED GDK_VERSION_4_8
#define GDK_VERSION_MAX_ALLOWED GDK_VERSION_4_8
#define ADW_VERSION_MIN_REQUIRED ADW_VERSION_1_2
#define ADW_VERSION_MAX_ALLOWED ADW_VERSION_1_2

#include <adwaita.h>

#define STK_RESOURCE(name) "/org/stoker/Stoker/" name

GdkRGBA stk_compat_get_text_color (GtkWidget *widget);
GdkRGBA stk_compat_get_accent_color (GtkWidget *widget);

void stk_compat_scroll_to_row (GtkColumnView *view, guint position);

/* GTK has no call for this. It does nothing if the header is not built as expected. */
void stk_compat_align_last_title_to_end (GtkColumnView *view);

/* GTK 4.8 gives the focus to a button within a menu button, and that has no name of its own. */
void stk_compat_name_menu_buttons (GtkWidget *ancestor);

/* A sorter that only makes a column's header clickable, for stk_compat_get_sort_column(). */
GtkSorter *stk_compat_column_sorter_new (guint column, GtkSortType first_order);
/* FALSE if the user has chosen no column. */
gboolean stk_compat_get_sort_column (GtkColumnView *view, guint *column, GtkSortType *order);

/* Gets a file that it may borrow. It is not called if the user cancels. */
typedef void (*StkFileChosenFunc) (gpointer owner, GFile *file);

typedef struct
{
  const char *title;
  GtkFileChooserAction action;
  const char *suggested_name; /* when saving */
  gboolean takes_several;     /* the function is then called for each */
} StkFileChoice;

void stk_compat_choose_file (GtkWidget *owner, const StkFileChoice *choice, StkFileChosenFunc func);
