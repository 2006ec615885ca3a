#include "symbols/unwind-data.h"

#include <sys/mman.h>

#include "symbols/go-symbols.h"
#include "symbols/unaligned.h"

#define BLOCK_SIZE 4096
#define SIGNED_32_BIT_DISTANCE 0x1b

static StkSection
keep (StkUnwindData *self, GBytes *contents, guint64 address)
{
  if (contents == NULL)
    return (StkSection){ 0 };

  g_ptr_array_add (self->contents, contents);
  return (StkSection){ g_bytes_get_data (contents, NULL), g_bytes_get_size (contents), address };
}

StkSection
stk_unwind_data_load_section (StkUnwindData *self, const StkElfFile *file, const char *name)
{
  const Elf64_Shdr *section = file != NULL ? stk_elf_file_find_section (file, name) : NULL;

  if (section == NULL)
    return (StkSection){ 0 };
  return keep (self, stk_elf_file_read_section (file, section), section->sh_addr);
}

/* Without section headers, a segment gives `.eh_frame_hdr`, which points to `.eh_frame`. */
static void
load_from_segments (StkUnwindData *self)
{
  const StkElfFile *file = self->file;
  StkSection *header = &self->sections.eh_frame_hdr;
  guint64 address;

  for (const Elf64_Phdr *s = file->segments; s < file->segments + file->n_segments; s++)
    if (s->p_type == PT_GNU_EH_FRAME && header->data == NULL)
      *header = keep (self, stk_elf_file_read_bytes (file, s->p_offset, s->p_filesz), s->p_vaddr);
  if (header->size < 8 || header->data[1] != SIGNED_32_BIT_DISTANCE)
    return;

  address = header->address + 4 + (gint32) stk_load_u32 (header->data + 4);
  for (const Elf64_Phdr *s = file->segments; s < file->segments + file->n_segments; s++)
    {
      guint64 skip = address - s->p_vaddr;

      if (s->p_type == PT_LOAD && skip < s->p_filesz && self->sections.eh_frame.data == NULL)
        self->sections.eh_frame = keep (
            self, stk_elf_file_read_bytes (file, s->p_offset + skip, s->p_filesz - skip), address);
    }
}

static void
reserve_code (StkUnwindData *self)
{
  guint count = 0;

  for (guint i = 0; i < self->file->n_segments && count < STK_MAX_CODE_SEGMENTS; i++)
    {
      const Elf64_Phdr *segment = &self->file->segments[i];
      void *memory;

      if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)
          || !stk_range_fits (segment->p_offset, segment->p_filesz, self->file->size))
        continue;

      memory = mmap (NULL, segment->p_filesz, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (memory == MAP_FAILED)
        continue;
      madvise (memory, segment->p_filesz, MADV_NOHUGEPAGE);

      self->sections.code[count] = (StkSection){ memory, segment->p_filesz, segment->p_vaddr };
      self->code_offsets[count] = segment->p_offset;
      self->is_block_loaded[count++] = g_malloc0 (segment->p_filesz / BLOCK_SIZE + 1);
    }
}

StkUnwindData *
stk_unwind_data_new (const StkElfFile *file)
{
  StkUnwindData *self = g_new0 (StkUnwindData, 1);

  self->file = file;
  self->contents = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref);
  self->sections.entry_address = file->header.e_entry;
  self->sections.eh_frame_hdr = stk_unwind_data_load_section (self, file, ".eh_frame_hdr");
  self->sections.eh_frame = stk_unwind_data_load_section (self, file, ".eh_frame");
  if (file->n_sections == 0)
    load_from_segments (self);

  self->sections.go_table = keep (self, stk_go_read_table (file), 0);
  if (!stk_elf_file_is_debug_only (file))
    reserve_code (self);
  return self;
}

void
stk_unwind_data_free (StkUnwindData *self)
{
  if (self == NULL)
    return;

  for (guint i = 0; i < STK_MAX_CODE_SEGMENTS && self->sections.code[i].data != NULL; i++)
    {
      munmap ((void *) self->sections.code[i].data, self->sections.code[i].size);
      g_free (self->is_block_loaded[i]);
    }
  g_ptr_array_unref (self->contents);
  g_free (self);
}

static void
load_block (StkUnwindData *self, guint segment, guint64 block)
{
  const StkSection *code = &self->sections.code[segment];
  guint64 start = block * BLOCK_SIZE;
  guint8 *memory;
  gsize size;

  if (start >= code->size || self->is_block_loaded[segment][block])
    return;

  self->is_block_loaded[segment][block] = TRUE;
  memory = (guint8 *) code->data + start;
  size = MIN (BLOCK_SIZE, code->size - start);
  if (!stk_elf_file_read (self->file, self->code_offsets[segment] + start, memory, size))
    memset (memory, 0, size);
}

void
stk_unwind_data_load_code (StkUnwindData *self, guint64 address)
{
  for (guint i = 0; i < STK_MAX_CODE_SEGMENTS; i++)
    {
      const StkSection *code = &self->sections.code[i];
      guint64 block = (address - code->address) / BLOCK_SIZE;

      if (code->data != NULL && address - code->address <= code->size)
        for (guint64 near = block - MIN (block, 1); near <= block + 1; near++)
          load_block (self, i, near);
    }
}
