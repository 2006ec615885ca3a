#include "config.h"

#include "stacks/code-files.h"
#include "unwind/load.h"

#include <elf.h>
#include <glib/gi18n.h>
#include <sys/stat.h>

#include "base/procfs.h"
#include "stacks/loaded-elf.h"

#define DELETED_SUFFIX " (deleted)"
#define MAX_DESCRIPTORS 256
#define VDSO_PATH "[vdso]"

struct _StkCodeFiles
{
  StkBuilder *builder;
  StkDebugSearch *search;
  GCancellable *cancellable;
  GPtrArray *files;
  GHashTable *files_by_key; /* a file may have several keys */
  GPtrArray *missing;
};

struct _StkCodeFile
{
  StkCodeFiles *set;
  char *path;
  char *build_id;
  guint64 inode;
  StkModuleFlags flags;
  StkModuleId module; /* 0 until it is needed */

  gboolean needs_search;
  StkBinary *binary;

  gboolean has_unwind_module;
  StkUnwindModule unwind_module;
  StkUnwindIndexEntry *unwind_index;
};

static void
free_file (gpointer data)
{
  StkCodeFile *self = data;

  g_clear_pointer (&self->binary, stk_binary_unref);
  g_free (self->unwind_index);
  g_free (self->build_id);
  g_free (self->path);
  g_free (self);
}

StkCodeFiles *
stk_code_files_new (StkBuilder *builder, StkDebugSearch *search, GCancellable *cancellable)
{
  StkCodeFiles *self = g_new0 (StkCodeFiles, 1);

  self->builder = builder;
  self->search = search != NULL ? stk_debug_search_ref (search) : stk_debug_search_new ();
  g_set_object (&self->cancellable, cancellable);
  self->files = g_ptr_array_new_with_free_func (free_file);
  self->files_by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  self->missing = g_ptr_array_new ();
  return self;
}

void
stk_code_files_free (StkCodeFiles *self)
{
  g_ptr_array_unref (self->missing);
  g_hash_table_unref (self->files_by_key);
  g_ptr_array_unref (self->files);
  g_clear_object (&self->cancellable);
  stk_debug_search_unref (self->search);
  g_free (self);
}

static gboolean
is_generated_code (const char *path)
{
  static const char *const prefixes[] = {
    "//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", "/SYSV",
  };

  for (gsize i = 0; path != NULL && i < G_N_ELEMENTS (prefixes); i++)
    if (g_str_has_prefix (path, prefixes[i]))
      return TRUE;
  return path == NULL || path[0] == '\0';
}

/* Runtimes map these twice to keep code unwritable, but they can also hold a whole binary. */
static gboolean
is_memory_file (const char *path)
{
  return g_str_has_prefix (path, "/memfd:");
}

static char *
dup_path (const StkMapping *mapping)
{
  gsize length = strlen (mapping->path);

  if (g_str_has_suffix (mapping->path, DELETED_SUFFIX))
    length -= strlen (DELETED_SUFFIX);
  return g_strndup (mapping->path, length);
}

static char *
make_key (const StkMapping *mapping, const char *path)
{
  if (mapping->build_id != NULL)
    return g_strdup_printf ("build %s %s", mapping->build_id, path);
  return g_strdup_printf ("inode %" G_GUINT64_FORMAT " %s", mapping->inode, path);
}

/* Takes @binary, which may be NULL. */
static StkCodeFile *
add_file (StkCodeFiles *self, const StkMapping *mapping, const char *path, StkBinary *binary)
{
  StkCodeFile *file = g_new0 (StkCodeFile, 1);
  const char *build_id = binary != NULL ? stk_binary_get_build_id (binary) : mapping->build_id;

  file->set = self;
  file->path = g_strdup (path);
  file->build_id = build_id != NULL ? g_ascii_strdown (build_id, -1) : NULL;
  file->inode = mapping->inode;
  file->binary = binary;
  g_ptr_array_add (self->files, file);
  return file;
}

static gboolean
is_same_file (const char *path, const struct stat *other)
{
  struct stat status;

  return stat (path, &status) == 0 && status.st_dev == other->st_dev
         && status.st_ino == other->st_ino;
}

/* Opens @route if it leads to the mapped file. Devices are not compared, as overlayfs and btrfs
 * give stat() other ones than they give a mapping.
 */
static StkCodeFile *
open_through (StkCodeFiles *self,
              const StkMapping *mapping,
              const char *path,
              const char *route,
              const char *root)
{
  StkBinaryOptions options = { .build_id = mapping->build_id,
                               .search = self->search,
                               .lets_go = TRUE };
  g_autofree char *key = NULL;
  struct stat status;
  StkCodeFile *file;
  StkBinary *binary;

  if (stat (route, &status) < 0
      || (mapping->build_id == NULL && mapping->inode != 0 && mapping->inode != status.st_ino))
    return NULL;

  key = g_strdup_printf ("file %ju %ju %jd %jd.%ld %s", (uintmax_t) status.st_dev,
                         (uintmax_t) status.st_ino, (intmax_t) status.st_size,
                         (intmax_t) status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                         mapping->build_id != NULL ? mapping->build_id : "");
  if ((file = g_hash_table_lookup (self->files_by_key, key)) != NULL)
    return file;

  /* A path of our own outlasts the process, which matters for finding the debug file later. */
  if (is_same_file (path, &status))
    route = path;
  else if (root != NULL)
    {
      options.root = root;
      route = path;
    }
  if ((binary = stk_binary_open (route, &options, NULL)) == NULL)
    return NULL;

  file = add_file (self, mapping, path, binary);
  g_hash_table_insert (self->files_by_key, g_steal_pointer (&key), file);
  return file;
}

static StkCodeFile *
open_through_descriptor (StkCodeFiles *self, pid_t pid, const StkMapping *mapping, const char *path)
{
  g_autofree char *folder = g_strdup_printf ("/proc/%d/fd", pid);
  g_autoptr (GDir) descriptors = g_dir_open (folder, 0, NULL);
  StkCodeFile *file = NULL;
  const char *name;

  for (guint i = 0; i < MAX_DESCRIPTORS && file == NULL && descriptors != NULL
                    && (name = g_dir_read_name (descriptors)) != NULL;
       i++)
    {
      g_autofree char *route = g_build_filename (folder, name, NULL);
      g_autofree char *target = g_file_read_link (route, NULL);

      if (target != NULL && g_str_has_prefix (target, path))
        file = open_through (self, mapping, path, route, NULL);
    }
  return file;
}

static StkCodeFile *
open_from_memory (StkCodeFiles *self, pid_t pid, const StkMapping *mapping, const char *path)
{
  StkBinaryOptions options = { .build_id = mapping->build_id, .search = self->search };
  g_autoptr (GBytes) image = stk_loaded_elf_copy (pid, mapping);
  StkBinary *binary = image != NULL ? stk_binary_open_memory (image, path, &options, NULL) : NULL;

  return binary != NULL ? add_file (self, mapping, path, binary) : NULL;
}

static StkCodeFile *
open_mapped_file (StkCodeFiles *self, pid_t pid, const StkMapping *mapping, const char *path)
{
  g_autofree char *root = g_strdup_printf ("/proc/%d/root", pid);
  g_autofree char *under_root = g_strconcat (root, path, NULL);
  g_autofree char *by_range = NULL;
  g_autofree char *program = NULL;
  gboolean can_verify = mapping->build_id != NULL || mapping->inode != 0;
  StkCodeFile *file;

  if ((can_verify || !g_str_has_suffix (mapping->path, DELETED_SUFFIX))
      && ((file = open_through (self, mapping, path, under_root, root)) != NULL
          || (file = open_through (self, mapping, path, path, NULL)) != NULL))
    return file;
  if (!can_verify)
    return NULL;

  /* It was deleted or replaced. The first route needs privilege. */
  by_range = g_strdup_printf ("/proc/%d/map_files/%jx-%jx", pid, (uintmax_t) mapping->start,
                              (uintmax_t) mapping->end);
  program = g_strdup_printf ("/proc/%d/exe", pid);
  file = open_through (self, mapping, path, by_range, NULL);
  if (file == NULL)
    file = open_through (self, mapping, path, program, NULL);
  return file != NULL ? file : open_through_descriptor (self, pid, mapping, path);
}

static StkCodeFile *
open_vdso (StkCodeFiles *self, const StkMapping *mapping)
{
  /* 32-bit processes have another one, of which we have no copy. */
  gboolean is_ours = mapping->end > G_MAXUINT32;
  const char *key = is_ours ? "vdso" : "vdso32";
  StkCodeFile *file = g_hash_table_lookup (self->files_by_key, key);
  StkBinaryOptions options = { .search = self->search };

  if (file == NULL)
    {
      file = add_file (self, mapping, VDSO_PATH,
                       is_ours ? stk_binary_open_vdso (&options, NULL) : NULL);
      g_hash_table_insert (self->files_by_key, g_strdup (key), file);
    }
  return file;
}

static StkCodeFile *
find_opened (StkCodeFiles *self, const char *build_id)
{
  for (guint i = 0; build_id != NULL && i < self->files->len; i++)
    {
      StkCodeFile *file = self->files->pdata[i];

      if (file->binary != NULL && g_strcmp0 (file->build_id, build_id) == 0)
        return file;
    }
  return NULL;
}

StkCodeFile *
stk_code_files_open_live (StkCodeFiles *self, pid_t pid, const StkMapping *mapping)
{
  g_autofree char *path = NULL;
  StkCodeFile *known, *file = NULL;
  char *key;

  g_return_val_if_fail (mapping != NULL, NULL);

  if (is_generated_code (mapping->path))
    return NULL;
  if (g_str_equal (mapping->path, VDSO_PATH))
    return open_vdso (self, mapping);

  path = dup_path (mapping);
  key = make_key (mapping, path);
  known = g_hash_table_lookup (self->files_by_key, key);

  /* Without a build id the file has to be looked at again: it may have been rewritten in place. */
  if (known != NULL && known->binary != NULL && mapping->build_id != NULL)
    {
      g_free (key);
      return known;
    }

  pid = stk_proc_find_living_thread (pid);
  if (path[0] == '/')
    file = open_mapped_file (self, pid, mapping, path);
  /* In a sandbox without /proc, the agent knows only the name that the loader was given. */
  if (file == NULL && (known == NULL || known->binary == NULL) && path[0] != '['
      && (file = find_opened (self, mapping->build_id)) == NULL
      && (path[0] == '/' || (file = open_mapped_file (self, pid, mapping, path)) == NULL))
    file = open_from_memory (self, pid, mapping, path);
  if (file == NULL)
    file = known != NULL ? known : add_file (self, mapping, path, NULL);
  g_hash_table_insert (self->files_by_key, key, file);

  return file->binary == NULL && is_memory_file (path) ? NULL : file;
}

StkCodeFile *
stk_code_files_add_recorded (StkCodeFiles *self, const StkMapping *mapping)
{
  g_autofree char *path = NULL;
  g_autofree char *key = NULL;
  StkCodeFile *file;

  g_return_val_if_fail (mapping != NULL, NULL);

  if (is_generated_code (mapping->path)
      || (is_memory_file (mapping->path) && mapping->build_id == NULL))
    return NULL;

  path = dup_path (mapping);
  key = make_key (mapping, path);
  if ((file = g_hash_table_lookup (self->files_by_key, key)) == NULL)
    {
      file = add_file (self, mapping, path, NULL);
      file->needs_search = TRUE;
      g_hash_table_insert (self->files_by_key, g_steal_pointer (&key), file);
    }
  return file;
}

static StkBinary *
search_for_binary (StkCodeFile *self)
{
  StkBinaryOptions options = { .build_id = self->build_id, .search = self->set->search };
  const char *path = self->path;
  StkBinary *binary;
  struct stat status;

  if (g_str_equal (path, VDSO_PATH) && self->build_id != NULL
      && (binary = stk_binary_open_vdso (&options, NULL)) != NULL)
    return binary;

  /* With no build id to go by, another inode means that this machine's file is another file. */
  if (self->build_id == NULL && self->inode != 0
      && (stat (path, &status) < 0 || status.st_ino != self->inode))
    path += strspn (path, "/");

  binary = stk_binary_find (self->set->search, path, self->build_id, self->set->cancellable);
  if (binary == NULL && self->path[0] != '[')
    g_ptr_array_add (self->set->missing, self);
  return binary;
}

void
stk_code_files_report_missing (StkCodeFiles *self)
{
  guint count = self->missing->len;
  g_autofree char *text = NULL;

  if (count == 0)
    return;

  if (count == 1)
    text = g_strdup_printf (_ ("Some frames have no names, because the build of “%s” that was "
                               "recorded is not on this machine."),
                            stk_code_file_get_path (self->missing->pdata[0]));
  else
    text = g_strdup_printf (
        ngettext ("Some frames have no names, because %u recorded binary, “%s”, is not on this "
                  "machine.",
                  "Some frames have no names, because %u recorded binaries, such as “%s”, are not "
                  "on this machine.",
                  count),
        count, stk_code_file_get_path (self->missing->pdata[0]));
  stk_builder_add_notice (self->builder, "missing-binaries", text,
                          _ ("Give a folder with the binaries or their debug files with --symbols, "
                             "or a copy of that machine's files with --sysroot. For a "
                             "distribution's, try --debuginfod."));
}

const char *
stk_code_file_get_path (StkCodeFile *self)
{
  return self->path;
}

void
stk_code_file_mark_as_program (StkCodeFile *self)
{
  if (!(self->flags & STK_MODULE_PROGRAM))
    self->module = 0;
  self->flags |= STK_MODULE_PROGRAM;
}

gboolean
stk_code_file_is_program (StkCodeFile *self)
{
  return (self->flags & STK_MODULE_PROGRAM) != 0;
}

StkModuleId
stk_code_file_get_module (StkCodeFile *self)
{
  if (self->module == 0)
    self->module =
        stk_builder_intern_module (self->set->builder, self->path, self->build_id, self->flags);
  return self->module;
}

StkBinary *
stk_code_file_get_binary (StkCodeFile *self)
{
  if (self->needs_search)
    self->binary = search_for_binary (self);
  self->needs_search = FALSE;
  return self->binary;
}

static StkUnwindSection
convert_section (const StkSection *section)
{
  return (StkUnwindSection){ section->data, section->size, section->address };
}

/* Returns NULL if there is no binary that our unwinder understands. */
static const StkUnwindModule *
get_unwind_module (StkCodeFile *self)
{
  StkBinary *binary = stk_code_file_get_binary (self);
  StkUnwindModule *module = &self->unwind_module;
  const StkUnwindSections *sections;
  gsize n_entries;

  if (self->has_unwind_module)
    return module;
  if (binary == NULL
      || (module->arch = stk_arch_find_by_machine (stk_binary_get_machine (binary))) == NULL)
    return NULL;

  sections = stk_binary_get_unwind_sections (binary);
  module->entry = sections->entry_address;
  module->eh_frame_hdr = convert_section (&sections->eh_frame_hdr);
  module->eh_frame = convert_section (&sections->eh_frame);
  module->debug_frame = convert_section (stk_binary_get_debug_frame (binary));
  module->go_table = convert_section (&sections->go_table);
  for (guint i = 0; i < MIN (STK_MAX_CODE_SEGMENTS, STK_UNWIND_MAX_CODE_SEGMENTS); i++)
    {
      module->code[i].bytes = convert_section (&sections->code[i]);
      stk_binary_address_to_offset (binary, sections->code[i].address,
                                    &module->code[i].file_offset);
    }

  if ((n_entries = stk_unwind_module_count_index (module)) > 0)
    {
      self->unwind_index = g_new (StkUnwindIndexEntry, n_entries);
      stk_unwind_module_build_index (module, self->unwind_index, n_entries);
    }
  self->has_unwind_module = TRUE;
  return module;
}

void
stk_code_file_prepare_unwinding (StkCodeFile *self,
                                 guint64 address,
                                 guint64 offset,
                                 StkUnwindModule *module)
{
  const StkUnwindModule *own = get_unwind_module (self);
  guint64 linked_address;

  if (own == NULL || !stk_binary_offset_to_address (self->binary, offset, &linked_address))
    return;

  stk_binary_load_code (self->binary, linked_address);
  *module = *own;
  module->bias = address - linked_address;
}

guint64
stk_code_file_find_function_start (StkCodeFile *self, guint64 offset)
{
  const StkUnwindModule *module = get_unwind_module (self);
  guint64 address, start, end;

  if (module != NULL && stk_binary_offset_to_address (self->binary, offset, &address)
      && stk_unwind_module_find_function (module, address, &start, &end)
      && address - start <= offset)
    return offset - (address - start);
  return offset;
}
