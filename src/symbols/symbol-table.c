#include "symbols/symbol-table.h"

#include "base/search.h"
#include "symbols/decompress.h"
#include "symbols/demangle.h"

#define MAX_MINI_DEBUG_INFO_SIZE (256 << 20)
#define VERSION_HIDDEN 0x8000
/* Symbols nest only in hand-written assembly, and then not deeply. */
#define MAX_ENCLOSED_SYMBOLS 256

typedef struct
{
  guint64 address;
  const char *name;
  guint32 size; /* for a sizeless symbol, the distance to the end of its section */
  guint8 binding;
  guint8 is_sizeless : 1;
  guint8 is_label : 1;
  guint8 is_old_version : 1;
  guint8 has_all_neighbours : 1; /* its table also lists local functions */
  guint16 file;                  /* of a local symbol, as an index into the files; or 0 */
} Entry;

struct _StkSymbolTable
{
  StkSymbolTableKind kind;
  gboolean is_go;
  const StkUnwindModule *unwind_tables;
  GArray *entries;
  GPtrArray *string_tables;
  GPtrArray *files;
  GHashTable *found;     /* StkSymbol, by Entry */
  GHashTable *namesakes; /* the names that several files define; NULL until needed */
};

static Elf64_Sym
get_symbol (const StkElfFile *file, const void *symbols, gsize index)
{
  const Elf32_Sym *s;

  if (file->is_64_bit)
    return ((const Elf64_Sym *) symbols)[index];
  s = (const Elf32_Sym *) symbols + index;
  return (Elf64_Sym){ s->st_name, s->st_info, s->st_other, s->st_shndx, s->st_value, s->st_size };
}

static gboolean
is_wanted (StkSymbolTable *self, const StkElfFile *file, const Elf64_Sym *symbol)
{
  guint type = ELF64_ST_TYPE (symbol->st_info);
  guint64 flags;

  if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= file->n_sections)
    return FALSE;

  flags = file->sections[symbol->st_shndx].sh_flags;
  if (self->kind == STK_SYMBOL_TABLE_VARIABLES)
    return type == STT_OBJECT && symbol->st_size > 0 && (flags & SHF_ALLOC);
  return type == STT_FUNC || type == STT_GNU_IFUNC
         || (type == STT_NOTYPE && (flags & SHF_EXECINSTR)
             && ELF64_ST_VISIBILITY (symbol->st_other) != STV_HIDDEN);
}

static void
add_symbols (StkSymbolTable *self, const StkElfFile *file, guint section_type)
{
  const Elf64_Shdr *section = stk_elf_file_find_section_of_type (file, section_type);
  g_autoptr (GBytes) symbols = stk_elf_file_read_section (file, section);
  g_autoptr (GBytes) versions = NULL;
  GBytes *names = stk_elf_file_read_section (file, stk_elf_file_get_linked (file, section));
  const guint16 *version_of = NULL;
  gsize count, versions_size = 0;
  gboolean has_local_functions = FALSE;
  guint16 source_file = 0;
  const void *data;

  if (names != NULL)
    g_ptr_array_add (self->string_tables, names);
  if (symbols == NULL || names == NULL)
    return;

  if (section_type == SHT_DYNSYM)
    versions =
        stk_elf_file_read_section (file, stk_elf_file_find_section_of_type (file, SHT_GNU_versym));
  if (versions != NULL)
    version_of = g_bytes_get_data (versions, &versions_size);

  data = g_bytes_get_data (symbols, &count);
  count /= file->is_64_bit ? sizeof (Elf64_Sym) : sizeof (Elf32_Sym);
  for (gsize i = 0; i < count; i++)
    {
      Elf64_Sym symbol = get_symbol (file, data, i);
      const Elf64_Shdr *home;
      guint64 room;
      Entry entry;

      if (ELF64_ST_TYPE (symbol.st_info) == STT_FILE)
        {
          source_file =
              symbol.st_name != 0 && self->files->len <= G_MAXUINT16 ? self->files->len : 0;
          g_ptr_array_add (self->files, (gpointer) stk_elf_get_string (names, symbol.st_name));
        }
      if (!is_wanted (self, file, &symbol))
        continue;

      home = &file->sections[symbol.st_shndx];
      room = home->sh_size - MIN (symbol.st_value - home->sh_addr, home->sh_size);
      /* Local symbols come first in a table. */
      has_local_functions |= symbol.st_info == ELF64_ST_INFO (STB_LOCAL, STT_FUNC);
      entry = (Entry){
        .address = symbol.st_value,
        .name = stk_elf_get_string (names, symbol.st_name),
        .size = MIN (symbol.st_size > 0 ? symbol.st_size : room, G_MAXUINT32),
        .binding = ELF64_ST_BIND (symbol.st_info),
        .is_sizeless = symbol.st_size == 0,
        .is_label = ELF64_ST_TYPE (symbol.st_info) == STT_NOTYPE,
        .is_old_version = i < versions_size / 2 && (version_of[i] & VERSION_HIDDEN),
        .has_all_neighbours = has_local_functions,
        .file = ELF64_ST_BIND (symbol.st_info) == STB_LOCAL ? source_file : 0,
      };

      /* Assemblers mark code and data with labels such as `$x` and `.L5`. */
      if (entry.size > 0 && symbol.st_name != 0
          && !(entry.is_label && strchr ("$.", entry.name[0]) != NULL))
        g_array_append_val (self->entries, entry);
    }
}

static void
add_mini_debug_info (StkSymbolTable *self, const StkElfFile *file)
{
  g_autoptr (GBytes) packed =
      stk_elf_file_read_section (file, stk_elf_file_find_section (file, ".gnu_debugdata"));
  g_autoptr (GBytes) image = packed ? stk_decompress_xz (packed, MAX_MINI_DEBUG_INFO_SIZE) : NULL;
  g_autoptr (StkElfFile) inner = image ? stk_elf_file_open_memory (image, file->path, NULL) : NULL;

  if (inner != NULL)
    add_symbols (self, inner, SHT_SYMTAB);
}

/* A radix sort over the bits in which addresses differ: several times quicker than qsort(). */
static void
sort_entries (GArray *entries)
{
  enum
  {
    BITS = 11,
    MASK = (1 << BITS) - 1
  };
  g_autofree Entry *spare = g_new (Entry, entries->len);
  Entry *from = (Entry *) entries->data;
  Entry *to = spare;
  guint64 varying = 0;

  for (guint i = 0; i < entries->len; i++)
    varying |= from[i].address ^ from[0].address;

  for (guint shift = 0; shift < 64 && varying >> shift != 0; shift += BITS)
    {
      guint starts[MASK + 2] = { 0 };
      Entry *sorted = to;

      for (guint i = 0; i < entries->len; i++)
        starts[(from[i].address >> shift & MASK) + 1]++;
      for (guint digit = 0; digit < MASK; digit++)
        starts[digit + 1] += starts[digit];
      for (guint i = 0; i < entries->len; i++)
        to[starts[from[i].address >> shift & MASK]++] = from[i];
      to = from;
      from = sorted;
    }

  if (from == spare && entries->len > 0)
    memcpy (entries->data, spare, entries->len * sizeof (Entry));
}

static void
free_symbol (gpointer data)
{
  g_free ((char *) ((StkSymbol *) data)->name);
  g_free (data);
}

StkSymbolTable *
stk_symbol_table_new (StkSymbolTableKind kind,
                      const StkElfFile *file,
                      const StkElfFile *debug_file,
                      const StkUnwindModule *unwind_tables)
{
  StkSymbolTable *self = g_new0 (StkSymbolTable, 1);

  self->kind = kind;
  self->is_go = stk_elf_file_find_section (file, ".note.go.buildid") != NULL
                || stk_elf_file_find_section (file, ".go.buildinfo") != NULL;
  self->unwind_tables = unwind_tables;
  self->entries = g_array_new (FALSE, FALSE, sizeof (Entry));
  self->string_tables = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  self->files = g_ptr_array_new ();
  g_ptr_array_add (self->files, NULL);
  self->found = g_hash_table_new_full (NULL, NULL, NULL, free_symbol);

  if (debug_file != NULL)
    add_symbols (self, debug_file, SHT_SYMTAB);
  if (self->entries->len == 0)
    {
      add_symbols (self, file, SHT_SYMTAB);
      add_mini_debug_info (self, file);
    }
  add_symbols (self, file, SHT_DYNSYM);
  sort_entries (self->entries);
  return self;
}

void
stk_symbol_table_free (StkSymbolTable *self)
{
  if (self == NULL)
    return;

  g_array_unref (self->entries);
  g_ptr_array_unref (self->string_tables);
  g_ptr_array_unref (self->files);
  g_hash_table_unref (self->found);
  g_clear_pointer (&self->namesakes, g_hash_table_unref);
  g_free (self);
}

/* Lower is likelier to be the name that the programmer wrote. */
static guint64
rank_alias (const Entry *entry)
{
  gsize length = strcspn (entry->name, "@");
  gboolean is_old_version =
      entry->is_old_version || (entry->name[length] == '@' && entry->name[length + 1] != '@');
  guint64 rank = entry->is_label;

  rank = rank << 1 | (entry->binding == STB_LOCAL);
  rank = rank << 4 | (stk_is_mangled (entry->name) ? 0 : MIN (strspn (entry->name, "_"), 15));
  rank = rank << 1 | is_old_version;
  rank = rank << 1 | (entry->binding == STB_WEAK);
  return rank << 32 | (guint32) length;
}

static gboolean
is_better_alias (const Entry *entry, const Entry *best)
{
  guint64 rank, best_rank;

  if (best == NULL)
    return TRUE;
  rank = rank_alias (entry);
  best_rank = rank_alias (best);
  return rank != best_rank ? rank < best_rank : strcmp (entry->name, best->name) < 0;
}

/* No symbol lies between the sizeless @entry and @address, but a function whose name was stripped
 * may. So either the unwind table or a complete symbol table has to vouch for it. */
static gboolean
sizeless_symbol_reaches (StkSymbolTable *self, const Entry *entry, guint64 address)
{
  guint64 start, end;

  if (address == entry->address)
    return TRUE;
  if (stk_unwind_module_find_function (self->unwind_tables, address, &start, &end)
      && start >= entry->address)
    return start == entry->address;
  return entry->has_all_neighbours;
}

static const Entry *
find_entry (StkSymbolTable *self, guint64 address)
{
  const Entry *entries = (const Entry *) self->entries->data;
  const Entry *sized = NULL, *sizeless = NULL;
  gboolean nearest_has_size = FALSE;
  guint low = stk_count_up_to (self->entries, 0, address);

  for (guint i = low; i-- > 0 && low - i <= MAX_ENCLOSED_SYMBOLS;)
    {
      const Entry *entry = &entries[i];
      gboolean is_nearest = entry->address == entries[low - 1].address;

      if (sized != NULL && entry->address != sized->address)
        break;
      nearest_has_size |= is_nearest && !entry->is_sizeless;
      if (address - entry->address >= entry->size)
        continue;

      if (!entry->is_sizeless)
        sized = is_better_alias (entry, sized) ? entry : sized;
      else if (is_nearest && sizeless_symbol_reaches (self, entry, address))
        sizeless = is_better_alias (entry, sizeless) ? entry : sizeless;
    }

  return sized != NULL || nearest_has_size ? sized : sizeless;
}

static char *
make_shown_name (StkSymbolTable *self, const char *name)
{
  /* In Go a dot parts package and function, so `main.init.0` and `main.part` are no clones. */
  if (!self->is_go || stk_is_mangled (name))
    return stk_demangle (name);
  return g_strndup (name, strlen (name) - (g_str_has_suffix (name, ".abi0") ? 5 : 0));
}

/* A C library's aliases are weak, of an old version, for large files, or have a reserved name. */
static gboolean
could_be_folded (const Entry *entry)
{
  return stk_is_mangled (entry->name)
         || !(entry->name[0] == '_' || entry->binding == STB_WEAK || entry->is_label
              || entry->is_old_version || strchr (entry->name, '@') != NULL
              || (g_str_has_suffix (entry->name, "64") && strchr (entry->name, '_') == NULL));
}

/* Folding leaves the symbols of all equal functions at the one copy. */
static gboolean
is_shared (StkSymbolTable *self, const Entry *entry, const char *shown_name)
{
  const Entry *first = (const Entry *) self->entries->data;
  const Entry *other = entry;

  while (other > first && other[-1].address == entry->address)
    other--;
  for (; other < first + self->entries->len && other->address == entry->address; other++)
    if (other != entry && other->size == entry->size && could_be_folded (other))
      {
        g_autofree char *name = make_shown_name (self, other->name);

        if (!g_str_equal (name, shown_name))
          return TRUE;
      }
  return FALSE;
}

gboolean
stk_symbol_table_find (StkSymbolTable *self, guint64 address, StkSymbol *symbol)
{
  const Entry *entry = find_entry (self, address);
  StkSymbol *found;

  if (entry == NULL || entry->name[0] == '\0')
    return FALSE;

  found = g_hash_table_lookup (self->found, entry);
  if (found == NULL)
    {
      found = g_new0 (StkSymbol, 1);
      found->name = make_shown_name (self, entry->name);
      found->size = entry->is_sizeless ? 0 : entry->size;
      found->language = self->is_go && strchr (found->name, '.') != NULL
                            ? STK_LANGUAGE_GO
                            : stk_get_mangled_language (entry->name);
      found->is_shared = could_be_folded (entry) && is_shared (self, entry, found->name);
      g_hash_table_insert (self->found, (gpointer) entry, found);
    }

  *symbol = *found;
  symbol->offset = address - entry->address;
  return TRUE;
}

/* A clone such as `step.cold` is local even if its function is not, so it proves nothing. */
static gboolean
is_local_function (const Entry *entry)
{
  return entry->file != 0 && !entry->is_label && strchr (entry->name, '.') == NULL;
}

static GHashTable *
find_namesakes (StkSymbolTable *self)
{
  g_autoptr (GHashTable) locals = g_hash_table_new (g_str_hash, g_str_equal);
  GHashTable *namesakes = g_hash_table_new (g_str_hash, g_str_equal);
  const Entry *entries = (const Entry *) self->entries->data;

  for (guint i = 0; i < self->entries->len; i++)
    if (is_local_function (&entries[i]))
      g_hash_table_insert (locals, (gpointer) entries[i].name, (gpointer) &entries[i]);
  for (guint i = 0; i < self->entries->len && g_hash_table_size (locals) > 0; i++)
    {
      const Entry *local = g_hash_table_lookup (locals, entries[i].name);

      if (local != NULL && local->address != entries[i].address)
        g_hash_table_add (namesakes, (gpointer) local->name);
    }
  return namesakes;
}

const char *
stk_symbol_table_find_file (StkSymbolTable *self, guint64 address)
{
  const Entry *entry = find_entry (self, address);
  g_autofree char *name = NULL;

  if (entry == NULL || entry->file == 0 || self->is_go)
    return NULL;
  if (self->namesakes == NULL)
    self->namesakes = find_namesakes (self);
  name = g_strndup (entry->name, strcspn (entry->name, "."));
  return g_hash_table_contains (self->namesakes, name) ? self->files->pdata[entry->file] : NULL;
}
