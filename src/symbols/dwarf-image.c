#include "symbols/dwarf-image.h"

#include <sys/mman.h>

static const char *const wanted_sections[] = {
  ".debug_abbrev",   ".debug_addr",   ".debug_aranges",  ".debug_info", ".debug_line",
  ".debug_line_str", ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets",
};

enum
{
  NAMES_SECTION = 1,
  FIRST_DEBUG_SECTION,
  MAX_SECTIONS = FIRST_DEBUG_SECTION + G_N_ELEMENTS (wanted_sections),
};

/* The start of the image. The sections' contents follow it. */
typedef struct
{
  Elf64_Ehdr header;
  Elf64_Shdr sections[MAX_SECTIONS];
  char names[256];
} Layout;

/* Fills @layout and, with the section of @file behind each of its own, @sources. Returns the size
 * of the image. */
static guint64
plan_image (const StkElfFile *file, Layout *layout, const Elf64_Shdr **sources)
{
  guint64 image_size = sizeof *layout;
  guint count = FIRST_DEBUG_SECTION;
  gsize name = 1;

  for (gsize i = 0; i < G_N_ELEMENTS (wanted_sections); i++)
    {
      const Elf64_Shdr *source = stk_elf_file_find_section (file, wanted_sections[i]);
      guint64 size = stk_elf_file_get_section_size (file, source);

      if (size == 0)
        continue;

      sources[count] = source;
      layout->sections[count++] = (Elf64_Shdr){
        .sh_name = name, .sh_type = SHT_PROGBITS, .sh_offset = image_size, .sh_size = size
      };
      name += g_strlcpy (layout->names + name, wanted_sections[i], sizeof layout->names - name) + 1;
      /* Zeros between sections end any string that lacks its own. */
      image_size += (size + 8) & ~7;
    }

  layout->sections[NAMES_SECTION] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                                  .sh_offset = offsetof (Layout, names),
                                                  .sh_size = sizeof layout->names };
  layout->header = (Elf64_Ehdr){
    .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                 G_BYTE_ORDER == G_LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT },
    .e_type = ET_DYN,
    .e_machine = file->header.e_machine,
    .e_version = EV_CURRENT,
    .e_shoff = offsetof (Layout, sections),
    .e_ehsize = sizeof (Elf64_Ehdr),
    .e_shentsize = sizeof (Elf64_Shdr),
    .e_shnum = count,
    .e_shstrndx = NAMES_SECTION,
  };
  return image_size;
}

static gpointer
start_libelf (gpointer unused)
{
  elf_version (EV_CURRENT);
  return NULL;
}

StkDwarfImage *
stk_dwarf_image_new (const StkElfFile *file)
{
  static GOnce started = G_ONCE_INIT;
  g_autoptr (StkDwarfImage) self = g_new0 (StkDwarfImage, 1);
  const Elf64_Shdr *sources[MAX_SECTIONS];
  Layout layout = { 0 };
  void *memory;

  self->size = plan_image (file, &layout, sources);
  if (layout.header.e_shnum == FIRST_DEBUG_SECTION)
    return NULL;

  memory = mmap (NULL, self->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return NULL;
  self->memory = memory;
  madvise (memory, self->size, MADV_HUGEPAGE);

  memcpy (memory, &layout, sizeof layout);
  for (guint i = FIRST_DEBUG_SECTION; i < layout.header.e_shnum; i++)
    if (!stk_elf_file_copy_section (file, sources[i], self->memory + layout.sections[i].sh_offset,
                                    layout.sections[i].sh_size))
      return NULL;

  g_once (&started, start_libelf, NULL);
  self->elf = elf_memory (self->memory, self->size);
  self->dwarf = self->elf != NULL ? dwarf_begin_elf (self->elf, DWARF_C_READ, NULL) : NULL;
  return self->dwarf != NULL ? g_steal_pointer (&self) : NULL;
}

void
stk_dwarf_image_free (StkDwarfImage *self)
{
  if (self == NULL)
    return;

  dwarf_end (self->dwarf);
  elf_end (self->elf);
  if (self->memory != NULL)
    munmap (self->memory, self->size);
  g_free (self);
}
