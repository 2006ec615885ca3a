#include "agent/imports.h"

#include "agent/modules.h"

#include <string.h>
#include <sys/mman.h>

/* Whether the loader has added the bias to an address depends on its version. */
static uintptr_t
find_entry (const struct link_map *map, Elf64_Sxword tag, bool is_address)
{
  for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag)
      return entry->d_un.d_ptr + (is_address && entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
  return 0;
}

/* The loader protects the whole pages of this segment once it has filled them in. */
static bool
is_protected (const Elf64_Ehdr *header, uintptr_t bias, uintptr_t page)
{
  const Elf64_Phdr *segments = (const Elf64_Phdr *) ((const char *) header + header->e_phoff);
  const uintptr_t mask = -stk_arch_get_page_size ();

  for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum; segment++)
    if (segment->p_type == PT_GNU_RELRO && page >= ((bias + segment->p_vaddr) & mask)
        && page < ((bias + segment->p_vaddr + segment->p_memsz) & mask))
      return true;
  return false;
}

static bool
write_slot (const void *header, uintptr_t bias, uintptr_t slot, const void *address)
{
  const size_t page_size = stk_arch_get_page_size ();
  uintptr_t page = slot & -page_size;
  bool must_open = is_protected (header, bias, page);

  if (must_open && stk_syscall (SYS_mprotect, page, page_size, PROT_READ | PROT_WRITE) != 0)
    return false;
  *(const void **) slot = address;
  if (must_open)
    stk_syscall (SYS_mprotect, page, page_size, PROT_READ);
  return true;
}

static const Elf64_Rela *
find_relocation (const struct link_map *map,
                 Elf64_Sxword table,
                 Elf64_Sxword size,
                 const char *name)
{
  const Elf64_Rela *first = (const Elf64_Rela *) find_entry (map, table, true);
  const Elf64_Sym *symbols = (const Elf64_Sym *) find_entry (map, DT_SYMTAB, true);
  const char *names = (const char *) find_entry (map, DT_STRTAB, true);

  /* The many that have no symbol come first. */
  for (size_t i = first != NULL ? find_entry (map, size, false) / sizeof *first : 0; i-- > 0;)
    {
      const Elf64_Sym *symbol = &symbols[ELF64_R_SYM (first[i].r_info)];

      if (symbol != symbols && symbol->st_shndx == SHN_UNDEF
          && strcmp (names + symbol->st_name, name) == 0)
        return &first[i];
    }
  return NULL;
}

bool
stk_imports_rebind (const void *header, const char *name, const void *address)
{
  const struct link_map *map = stk_modules_find_map ((uintptr_t) header);
  const Elf64_Rela *relocation;

  if (map == NULL)
    return false;
  if ((relocation = find_relocation (map, DT_JMPREL, DT_PLTRELSZ, name)) == NULL)
    relocation = find_relocation (map, DT_RELA, DT_RELASZ, name);
  return relocation != NULL
         && write_slot (header, map->l_addr, map->l_addr + relocation->r_offset, address);
}
