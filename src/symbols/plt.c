#include "symbols/plt.h"

#include "arch/arch.h"
#include "symbols/demangle.h"
#include "symbols/unaligned.h"

#define MAX_STUB_SIZE 32

static const char *const section_names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

struct _StkPlt
{
  const StkElfFile *file;
  const StkArch *arch;
  StkSymbolTable *functions;
  const Elf64_Shdr *sections[G_N_ELEMENTS (section_names)];
  GBytes *lazy_relocations;
  GBytes *other_relocations;
  GHashTable *names; /* by the stub's address; NULL for a stub that has none */
};

StkPlt *
stk_plt_new (const StkElfFile *file, StkSymbolTable *functions)
{
  StkPlt *self = g_new0 (StkPlt, 1);

  self->file = file;
  self->functions = functions;
  self->names = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, g_free);
  self->arch = stk_arch_find_by_machine (file->header.e_machine);
  if (self->arch != NULL && file->is_64_bit)
    for (guint i = 0; i < G_N_ELEMENTS (section_names); i++)
      self->sections[i] = stk_elf_file_find_section (file, section_names[i]);
  return self;
}

void
stk_plt_free (StkPlt *self)
{
  if (self == NULL)
    return;

  g_clear_pointer (&self->lazy_relocations, g_bytes_unref);
  g_clear_pointer (&self->other_relocations, g_bytes_unref);
  g_hash_table_unref (self->names);
  g_free (self);
}

static const Elf64_Rela *
get_relocations (StkPlt *self, gboolean lazy, gsize *count)
{
  GBytes **table = lazy ? &self->lazy_relocations : &self->other_relocations;

  if (*table == NULL)
    *table = stk_elf_file_read_section (
        self->file, stk_elf_file_find_section (self->file, lazy ? ".rela.plt" : ".rela.dyn"));
  *count = *table != NULL ? g_bytes_get_size (*table) / sizeof (Elf64_Rela) : 0;
  return *count > 0 ? g_bytes_get_data (*table, NULL) : NULL;
}

static const Elf64_Rela *
find_relocation (StkPlt *self, gboolean lazy, guint64 slot)
{
  gsize count;
  const Elf64_Rela *relocations = get_relocations (self, lazy, &count);

  for (gsize i = 0; i < count; i++)
    if (relocations[i].r_offset == slot)
      return &relocations[i];
  return NULL;
}

static const Elf64_Rela *
decode_stub (StkPlt *self, const guint8 *bytes, gsize size, guint64 address)
{
  const StkUnwindSegment code[STK_UNWIND_MAX_CODE_SEGMENTS] = { { { bytes, size, address } } };
  StkArchStub stub = self->arch->decode_stub (code, address);
  const Elf64_Rela *relocation;
  gsize count;

  if (stub.slot != 0)
    {
      relocation = find_relocation (self, TRUE, stub.slot);
      return relocation != NULL ? relocation : find_relocation (self, FALSE, stub.slot);
    }

  relocation = get_relocations (self, TRUE, &count);
  return (guint64) stub.index < count ? &relocation[stub.index] : NULL;
}

static char *
dup_dynamic_symbol_name (const StkElfFile *file, guint64 index)
{
  const Elf64_Shdr *symbols = stk_elf_file_find_section_of_type (file, SHT_DYNSYM);
  const Elf64_Shdr *names = stk_elf_file_get_linked (file, symbols);
  g_autoptr (GBytes) name = NULL;
  Elf64_Sym symbol;

  if (names == NULL || index >= symbols->sh_size / sizeof symbol
      || !stk_elf_file_read (file, symbols->sh_offset + index * sizeof symbol, &symbol,
                             sizeof symbol)
      || symbol.st_name == 0 || symbol.st_name >= names->sh_size)
    return NULL;

  name = stk_elf_file_read_bytes (file, names->sh_offset + symbol.st_name,
                                  MIN (names->sh_size - symbol.st_name, 8192));
  return name != NULL ? stk_demangle (stk_elf_get_string (name, 0)) : NULL;
}

static char *
dup_target_name (StkPlt *self, const Elf64_Rela *relocation)
{
  StkSymbol function;

  if (relocation == NULL)
    return NULL;
  if (ELF64_R_SYM (relocation->r_info) != 0)
    return dup_dynamic_symbol_name (self->file, ELF64_R_SYM (relocation->r_info));
  /* A function of the binary itself, or the resolver of an indirect one. */
  return stk_symbol_table_find (self->functions, relocation->r_addend, &function)
             ? g_strdup (function.name)
             : NULL;
}

char *
stk_plt_dup_slot_name (StkPlt *self, guint64 slot)
{
  const Elf64_Rela *relocation = self->file->is_64_bit ? find_relocation (self, TRUE, slot) : NULL;

  if (relocation == NULL && self->file->is_64_bit)
    relocation = find_relocation (self, FALSE, slot);
  return dup_target_name (self, relocation);
}

static char *
name_stub (StkPlt *self, const Elf64_Shdr *section, guint64 start, guint size)
{
  guint8 code[MAX_STUB_SIZE] = { 0 };
  g_autofree char *target = NULL;

  if (stk_elf_file_read (self->file, section->sh_offset + (start - section->sh_addr), code, size))
    target = dup_target_name (self, decode_stub (self, code, size, start));
  return target != NULL ? g_strconcat (target, "@plt", NULL) : NULL;
}

static StkArchPltLayout
measure (StkPlt *self, const Elf64_Shdr *section)
{
  guint8 head[STK_ARCH_PLT_HEAD_SIZE] = { 0 };

  stk_elf_file_read (self->file, section->sh_offset, head, MIN (sizeof head, section->sh_size));
  return self->arch->measure_plt (head, section->sh_entsize);
}

gboolean
stk_plt_find (StkPlt *self, guint64 address, StkSymbol *symbol)
{
  for (guint i = 0; i < G_N_ELEMENTS (section_names); i++)
    {
      const Elf64_Shdr *section = self->sections[i];
      gpointer name;
      guint64 start;
      StkArchPltLayout layout;
      guint size;

      if (section == NULL || address - section->sh_addr >= section->sh_size)
        continue;

      layout = measure (self, section);
      size = layout.stub_size;
      if (address - section->sh_addr < layout.first_offset)
        return FALSE;
      start = address - (address - section->sh_addr - layout.first_offset) % size;
      if (!g_hash_table_lookup_extended (self->names, &start, NULL, &name))
        {
          name = name_stub (self, section, start, size);
          g_hash_table_insert (self->names, g_memdup2 (&start, sizeof start), name);
        }

      *symbol = (StkSymbol){ name, address - start, size };
      return name != NULL;
    }
  return FALSE;
}
