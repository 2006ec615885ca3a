#include "config.h"

#include "record/sources/agent/install.h"

#include "base/error.h"
#include "base/procfs.h"
#include "protocol/region.h"
#include "stacks/mapping.h"

#include <glib/gi18n.h>
#include <sys/stat.h>

/* /proc/self/exe names the loader instead when a Flatpak starts the recorder on the host. */
static char *
find_own_file (void)
{
  const guint64 address = (guintptr) find_own_file;
  g_auto (GStrv) lines = stk_proc_read_list (0, "maps", '\n');

  for (char **line = lines; line != NULL && *line != NULL; line++)
    {
      StkMapping mapping;

      if (stk_mapping_parse (*line, &mapping) && mapping.start <= address && address < mapping.end)
        return g_strdup (mapping.path);
    }
  return NULL;
}

static char *
get_installed_path (const char *program_folder)
{
  g_autofree char *prefix = NULL;

  if (!g_path_is_absolute (STK_BINDIR) && g_str_has_suffix (program_folder, "/" STK_BINDIR))
    prefix = g_strndup (program_folder, strlen (program_folder) - strlen (STK_BINDIR));
  return g_canonicalize_filename (STK_PKGLIBDIR "/" STK_AGENT_FILE_NAME,
                                  prefix != NULL ? prefix : STK_PREFIX);
}

/* Otherwise anybody could plant an agent beside a copy of the recorder in a shared folder. */
static gboolean
have_same_owner (const char *first_path, const char *second_path)
{
  struct stat first;
  struct stat second;

  return stat (first_path, &first) == 0 && stat (second_path, &second) == 0
         && first.st_uid == second.st_uid;
}

char *
stk_agent_find_file (GError **error)
{
  g_autofree char *program = find_own_file ();
  g_autofree char *folder = g_path_get_dirname (program != NULL ? program : "/");
  g_autofree char *built = g_canonicalize_filename ("../../src/agent/" STK_AGENT_FILE_NAME, folder);
  g_autofree char *installed = get_installed_path (folder);

  if (program != NULL && have_same_owner (program, built))
    return g_steal_pointer (&built);
  if (g_file_test (installed, G_FILE_TEST_IS_REGULAR))
    return g_steal_pointer (&installed);

  g_set_error (error, STK_ERROR, STK_ERROR_FAILED, _ ("%s is missing"), installed);
  return NULL;
}

gboolean
stk_agent_file_is_readable_by (const char *path, uid_t uid, gid_t gid)
{
  g_autofree char *part = g_strdup (path);
  mode_t needed = S_IROTH;

  for (char *slash; (slash = strrchr (part, '/')) != NULL; needed = S_IXOTH)
    {
      struct stat status;

      if (stat (part, &status) != 0
          || !(status.st_mode
               & needed << (status.st_uid == uid   ? 6
                            : status.st_gid == gid ? 3
                                                   : 0)))
        return FALSE;
      *slash = '\0';
    }
  return TRUE;
}
