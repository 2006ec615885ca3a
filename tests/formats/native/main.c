#include <dlfcn.h>
#include <glib/gstdio.h>

#include "analysis/metrics/metric.h"
#include "formats/native/native-test.h"
#include "fuzz/checks.h"
#include "symbols/binary.h"

typedef struct
{
  const StkProfile *profile;
  const char *pattern;
  gint64 total;
} Sum;

char *
describe_stack (const StkProfile *profile, StkStackId stack)
{
  GString *text = g_string_new (NULL);

  for (; stack != 0; stack = profile->stacks[stack].parent)
    for (StkLocationId id = profile->frames[profile->stacks[stack].frame].location; id != 0;
         id = profile->locations[id].inlined_into)
      {
        if (text->len > 0)
          g_string_prepend_c (text, ';');
        g_string_prepend (text,
                          stk_profile_get_function_name (profile, profile->locations[id].function));
      }
  return g_string_free (text, FALSE);
}

static void
add_rows (const StkMetricRow *rows, guint n_rows, gpointer data)
{
  Sum *sum = data;

  for (guint i = 0; i < n_rows; i++)
    {
      g_autofree char *stack = describe_stack (sum->profile, rows[i].stack);

      if (g_pattern_match_simple (sum->pattern, stack))
        sum->total = (gint64) ((guint64) sum->total + rows[i].value);
    }
}

gint64
sum_stacks (const StkProfile *profile, const char *metric, const char *pattern)
{
  g_autoptr (StkSelection) selection = stk_selection_new (metric);
  g_autoptr (GError) error = NULL;
  Sum sum = { profile, pattern };

  stk_metric_scan (profile, selection, add_rows, &sum, NULL, &error);
  g_assert_no_error (error);
  return sum.total;
}

gboolean
has_notice (const StkProfile *profile, const char *kind)
{
  for (guint32 i = 0; i < profile->n_notices; i++)
    if (g_str_equal (profile->strings[profile->notices[i].kind], kind))
      return TRUE;
  return FALSE;
}

StkProfile *
load_path (const char *path, const char *folder)
{
  StkLoadOptions options = { .symbol_folders = STK_ARGV (folder) };
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_path (path, &options, NULL, &error);

  g_assert_no_error (error);
  return profile;
}

StkProfile *
load_bytes (GByteArray *contents, const char *folder)
{
  StkProfile *profile;

  g_unlink (stk_test_scratch ("loaded"));
  profile = load_path (stk_test_write ("loaded", contents->data, contents->len), folder);
  keep_seed (get_target_name (profile), contents->data, contents->len);
  return profile;
}

static StkProfile *
try_loading (gpointer copy, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new_take (copy, size);
  g_autoptr (GError) error = NULL;
  StkProfile *profile = stk_load_bytes (bytes, NULL, NULL, &error);

  g_assert_true ((profile == NULL) == (error != NULL));
  return profile;
}

void
check_damage (GByteArray *contents, const char *metric)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_autoptr (StkProfile) whole = load_bytes (contents, NULL);
  gint64 total = sum_stacks (whole, metric, "*");

  for (gsize size = 1; size < contents->len; size += 5)
    {
      g_autoptr (StkProfile) part = try_loading (g_memdup2 (contents->data, size), size);

      if (part != NULL && stk_metric_find (part, metric, NULL) != NULL)
        g_assert_cmpint (sum_stacks (part, metric, "*"), <=, total);
    }

  for (int round = 0; round < 500; round++)
    {
      guint8 *copy = g_memdup2 (contents->data, contents->len);
      g_autoptr (StkProfile) damaged = NULL;

      for (int i = 0; i < 4; i++)
        copy[g_rand_int_range (random, 0, contents->len)] = g_rand_int (random);
      damaged = try_loading (copy, contents->len);
      if (damaged != NULL)
        sum_stacks (damaged, NULL, "*");
    }
}

void
put_number (GByteArray *bytes, guint64 value, gsize size, gboolean big_endian)
{
  for (gsize i = 0; i < size; i++)
    g_byte_array_append (bytes, &(guint8){ value >> 8 * (big_endian ? size - 1 - i : i) }, 1);
}

void
put_text (GByteArray *bytes, const char *text, gsize alignment)
{
  gsize length = strlen (text);

  g_byte_array_append (bytes, (const guint8 *) text, length);
  do
    put_number (bytes, 0, 1, FALSE);
  while (++length % alignment != 0);
}

static void
note_return_address (void *address)
{
  *(char **) address = __builtin_return_address (0);
}

const Plugin *
get_plugin (char letter)
{
  static Plugin plugins[2];
  Plugin *plugin = &plugins[letter - 'a'];
  g_autofree char *path = g_strdup_printf ("tests/formats/native/libplugin-%c.so", letter);
  g_autofree char *name = g_strdup_printf ("plugin_%c", letter);
  g_autoptr (StkBinary) binary = NULL;
  void (*function) (void (*) (void *), void *);
  char *return_address;
  void *library;
  Dl_info info;

  if (plugin->path != NULL)
    return plugin;

  plugin->path = stk_test_built (path);
  binary = stk_binary_open (plugin->path, NULL, NULL);
  g_strlcpy (plugin->build_id, stk_binary_get_build_id (binary), sizeof plugin->build_id);

  library = dlopen (plugin->path, RTLD_NOW);
  function = dlsym (library, name);
  function (note_return_address, &return_address);
  g_assert_cmpint (dladdr (function, &info), !=, 0);
  plugin->function = (char *) function - (char *) info.dli_fbase;
  plugin->call = return_address - (char *) info.dli_fbase;
  dlclose (library);
  return plugin;
}

const char *
copy_plugin (char letter, const char *name)
{
  g_autofree char *folder = g_path_get_dirname (stk_test_scratch (name));
  g_autofree char *contents = NULL;
  gsize size;

  g_assert_no_errno (g_mkdir_with_parents (folder, 0700));
  g_assert_true (g_file_get_contents (get_plugin (letter)->path, &contents, &size, NULL));
  return stk_test_write (name, contents, size);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_setenv ("DEBUGINFOD_URLS", "", TRUE);
  g_setenv ("HOME", stk_test_scratch ("."), TRUE); /* perf keeps a cache there */
  add_gperftools_tests ();
  add_naming_tests ();
  add_perf_data_tests ();
  add_perf_tool_tests ();
  add_resolver_tests ();
  add_syscap_tests ();
  return g_test_run ();
}
