#include "base/cgroups.h"

#include "base/procfs.h"

#define ROOT "/sys/fs/cgroup"

static void
add_ancestors (GStrvBuilder *folders, const char *root, const char *path)
{
  g_autofree char *folder = g_strconcat (root, path, NULL);

  for (; strlen (folder) >= strlen (root); *strrchr (folder, '/') = '\0')
    g_strv_builder_add (folders, folder);
}

GStrv
stk_cgroup_list_folders (pid_t pid, const char *controller)
{
  g_autoptr (GStrvBuilder) folders = g_strv_builder_new ();
  g_autofree char *first_root = g_build_filename (ROOT, controller, NULL);
  g_auto (GStrv) lines = stk_proc_read_list (pid, "cgroup", '\n');

  for (char **line = lines; line != NULL && *line != NULL; line++)
    {
      g_auto (GStrv) fields = g_strsplit (*line, ":", 3);
      g_auto (GStrv) controllers = NULL;

      if (g_strv_length (fields) != 3)
        continue;
      controllers = g_strsplit (fields[1], ",", -1);
      if (*controllers == NULL)
        add_ancestors (folders, ROOT, fields[2]);
      else if (g_strv_contains ((const char *const *) controllers, controller))
        add_ancestors (folders, first_root, fields[2]);
    }
  return g_strv_builder_end (folders);
}

char *
stk_cgroup_read (const char *folder, const char *name)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);
  char *text;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : g_strdup ("");
}
