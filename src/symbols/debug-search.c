#include "symbols/debug-search-private.h"

#include <stdlib.h>
#include <zlib.h>

#include "symbols/build-id.h"
#include "symbols/unaligned.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define MAX_FOLDER_DEPTH 16

struct _StkDebugSearch
{
  GPtrArray *folders;
  char *sysroot;
  StkDownloader downloader;

  GMutex lock;
  GHashTable *paths_by_build_id; /* of all that the folders hold; made when first needed */
};

/* What makes a file the right one. */
typedef struct
{
  const char *build_id;
  gboolean has_crc; /* counts only without a build id */
  guint32 crc;
  gboolean needs_code;
  gboolean needs_debug_info;
} Wanted;

StkDebugSearch *
stk_debug_search_new (void)
{
  StkDebugSearch *self = g_atomic_rc_box_new0 (StkDebugSearch);

  self->folders = g_ptr_array_new_with_free_func (g_free);
  g_mutex_init (&self->lock);
  return self;
}

StkDebugSearch *
stk_debug_search_ref (StkDebugSearch *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_search (gpointer data)
{
  StkDebugSearch *self = data;

  g_ptr_array_unref (self->folders);
  g_free (self->sysroot);
  g_clear_pointer (&self->paths_by_build_id, g_hash_table_unref);
  g_mutex_clear (&self->lock);
}

void
stk_debug_search_unref (StkDebugSearch *self)
{
  g_atomic_rc_box_release_full (self, clear_search);
}

void
stk_debug_search_add_folder (StkDebugSearch *self, const char *folder)
{
  g_ptr_array_add (self->folders, g_strdup (folder));
}

void
stk_debug_search_set_sysroot (StkDebugSearch *self, const char *sysroot)
{
  g_free (self->sysroot);
  self->sysroot = g_strdup (sysroot);
}

void
stk_debug_search_allow_downloads (StkDebugSearch *self,
                                  guint timeout_ms,
                                  StkDownloadNewsFunc tell,
                                  gpointer data)
{
  g_return_if_fail (self != NULL && timeout_ms > 0);

  self->downloader = (StkDownloader){ timeout_ms, tell, data };
}

gboolean
stk_debug_search_may_download (StkDebugSearch *self)
{
  g_return_val_if_fail (self != NULL, FALSE);

  return self->downloader.timeout_ms > 0;
}

static gboolean
has_crc (const StkElfFile *file, guint32 expected)
{
  const gsize block_size = 1 << 18;
  g_autofree guint8 *block = g_malloc (block_size);
  uLong crc = 0;

  for (guint64 offset = 0; offset < file->size; offset += block_size)
    {
      gsize size = MIN (block_size, file->size - offset);

      if (!stk_elf_file_read (file, offset, block, size))
        return FALSE;
      crc = crc32 (crc, block, size);
    }
  return crc == expected;
}

static gboolean
is_wanted (const StkElfFile *file, const Wanted *wanted)
{
  if (wanted->needs_code && stk_elf_file_is_debug_only (file))
    return FALSE;
  if (wanted->needs_debug_info && stk_elf_file_find_section (file, ".debug_info") == NULL
      && stk_elf_file_find_section_of_type (file, SHT_SYMTAB) == NULL)
    return FALSE;
  if (wanted->build_id != NULL)
    return stk_build_id_matches (wanted->build_id, file->build_id);
  return !wanted->has_crc || has_crc (file, wanted->crc);
}

static StkElfFile *
open_first_wanted (GPtrArray *paths, const Wanted *wanted)
{
  for (guint i = 0; paths != NULL && i < paths->len; i++)
    {
      g_autoptr (StkElfFile) file = stk_elf_file_open (paths->pdata[i], NULL);

      if (file != NULL && is_wanted (file, wanted))
        return g_steal_pointer (&file);
    }
  return NULL;
}

/* An id may come from perf, which pads and cuts them, so the index goes by their start. */
static char *
make_index_key (const char *build_id)
{
  return g_ascii_strdown (build_id, MIN (strlen (build_id), 16));
}

static void
index_folder (GHashTable *index, const char *folder, guint depth)
{
  g_autoptr (GDir) listing = g_dir_open (folder, 0, NULL);
  const char *name;

  while (listing != NULL && (name = g_dir_read_name (listing)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      g_autoptr (StkElfFile) file = stk_elf_file_open (path, NULL);

      if (file != NULL && file->build_id != NULL)
        {
          g_autofree char *key = make_index_key (file->build_id);
          GPtrArray *paths = g_hash_table_lookup (index, key);

          if (paths == NULL)
            g_hash_table_insert (index, g_steal_pointer (&key),
                                 paths = g_ptr_array_new_with_free_func (g_free));
          g_ptr_array_add (paths, g_steal_pointer (&path));
        }
      else if (depth < MAX_FOLDER_DEPTH && !g_file_test (path, G_FILE_TEST_IS_SYMLINK))
        index_folder (index, path, depth + 1);
    }
}

static StkElfFile *
open_from_index (StkDebugSearch *self, const Wanted *wanted)
{
  g_autofree char *key = NULL;

  if (wanted->build_id == NULL)
    return NULL;

  g_mutex_lock (&self->lock);
  if (self->paths_by_build_id == NULL)
    {
      self->paths_by_build_id = g_hash_table_new_full (g_str_hash, g_str_equal, g_free,
                                                       (GDestroyNotify) g_ptr_array_unref);
      for (guint i = 0; i < self->folders->len; i++)
        index_folder (self->paths_by_build_id, self->folders->pdata[i], 0);
    }
  g_mutex_unlock (&self->lock);

  key = make_index_key (wanted->build_id);
  return open_first_wanted (g_hash_table_lookup (self->paths_by_build_id, key), wanted);
}

/* Tries the likely @paths, then every file in the user's folders. */
static StkElfFile *
open_wanted (StkDebugSearch *self, GPtrArray *paths, const Wanted *wanted)
{
  StkElfFile *file = open_first_wanted (paths, wanted);

  return file != NULL ? file : open_from_index (self, wanted);
}

/* A Flatpak has a /usr of its own, and shows the host's elsewhere. Returns whether it does so. */
static gboolean
add_of_host (GPtrArray *paths, const char *path)
{
  g_autofree char *mirrored = g_build_filename ("/run/host", path, NULL);

  if (!g_file_test ("/.flatpak-info", G_FILE_TEST_EXISTS)
      || !g_file_test (mirrored, G_FILE_TEST_EXISTS))
    return FALSE;
  g_ptr_array_add (paths, g_steal_pointer (&mirrored));
  return TRUE;
}

static void
add_under_roots (StkDebugSearch *self, GPtrArray *paths, const char *root, const char *path)
{
  if (self->sysroot != NULL)
    g_ptr_array_add (paths, g_build_filename (self->sysroot, path, NULL));
  if (root != NULL)
    g_ptr_array_add (paths, g_build_filename (root, path, NULL));
  add_of_host (paths, path);
  g_ptr_array_add (paths, g_strdup (path));
}

static void
add_under_folders (StkDebugSearch *self, GPtrArray *paths, const char *path)
{
  for (guint i = 0; i < self->folders->len; i++)
    g_ptr_array_add (paths, g_build_filename (self->folders->pdata[i], path, NULL));
}

static char *
make_build_id_path (const char *folder, const char *build_id, const char *suffix)
{
  g_autofree char *id = g_ascii_strdown (build_id, -1);

  return g_strdup_printf ("%s/.build-id/%.2s/%s%s", folder, id, id + 2, suffix);
}

static void
add_by_build_id (StkDebugSearch *self, GPtrArray *paths, const char *root, const char *build_id)
{
  g_autofree char *path = NULL;

  if (!stk_build_id_is_valid (build_id))
    return;

  path = make_build_id_path (SYSTEM_DEBUG_FOLDER, build_id, ".debug");
  add_under_folders (self, paths, path + strlen (SYSTEM_DEBUG_FOLDER));
  add_under_roots (self, paths, root, path);
}

static void
add_by_debuglink (
    StkDebugSearch *self, GPtrArray *paths, const char *root, const char *path, const char *link)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *beside = g_build_filename (folder, link, NULL);
  g_autofree char *below = g_build_filename (folder, ".debug", link, NULL);
  g_autofree char *mirrored = g_build_filename (SYSTEM_DEBUG_FOLDER, folder, link, NULL);

  add_under_folders (self, paths, link);
  add_under_roots (self, paths, root, beside);
  add_under_roots (self, paths, root, below);
  add_under_roots (self, paths, root, mirrored);
}

StkElfFile *
stk_debug_search_find_debug_file (StkDebugSearch *self,
                                  const StkElfFile *file,
                                  const char *root,
                                  const char *path)
{
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GBytes) section =
      stk_elf_file_read_section (file, stk_elf_file_find_section (file, ".gnu_debuglink"));
  const char *link = stk_elf_get_string (section, 0);
  gsize crc_offset = (strlen (link) + 4) & ~3;
  Wanted wanted = { .build_id = file->build_id, .needs_debug_info = TRUE };

  add_by_build_id (self, paths, root, file->build_id);
  if (link[0] != '\0' && stk_range_fits (crc_offset, 4, g_bytes_get_size (section)))
    {
      wanted.has_crc = TRUE;
      wanted.crc = stk_load_u32 (link + crc_offset);
      add_by_debuglink (self, paths, root, path, link);
      if (!g_str_equal (path, file->path))
        add_by_debuglink (self, paths, NULL, file->path, link);
    }
  return open_wanted (self, paths, &wanted);
}

StkElfFile *
stk_debug_search_download (StkDebugSearch *self,
                           StkDownloadKind kind,
                           const char *build_id,
                           const char *path,
                           GCancellable *cancellable)
{
  g_autofree char *name = g_path_get_basename (path);
  g_autoptr (StkElfFile) file = NULL;
  g_autofree char *cached = NULL;

  if (!stk_build_id_is_valid (build_id)
      || (cached = stk_download (&self->downloader, kind, build_id, name, cancellable)) == NULL
      || (file = stk_elf_file_open (cached, NULL)) == NULL
      || !stk_build_id_matches (build_id, file->build_id))
    return NULL;
  return g_steal_pointer (&file);
}

StkElfFile *
stk_debug_search_find_shared_file (StkDebugSearch *self,
                                   const StkElfFile *debug_file,
                                   const char *root,
                                   GCancellable *cancellable)
{
  g_autoptr (GBytes) section = stk_elf_file_read_section (
      debug_file, stk_elf_file_find_section (debug_file, ".gnu_debugaltlink"));
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  const char *link = stk_elf_get_string (section, 0);
  gsize id_offset = strlen (link) + 1;
  g_autofree char *build_id = NULL;
  StkElfFile *file;

  if (section == NULL || id_offset >= g_bytes_get_size (section))
    return NULL;
  build_id = stk_build_id_from_bytes ((const guint8 *) link + id_offset,
                                      g_bytes_get_size (section) - id_offset);

  if (g_path_is_absolute (link))
    add_under_roots (self, paths, root, link);
  else
    {
      /* The link is relative to the file itself, not to its alias under .build-id. */
      g_autofree char *real_path = realpath (debug_file->path, NULL);
      g_autofree char *folder = g_path_get_dirname (real_path ? real_path : debug_file->path);

      g_ptr_array_add (paths, g_build_filename (folder, link, NULL));
    }
  add_by_build_id (self, paths, root, build_id);

  file = open_wanted (self, paths, &(Wanted){ .build_id = build_id });
  if (file == NULL)
    file = stk_debug_search_download (self, STK_DOWNLOAD_DEBUG_FILE, build_id, link, cancellable);
  return file;
}

StkElfFile *
stk_debug_search_find_binary (StkDebugSearch *self,
                              const char *path,
                              const char *build_id,
                              GCancellable *cancellable)
{
  g_autoptr (GPtrArray) paths = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *name = g_path_get_basename (path);
  g_autofree char *perf_cache = g_build_filename (g_get_home_dir (), ".debug", NULL);
  Wanted wanted = { .build_id = build_id, .needs_code = TRUE };
  StkElfFile *file;

  add_under_folders (self, paths, path);
  add_under_folders (self, paths, name);
  if (self->sysroot != NULL)
    g_ptr_array_add (paths, g_build_filename (self->sysroot, path, NULL));
  /* A sysroot says that this machine's file is another one, unless its build id proves otherwise.
   */
  if (g_path_is_absolute (path) && (self->sysroot == NULL || build_id != NULL)
      && (!add_of_host (paths, path) || build_id != NULL))
    g_ptr_array_add (paths, g_strdup (path));
  if (!stk_build_id_is_valid (build_id))
    return open_first_wanted (paths, &wanted);

  g_ptr_array_add (paths, make_build_id_path (perf_cache, build_id, "/elf"));
  g_ptr_array_add (paths, make_build_id_path (perf_cache, build_id, "/vdso"));
  if ((file = open_wanted (self, paths, &wanted)) != NULL
      || (file =
              stk_debug_search_download (self, STK_DOWNLOAD_BINARY, build_id, path, cancellable)))
    return file;

  wanted.needs_code = FALSE;
  add_by_build_id (self, paths, NULL, build_id);
  if ((file = open_wanted (self, paths, &wanted)) != NULL)
    return file;
  return stk_debug_search_download (self, STK_DOWNLOAD_DEBUG_FILE, build_id, path, cancellable);
}
