#include "config.h"

#include "app/start-page.h"

#include <glib/gi18n.h>

#include "app/recent-files.h"
#include "app/widgets/helpers.h"

struct _StkStartPage
{
  AdwBin parent_instance;

  GtkWidget *recent_group;
  GtkListBox *recent_list;
};

G_DEFINE_FINAL_TYPE (StkStartPage, stk_start_page, ADW_TYPE_BIN)

static void
add_recent (StkStartPage *self, const StkRecentFile *file)
{
  AdwActionRow *row =
      stk_action_row_new (file->name, file->is_unsaved ? _ ("Unsaved recording") : file->folder);

  adw_action_row_set_title_lines (row, 1);
  adw_action_row_set_subtitle_lines (row, 1);
  adw_action_row_add_suffix (row, gtk_image_new_from_icon_name ("go-next-symbolic"));
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), TRUE);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (row), "s", file->uri);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (row), "win.open-uri");
  gtk_list_box_append (self->recent_list, GTK_WIDGET (row));
}

static void
update_recent (StkStartPage *self)
{
  g_autoptr (GArray) files = NULL;

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;

  files = stk_recent_files_list ();
  stk_list_box_remove_all (self->recent_list);
  for (guint i = 0; i < files->len; i++)
    add_recent (self, &g_array_index (files, StkRecentFile, i));
  gtk_widget_set_visible (self->recent_group, files->len > 0);
}

static void
stk_start_page_class_init (StkStartPageClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget_class, STK_RESOURCE ("start-page.ui"));
  gtk_widget_class_bind_template_child (widget_class, StkStartPage, recent_group);
  gtk_widget_class_bind_template_child (widget_class, StkStartPage, recent_list);
}

static void
stk_start_page_init (StkStartPage *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  g_signal_connect_after (self, "map", G_CALLBACK (update_recent), NULL);
  stk_recent_files_watch (G_CALLBACK (update_recent), self);
}
