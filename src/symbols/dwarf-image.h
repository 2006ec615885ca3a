/* A libdw handle on a private copy of a file's DWARF.
 *
 * Given the file itself, libdw would keep its descriptor, fault if it shrank, and inflate every
 * section, half of which only debuggers need. So it gets a small ELF image made in memory.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf-file.h"

typedef struct
{
  Dwarf *dwarf;

  /*< private >*/
  Elf *elf;
  char *memory;
  gsize size;
} StkDwarfImage;

/* Returns NULL if @file has no usable DWARF. */
StkDwarfImage *stk_dwarf_image_new (const StkElfFile *file);
void stk_dwarf_image_free (StkDwarfImage *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StkDwarfImage, stk_dwarf_image_free)
