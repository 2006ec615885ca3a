#include "config.h"

#include "symbols/binary.h"

#include <glib/gi18n.h>
#include <link.h>
#include <sys/auxv.h>

#include "symbols/build-id.h"
#include "symbols/debug-search-private.h"
#include "symbols/dwarf-index.h"
#include "symbols/go-symbols.h"
#include "symbols/plt.h"
#include "symbols/unwind-data.h"

struct _StkBinary
{
  StkElfFile *file;
  char *path;
  char *root;
  StkDebugSearch *search;
  gboolean lets_go;
  GArray *loads; /* the loadable segments */

  /* What is quick to load and to ask, each part made when first needed. */
  GMutex lock;
  gboolean has_looked_for_debug_file;
  StkElfFile *debug_file;
  StkUnwindData *unwind_data;
  StkUnwindModule unwind_tables; /* a view of that */
  gboolean has_debug_frame;
  StkSection debug_frame;
  StkSymbolTable *functions;
  StkSymbolTable *variables;
  StkPlt *plt;

  /* What is slow. This lock is taken first. */
  GMutex dwarf_lock;
  gboolean has_looked_for_dwarf;
  StkDwarfIndex *dwarf;
  StkGoLines *go_lines; /* in its place */
  StkSymbolTable *downloaded_functions;
};

/* A debug file keeps the segments' addresses but not always their offsets. Linkers put each at the
 * first free offset that suits its address, so that can be done again. */
static void
restore_offsets (GArray *loads)
{
  guint64 end = 0;

  for (guint i = 0; i < loads->len; i++)
    {
      Elf64_Phdr *load = &g_array_index (loads, Elf64_Phdr, i);

      load->p_offset = end + (load->p_vaddr - end) % MAX (load->p_align, 1);
      load->p_filesz = load->p_memsz;
      end = load->p_offset + load->p_filesz;
    }
}

static GArray *
collect_loads (const StkElfFile *file)
{
  GArray *loads = g_array_new (FALSE, FALSE, sizeof (Elf64_Phdr));
  gboolean lost_offsets = FALSE;

  for (guint i = 0; i < file->n_segments; i++)
    {
      const Elf64_Phdr *segment = &file->segments[i];

      if (segment->p_type != PT_LOAD)
        continue;
      g_array_append_vals (loads, segment, 1);
      lost_offsets |= (segment->p_flags & PF_X) && segment->p_filesz < segment->p_memsz;
    }

  if (lost_offsets && stk_elf_file_is_debug_only (file))
    restore_offsets (loads);
  return loads;
}

/* Takes @opened, which may be NULL after a failure. */
static StkBinary *
wrap_file (StkElfFile *opened, const char *path, const StkBinaryOptions *options, GError **error)
{
  static const StkBinaryOptions defaults = { 0 };
  g_autoptr (StkElfFile) file = opened;
  StkBinary *self;

  if (file == NULL)
    return NULL;
  if (options == NULL)
    options = &defaults;

  if (options->build_id != NULL && !stk_build_id_matches (options->build_id, file->build_id))
    {
      g_set_error (error, STK_SYMBOLS_ERROR, STK_SYMBOLS_ERROR_MISMATCH,
                   _ ("“%s” is not the build that was recorded, which had the id %s"), path,
                   options->build_id);
      return NULL;
    }

  if (options->lets_go)
    stk_elf_file_let_go (file);
  self = g_atomic_rc_box_new0 (StkBinary);
  self->lets_go = options->lets_go;
  self->loads = collect_loads (file);
  self->file = g_steal_pointer (&file);
  self->path = g_strdup (path);
  self->root = g_strdup (options->root);
  self->search = options->search ? stk_debug_search_ref (options->search) : stk_debug_search_new ();
  g_mutex_init (&self->lock);
  g_mutex_init (&self->dwarf_lock);
  return self;
}

StkBinary *
stk_binary_open (const char *path, const StkBinaryOptions *options, GError **error)
{
  g_autofree char *full_path =
      g_build_filename (options != NULL && options->root ? options->root : "", path, NULL);

  return wrap_file (stk_elf_file_open (full_path, error), path, options, error);
}

StkBinary *
stk_binary_open_memory (GBytes *image,
                        const char *name,
                        const StkBinaryOptions *options,
                        GError **error)
{
  return wrap_file (stk_elf_file_open_memory (image, name, error), name, options, error);
}

StkBinary *
stk_binary_open_vdso (const StkBinaryOptions *options, GError **error)
{
  const ElfW (Ehdr) *header = (const void *) getauxval (AT_SYSINFO_EHDR);
  /* Its section headers come last. */
  g_autoptr (GBytes) image = g_bytes_new_static (
      header, header != NULL ? header->e_shoff + header->e_shnum * header->e_shentsize : 0);

  return stk_binary_open_memory (image, "[vdso]", options, error);
}

StkBinary *
stk_binary_find (StkDebugSearch *search,
                 const char *path,
                 const char *build_id,
                 GCancellable *cancellable)
{
  g_return_val_if_fail (search != NULL && path != NULL, NULL);

  return wrap_file (stk_debug_search_find_binary (search, path, build_id, cancellable), path,
                    &(StkBinaryOptions){ .search = search }, NULL);
}

StkBinary *
stk_binary_ref (StkBinary *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_binary (gpointer data)
{
  StkBinary *self = data;

  stk_symbol_table_free (self->downloaded_functions);
  stk_dwarf_index_free (self->dwarf);
  stk_go_lines_free (self->go_lines);
  stk_plt_free (self->plt);
  stk_symbol_table_free (self->variables);
  stk_symbol_table_free (self->functions);
  stk_unwind_data_free (self->unwind_data);
  stk_elf_file_free (self->debug_file);
  stk_elf_file_free (self->file);
  stk_debug_search_unref (self->search);
  g_array_unref (self->loads);
  g_free (self->root);
  g_free (self->path);
  g_mutex_clear (&self->dwarf_lock);
  g_mutex_clear (&self->lock);
}

void
stk_binary_unref (StkBinary *self)
{
  g_atomic_rc_box_release_full (self, clear_binary);
}

const char *
stk_binary_get_path (StkBinary *self)
{
  return self->path;
}

const char *
stk_binary_get_build_id (StkBinary *self)
{
  return self->file->build_id;
}

guint
stk_binary_get_machine (StkBinary *self)
{
  return self->file->header.e_machine;
}

guint64
stk_binary_get_base_address (StkBinary *self)
{
  return self->loads->len > 0 ? g_array_index (self->loads, Elf64_Phdr, 0).p_vaddr : 0;
}

gboolean
stk_binary_offset_to_address (StkBinary *self, guint64 offset, guint64 *address)
{
  for (guint i = 0; i < self->loads->len; i++)
    {
      const Elf64_Phdr *load = &g_array_index (self->loads, Elf64_Phdr, i);

      if (offset - load->p_offset < load->p_filesz)
        {
          *address = offset - load->p_offset + load->p_vaddr;
          return TRUE;
        }
    }
  return FALSE;
}

static const Elf64_Phdr *
find_load (StkBinary *self, guint64 address)
{
  for (guint i = 0; i < self->loads->len; i++)
    {
      const Elf64_Phdr *load = &g_array_index (self->loads, Elf64_Phdr, i);

      if (address - load->p_vaddr < load->p_memsz)
        return load;
    }
  return NULL;
}

gboolean
stk_binary_address_to_offset (StkBinary *self, guint64 address, guint64 *offset)
{
  const Elf64_Phdr *load = find_load (self, address);

  if (load == NULL || address - load->p_vaddr >= load->p_filesz)
    return FALSE;
  *offset = address - load->p_vaddr + load->p_offset;
  return TRUE;
}

gboolean
stk_binary_get_load_bias (
    StkBinary *self, guint64 map_start, guint64 map_size, guint64 map_offset, guint64 *bias)
{
  /* lld's segments share pages of the file, so the mapping's first byte may be another's. */
  for (guint i = 0; i < self->loads->len; i++)
    {
      const Elf64_Phdr *load = &g_array_index (self->loads, Elf64_Phdr, i);

      if ((load->p_flags & PF_X) && load->p_offset < map_offset + map_size
          && map_offset < load->p_offset + load->p_filesz)
        {
          *bias = map_start - map_offset + load->p_offset - load->p_vaddr;
          return TRUE;
        }
    }
  return FALSE;
}

static gboolean
has_dwarf (const StkElfFile *file)
{
  return file != NULL && stk_elf_file_find_section (file, ".debug_info") != NULL;
}

static const StkElfFile *
get_debug_file_locked (StkBinary *self)
{
  if (!self->has_looked_for_debug_file && !has_dwarf (self->file))
    self->debug_file =
        stk_debug_search_find_debug_file (self->search, self->file, self->root, self->path);
  if (self->debug_file != NULL && self->lets_go && !self->has_looked_for_debug_file)
    stk_elf_file_let_go (self->debug_file);
  self->has_looked_for_debug_file = TRUE;
  return self->debug_file;
}

static StkUnwindData *
get_unwind_data_locked (StkBinary *self)
{
  if (self->unwind_data == NULL)
    {
      self->unwind_data = stk_unwind_data_new (self->file);
      self->unwind_tables.arch = stk_arch_find_by_machine (self->file->header.e_machine);
      self->unwind_tables.eh_frame_hdr = self->unwind_data->sections.eh_frame_hdr;
      self->unwind_tables.eh_frame = self->unwind_data->sections.eh_frame;
    }
  return self->unwind_data;
}

const StkUnwindSections *
stk_binary_get_unwind_sections (StkBinary *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return &get_unwind_data_locked (self)->sections;
}

void
stk_binary_load_code (StkBinary *self, guint64 address)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  stk_unwind_data_load_code (get_unwind_data_locked (self), address);
}

const StkSection *
stk_binary_get_debug_frame (StkBinary *self)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (!self->has_debug_frame)
    {
      StkUnwindData *data = get_unwind_data_locked (self);

      self->debug_frame = stk_unwind_data_load_section (data, self->file, ".debug_frame");
      if (self->debug_frame.data == NULL)
        self->debug_frame =
            stk_unwind_data_load_section (data, get_debug_file_locked (self), ".debug_frame");
      self->has_debug_frame = TRUE;
    }
  return &self->debug_frame;
}

static gboolean
find_function (StkBinary *self, guint64 address, StkSymbol *symbol)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->functions == NULL)
    {
      get_unwind_data_locked (self);
      self->functions = stk_symbol_table_new (STK_SYMBOL_TABLE_FUNCTIONS, self->file,
                                              get_debug_file_locked (self), &self->unwind_tables);
      self->plt = stk_plt_new (self->file, self->functions);
    }

  return stk_plt_find (self->plt, address, symbol)
         || stk_symbol_table_find (self->functions, address, symbol)
         || stk_go_symbols_find_function (&self->unwind_data->sections.go_table, address, symbol);
}

gboolean
stk_binary_find_function (StkBinary *self, guint64 offset, StkSymbol *symbol)
{
  guint64 address;

  return stk_binary_offset_to_address (self, offset, &address)
         && find_function (self, address, symbol);
}

gboolean
stk_binary_contains (StkBinary *self, guint64 address)
{
  return find_load (self, address) != NULL;
}

gboolean
stk_binary_find_variable (StkBinary *self, guint64 address, StkSymbol *symbol)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (find_load (self, address) == NULL)
    return FALSE;

  if (self->variables == NULL)
    self->variables = stk_symbol_table_new (STK_SYMBOL_TABLE_VARIABLES, self->file,
                                            get_debug_file_locked (self), NULL);
  return stk_symbol_table_find (self->variables, address, symbol);
}

GBytes *
stk_binary_read_code (StkBinary *self, guint64 offset, gsize size)
{
  return stk_elf_file_is_debug_only (self->file)
             ? NULL
             : stk_elf_file_read_bytes (self->file, offset, size);
}

char *
stk_binary_describe_address (StkBinary *self, guint64 address)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = NULL;
  StkSymbol symbol;

  if (find_function (self, address, &symbol) || stk_binary_find_variable (self, address, &symbol))
    return symbol.offset == 0
               ? g_strdup (symbol.name)
               : g_strdup_printf ("%s+0x%" G_GINT64_MODIFIER "x", symbol.name, symbol.offset);

  locker = g_mutex_locker_new (&self->lock);
  return stk_plt_dup_slot_name (self->plt, address);
}

gboolean
stk_binary_find_extent (StkBinary *self, guint64 offset, guint64 *start, guint64 *end)
{
  StkSymbol symbol;
  guint64 address;

  if (!stk_binary_offset_to_address (self, offset, &address))
    return FALSE;
  if (find_function (self, address, &symbol) && symbol.size > 0)
    {
      *start = address - symbol.offset;
      *end = *start + symbol.size;
    }
  else if (!stk_unwind_module_find_function (&self->unwind_tables, address, start, end))
    return FALSE;

  *start += offset - address;
  *end += offset - address;
  return TRUE;
}

/* The quick tables have been loaded, and what they hold no longer changes. */
static void
load_dwarf (StkBinary *self, GCancellable *cancellable)
{
  const StkElfFile *source = has_dwarf (self->file) ? self->file : self->debug_file;
  g_autoptr (StkElfFile) downloaded = NULL;
  g_autoptr (StkElfFile) shared = NULL;

  if (!has_dwarf (source))
    {
      source = downloaded = stk_debug_search_download (
          self->search, STK_DOWNLOAD_DEBUG_FILE, self->file->build_id, self->path, cancellable);
      if (downloaded == NULL)
        return;
      self->downloaded_functions = stk_symbol_table_new (STK_SYMBOL_TABLE_FUNCTIONS, self->file,
                                                         downloaded, &self->unwind_tables);
    }

  shared = stk_debug_search_find_shared_file (self->search, source, self->root, cancellable);
  self->dwarf = stk_dwarf_index_new (source, shared);
}

gboolean
stk_binary_find_locations (StkBinary *self,
                           guint64 offset,
                           GArray *locations,
                           GCancellable *cancellable)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->dwarf_lock);
  StkSourceLocation outermost = { 0 };
  StkSymbol symbol = { 0 };
  guint64 address;

  g_return_val_if_fail (g_array_get_element_size (locations) == sizeof outermost, FALSE);

  g_array_set_size (locations, 0);
  if (!stk_binary_offset_to_address (self, offset, &address))
    return FALSE;

  if (find_function (self, address, &symbol))
    outermost.function = symbol.name;
  if (!self->has_looked_for_dwarf)
    load_dwarf (self, cancellable);
  self->has_looked_for_dwarf = TRUE;

  if (outermost.function == NULL && self->downloaded_functions != NULL
      && stk_symbol_table_find (self->downloaded_functions, address, &symbol))
    outermost.function = symbol.name;
  outermost.definition =
      (StkDefinition){ .language = symbol.language, .is_shared = symbol.is_shared };
  if (self->dwarf == NULL)
    outermost.definition.file = stk_symbol_table_find_file (self->functions, address);
  if (self->dwarf == NULL && self->go_lines == NULL)
    self->go_lines = stk_go_lines_new (self->file, &self->unwind_data->sections.go_table);

  g_array_append_val (locations, outermost);
  if (self->dwarf != NULL)
    stk_dwarf_index_find (self->dwarf, address, locations);
  else
    stk_go_lines_find (self->go_lines, address, locations);

  outermost = g_array_index (locations, StkSourceLocation, 0);
  if (outermost.function == NULL && outermost.file == NULL)
    g_array_set_size (locations, 0);
  return locations->len > 0;
}
