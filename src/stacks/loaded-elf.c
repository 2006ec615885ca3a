#include "stacks/loaded-elf.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "stacks/process-memory.h"

#define MAX_SEGMENTS 32
#define MAX_DYNAMIC_ENTRIES 128
#define MAX_SIZE ((gsize) 1 << 30)
/* A linker may leave a few pages between segments in memory that it doesn't leave in the file. */
#define MAX_SKIPPED_PAGES 8

/* Section headers are never loaded, so they are made up: one for each segment, and these two. */
enum
{
  SECTION_SYMBOLS = 1 + MAX_SEGMENTS,
  SECTION_NAMES,
  N_SECTIONS
};

typedef struct
{
  pid_t pid;
  guint64 bias;
  Elf64_Ehdr header;
  Elf64_Phdr segments[MAX_SEGMENTS];
  Elf64_Shdr sections[N_SECTIONS];
  Elf64_Dyn dynamic[MAX_DYNAMIC_ENTRIES];
  gsize size;
} Object;

static gboolean
read_memory (const Object *self, guint64 address, void *buffer, gsize size)
{
  return stk_process_memory_read (self->pid, address, buffer, size) == (gssize) size;
}

/* Returns whether the object that begins at @start is the one that holds @mapping. */
static gboolean
read_headers (Object *self, guint64 start, const StkMapping *mapping)
{
  const Elf64_Ehdr *header = &self->header;
  gboolean holds_mapping = FALSE;

  if (!read_memory (self, start, &self->header, sizeof self->header)
      || memcmp (header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64
      || header->e_phnum > MAX_SEGMENTS
      || !read_memory (self, start + header->e_phoff, self->segments,
                       header->e_phnum * sizeof *self->segments))
    return FALSE;

  self->size = sizeof *header;
  for (const Elf64_Phdr *segment = self->segments; segment < self->segments + header->e_phnum;
       segment++)
    if (segment->p_type == PT_LOAD)
      {
        if (segment->p_offset > MAX_SIZE || segment->p_filesz > MAX_SIZE)
          return FALSE;
        if (segment->p_offset == 0)
          self->bias = start - segment->p_vaddr;
        self->size = MAX (self->size, segment->p_offset + segment->p_filesz);
        holds_mapping |=
            self->bias + segment->p_vaddr - segment->p_offset == mapping->start - mapping->offset;
      }
  return holds_mapping;
}

/* Returns the section of the segment that holds @address, or 0. */
static guint
find_section (const Object *self, guint64 address)
{
  for (guint i = 0; i < self->header.e_phnum; i++)
    if (self->segments[i].p_type == PT_LOAD
        && address - self->segments[i].p_vaddr < self->segments[i].p_memsz)
      return 1 + i;
  return 0;
}

/* The loader may have added the bias in place. */
static guint64
get_address (const Object *self, const Elf64_Dyn *entry)
{
  return entry->d_un.d_ptr - (entry->d_un.d_ptr >= self->bias ? self->bias : 0);
}

/* Nothing gives the size of the symbol table, but it ends where the next table begins. */
static Elf64_Shdr
describe_table (const Object *self, gint64 tag, guint32 type)
{
  guint64 start = 0, end;
  const Elf64_Phdr *segment;

  for (const Elf64_Dyn *entry = self->dynamic; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag)
      start = get_address (self, entry);
  if (start == 0 || find_section (self, start) == 0)
    return (Elf64_Shdr){ 0 };

  segment = &self->segments[find_section (self, start) - 1];
  end = MAX (segment->p_vaddr + segment->p_filesz, start);
  for (const Elf64_Dyn *entry = self->dynamic; entry->d_tag != DT_NULL; entry++)
    if ((entry->d_tag == DT_STRTAB || entry->d_tag == DT_SYMTAB || entry->d_tag == DT_HASH
         || entry->d_tag == DT_GNU_HASH || entry->d_tag == DT_VERSYM || entry->d_tag == DT_RELA)
        && get_address (self, entry) > start)
      end = MIN (end, get_address (self, entry));

  return (Elf64_Shdr){ .sh_type = type,
                       .sh_flags = SHF_ALLOC,
                       .sh_addr = start,
                       .sh_offset = start - segment->p_vaddr + segment->p_offset,
                       .sh_size = end - start };
}

static void
add_symbols (Object *self, guint8 *file)
{
  Elf64_Shdr *symbols = &self->sections[SECTION_SYMBOLS];

  self->sections[SECTION_NAMES] = describe_table (self, DT_STRTAB, SHT_STRTAB);
  *symbols = describe_table (self, DT_SYMTAB, SHT_DYNSYM);
  symbols->sh_link = SECTION_NAMES;
  symbols->sh_entsize = sizeof (Elf64_Sym);
  symbols->sh_size -= symbols->sh_size % sizeof (Elf64_Sym);

  for (gsize offset = symbols->sh_offset; offset < symbols->sh_offset + symbols->sh_size;
       offset += sizeof (Elf64_Sym))
    {
      Elf64_Sym symbol;

      memcpy (&symbol, file + offset, sizeof symbol);
      if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
        symbol.st_shndx = find_section (self, symbol.st_value);
      memcpy (file + offset, &symbol, sizeof symbol);
    }
}

/* Writable segments hold the program's data by now, and are left out. */
static gboolean
copy_segments (Object *self, guint8 *file)
{
  for (guint i = 0; i < self->header.e_phnum; i++)
    {
      const Elf64_Phdr *segment = &self->segments[i];
      guint64 address = self->bias + segment->p_vaddr;

      if (segment->p_type == PT_DYNAMIC)
        read_memory (self, address, self->dynamic,
                     MIN (segment->p_filesz, sizeof self->dynamic - sizeof *self->dynamic));
      if (segment->p_type != PT_LOAD)
        continue;

      self->sections[1 + i] = (Elf64_Shdr){
        .sh_type = SHT_PROGBITS,
        .sh_flags = SHF_ALLOC | (segment->p_flags & PF_X ? SHF_EXECINSTR : 0)
                    | (segment->p_flags & PF_W ? SHF_WRITE : 0),
        .sh_addr = segment->p_vaddr,
        .sh_offset = segment->p_offset,
        .sh_size = segment->p_filesz,
      };
      if (!(segment->p_flags & PF_W)
          && !read_memory (self, address, file + segment->p_offset, segment->p_filesz))
        return FALSE;
    }
  return TRUE;
}

GBytes *
stk_loaded_elf_copy (pid_t pid, const StkMapping *mapping)
{
  Object self = { pid };
  g_autofree guint8 *file = NULL;
  guint n_skipped = 0;

  g_return_val_if_fail (mapping != NULL, NULL);

  while (!read_headers (
      &self, mapping->start - mapping->offset - (guint64) n_skipped * getpagesize (), mapping))
    if (++n_skipped > MAX_SKIPPED_PAGES)
      return NULL;

  self.size = (self.size + 7) / 8 * 8;
  if ((file = g_try_malloc0 (self.size + sizeof self.sections)) == NULL
      || !copy_segments (&self, file))
    return NULL;

  add_symbols (&self, file);
  self.header.e_shoff = self.size;
  self.header.e_shnum = N_SECTIONS;
  self.header.e_shentsize = sizeof *self.sections;
  self.header.e_shstrndx = SECTION_NAMES;
  memcpy (file, &self.header, sizeof self.header);
  memcpy (file + self.size, self.sections, sizeof self.sections);
  return g_bytes_new_take (g_steal_pointer (&file), self.size + sizeof self.sections);
}
