#include "config.h"

#include "app/model/installation.h"

#include <string.h>

/* Where a part lies, seen from the build tree's root and from the prefix. */
static char *
find_part (const char *in_build_tree, const char *in_prefix)
{
  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  g_autofree char *folder = g_path_get_dirname (program != NULL ? program : ".");
  g_autofree char *build_root = g_canonicalize_filename ("../..", folder);
  g_autofree char *build_mark = g_build_filename (build_root, "meson-private", NULL);

  if (g_file_test (build_mark, G_FILE_TEST_IS_DIR))
    return g_build_filename (build_root, in_build_tree, NULL);

  if (!g_str_has_suffix (folder, "/" STK_BINDIR))
    return g_canonicalize_filename (in_prefix, STK_PREFIX);

  folder[strlen (folder) - strlen (STK_BINDIR)] = '\0';
  return g_canonicalize_filename (in_prefix, folder);
}

char *
stk_installation_find_command (void)
{
  return find_part ("src/cli/stoker", STK_BINDIR "/stoker");
}

char *
stk_installation_find_demo (void)
{
  return find_part ("src/demo/stoker-demo", STK_BINDIR "/stoker-demo");
}

char *
stk_installation_find_locales (void)
{
  return find_part ("po", STK_LOCALEDIR);
}

/* A compiled copy of our own is installed too, since the desktop's covers only its own prefixes. */
static GSettings *
load_settings (void)
{
  g_autofree char *folder = find_part ("data/schemas", STK_DATADIR "/stoker");
  g_autoptr (GSettingsSchemaSource) source =
      g_settings_schema_source_new_from_directory (folder, NULL, TRUE, NULL);
  g_autoptr (GSettingsSchema) schema = NULL;

  if (source != NULL)
    schema = g_settings_schema_source_lookup (source, STK_APP_ID, FALSE);

  return schema != NULL ? g_settings_new_full (schema, NULL, NULL) : g_settings_new (STK_APP_ID);
}

GSettings *
stk_installation_get_settings (void)
{
  static GSettings *settings;

  if (settings == NULL)
    settings = load_settings ();

  return settings;
}
