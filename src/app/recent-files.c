#include "config.h"

#include "app/recent-files.h"

#include <unistd.h>

#include "app/compat.h"
#include "app/model/recording.h"
#include "base/arithmetic.h"
#include "base/text.h"

#define MAX_FILES 8
#define MAX_UNSAVED 4

static char *
make_displayable (const char *path)
{
  g_autofree char *converted = g_filename_to_utf8 (path, -1, NULL, NULL, NULL);

  return stk_text_clean (converted != NULL ? converted : path, -1);
}

char *
stk_file_get_display_name (GFile *file)
{
  g_autofree char *name = g_file_get_basename (file);

  return make_displayable (name != NULL ? name : "");
}

static char *
describe_folder (GFile *file)
{
  g_autoptr (GFile) parent = g_file_get_parent (file);
  g_autoptr (GFile) home = g_file_new_for_path (g_get_home_dir ());
  g_autofree char *in_home = parent != NULL ? g_file_get_relative_path (home, parent) : NULL;
  g_autofree char *path = NULL;

  if (parent == NULL)
    return g_strdup ("");

  if (in_home != NULL || g_file_equal (parent, home))
    path = g_build_filename ("~", in_home, NULL);
  else
    path = g_file_is_native (parent) ? g_file_get_path (parent) : g_file_get_parse_name (parent);
  return make_displayable (path);
}

void
stk_recent_files_add (GFile *file)
{
  g_autofree char *uri = g_file_get_uri (file);
  g_autofree char *name = g_file_get_basename (file);
  g_autofree char *type = g_content_type_guess (name, NULL, 0, NULL);
  char application[] = STK_APP_ID, command[] = "stoker-app %u";

  /* GTK warns if it can't write the list. */
  if (g_mkdir_with_parents (g_get_user_data_dir (), 0700) == 0
      && access (g_get_user_data_dir (), W_OK) == 0)
    gtk_recent_manager_add_full (
        gtk_recent_manager_get_default (), uri,
        &(GtkRecentData){ .mime_type = type, .app_name = application, .app_exec = command });
}

static void
add_file (GArray *files, GFile *file, gboolean is_unsaved, gint64 used_at_s)
{
  StkRecentFile recent = {
    g_file_get_uri (file),
    stk_file_get_display_name (file),
    describe_folder (file),
    is_unsaved,
    used_at_s,
  };

  g_array_append_val (files, recent);
}

static void
add_unsaved (GArray *files)
{
  g_autoptr (GFile) folder = stk_recording_get_unsaved_folder ();
  g_autoptr (GFileEnumerator) children = g_file_enumerate_children (
      folder, G_FILE_ATTRIBUTE_STANDARD_NAME "," G_FILE_ATTRIBUTE_TIME_MODIFIED, 0, NULL, NULL);
  GFileInfo *info;
  GFile *child;

  while (children != NULL && g_file_enumerator_iterate (children, &info, &child, NULL, NULL)
         && info != NULL)
    add_file (files, child, TRUE,
              (gint64) g_file_info_get_attribute_uint64 (info, G_FILE_ATTRIBUTE_TIME_MODIFIED));
}

static void
add_used (GArray *files)
{
  g_autolist (GtkRecentInfo) items =
      gtk_recent_manager_get_items (gtk_recent_manager_get_default ());

  for (GList *link = items; link != NULL; link = link->next)
    if (gtk_recent_info_has_application (link->data, STK_APP_ID)
        && (!gtk_recent_info_is_local (link->data) || gtk_recent_info_exists (link->data)))
      {
        g_autoptr (GFile) file = g_file_new_for_uri (gtk_recent_info_get_uri (link->data));

        add_file (files, file, FALSE,
                  g_date_time_to_unix (gtk_recent_info_get_modified (link->data)));
      }
}

static void
clear_file (gpointer data)
{
  StkRecentFile *file = data;

  g_free (file->uri);
  g_free (file->name);
  g_free (file->folder);
}

static int
compare_files (gconstpointer first, gconstpointer second)
{
  const StkRecentFile *a = first, *b = second;

  return a->is_unsaved != b->is_unsaved ? b->is_unsaved - a->is_unsaved
                                        : STK_COMPARE (b->used_at_s, a->used_at_s);
}

static void
keep_first (GArray *files, guint n_kept)
{
  g_array_sort (files, compare_files);
  g_array_set_size (files, MIN (files->len, n_kept));
}

GArray *
stk_recent_files_list (void)
{
  GArray *files = g_array_new (FALSE, FALSE, sizeof (StkRecentFile));

  g_array_set_clear_func (files, clear_file);
  add_unsaved (files);
  keep_first (files, MAX_UNSAVED);
  add_used (files);
  keep_first (files, MAX_FILES);
  return files;
}

void
stk_recent_files_watch (GCallback callback, gpointer owner)
{
  g_signal_connect_object (gtk_recent_manager_get_default (), "changed", callback, owner,
                           G_CONNECT_SWAPPED);
}
