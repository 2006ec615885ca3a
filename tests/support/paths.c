#include <ftw.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/support.h"

static char *scratch_folder;
static pid_t scratch_owner;

static const char *
join (const char *folder, const char *relative_path)
{
  g_autofree char *path = g_canonicalize_filename (relative_path, folder);

  return g_intern_string (path);
}

const char *
stk_test_built (const char *relative_path)
{
  return join (STK_TEST_BUILD_ROOT, relative_path);
}

const char *
stk_test_source (const char *relative_path)
{
  return join (STK_TEST_SOURCE_ROOT, relative_path);
}

const char *
stk_test_corpus (const char *relative_path)
{
  const char *corpus = stk_test_source ("../shared/corpus");

  if (g_file_test (corpus, G_FILE_TEST_IS_DIR))
    return join (corpus, relative_path);

  g_test_skip ("no corpus of other profilers' files at ../shared/corpus");
  return NULL;
}

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *walk)
{
  g_remove (path);
  return 0;
}

static void
remove_scratch_folder (void)
{
  if (getpid () == scratch_owner)
    nftw (scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *
stk_test_scratch (const char *name)
{
  if (scratch_folder == NULL)
    {
      g_autoptr (GError) error = NULL;

      scratch_folder = g_dir_make_tmp ("stoker-test-XXXXXX", &error);
      g_assert_no_error (error);
      g_assert_no_errno (g_chmod (scratch_folder, 0777));
      scratch_owner = getpid ();
      atexit (remove_scratch_folder);
    }
  return join (scratch_folder, name);
}

const char *
stk_test_write (const char *name, gconstpointer contents, gssize size)
{
  const char *path = stk_test_scratch (name);
  g_autoptr (GError) error = NULL;

  /* GLib 2.74 does not truncate a file that it writes in place. */
  g_remove (path);
  g_file_set_contents_full (path, contents, size, G_FILE_SET_CONTENTS_NONE, 0644, &error);
  g_assert_no_error (error);
  return path;
}

const char *
stk_test_require_program (const char *name)
{
  g_autofree char *path = g_find_program_in_path (name);

  if (path == NULL)
    g_test_skip_printf ("%s is not installed", name);
  return g_intern_string (path);
}

const char *
stk_test_require_node (void)
{
  const char *node = stk_test_require_program ("node");
  g_autoptr (StkRun) version = NULL;

  if (node == NULL)
    return NULL;
  version = stk_test_run (NULL, STK_ARGV (node, "--version"));
  if (g_ascii_strtoll (version->out + strlen ("v"), NULL, 10) >= 20)
    return node;
  g_test_skip ("Stoker reads Node 20 and later");
  return NULL;
}
