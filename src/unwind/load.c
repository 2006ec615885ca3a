#include "unwind/load.h"

#include <elf.h>

#include "unwind/go.h"

typedef struct
{
  StkUnwindSection bytes; /* Of a loaded object, only the page with its headers. */
  Elf64_Ehdr header;
  bool is_loaded;
  uint64_t bias;
} Image;

static bool
copy_item (const Image *self, uint64_t table_offset, uint64_t index, void *item, size_t size)
{
  StkCursor cursor = stk_unwind_cursor_at (&self->bytes, table_offset);

  stk_cursor_take (&cursor, (index + 1) * size);
  if (!cursor.overrun)
    __builtin_memcpy (item, cursor.at - size, size);
  return !cursor.overrun;
}

static bool
read_header (Image *self)
{
  return STK_CURSOR_HAS_PREFIX (stk_unwind_cursor_at (&self->bytes, 0), ELFMAG)
         && copy_item (self, 0, 0, &self->header, sizeof self->header)
         && self->header.e_ident[EI_CLASS] == ELFCLASS64
         && stk_arch_find_by_machine (self->header.e_machine) != NULL;
}

static bool
get_segment (const Image *self, size_t index, Elf64_Phdr *segment)
{
  return index < self->header.e_phnum
         && copy_item (self, self->header.e_phoff, index, segment, sizeof *segment);
}

static bool
get_section (const Image *self, size_t index, Elf64_Shdr *section)
{
  return index < self->header.e_shnum
         && copy_item (self, self->header.e_shoff, index, section, sizeof *section);
}

/* As much of the range as the file has. */
static StkUnwindSection
view_file (const Image *self, uint64_t offset, uint64_t size, uint64_t address)
{
  if (offset >= self->bytes.size)
    return (StkUnwindSection){ 0 };
  if (size > self->bytes.size - offset)
    size = self->bytes.size - offset;
  return (StkUnwindSection){ self->bytes.data + offset, size, address };
}

/* From @address to the end of the readable segment that holds it. */
static StkUnwindSection
view_address (const Image *self, uint64_t address)
{
  Elf64_Phdr segment;

  for (size_t i = 0; get_segment (self, i, &segment); i++)
    {
      uint64_t skipped = address - segment.p_vaddr;

      if (segment.p_type != PT_LOAD || skipped >= segment.p_filesz)
        continue;
      if (!self->is_loaded)
        return view_file (self, segment.p_offset + skipped, segment.p_filesz - skipped, address);
      if (segment.p_flags & PF_R)
        return (StkUnwindSection){ (const uint8_t *) (self->bias + address),
                                   segment.p_filesz - skipped, address };
    }

  return (StkUnwindSection){ 0 };
}

static void
read_segments (StkUnwindModule *self, const Image *image)
{
  size_t n_code = 0;
  Elf64_Phdr segment;

  self->entry = image->header.e_entry;

  for (size_t i = 0; get_segment (image, i, &segment); i++)
    {
      if (segment.p_type == PT_LOAD && segment.p_flags & PF_X
          && n_code < STK_UNWIND_MAX_CODE_SEGMENTS)
        self->code[n_code++] =
            (StkUnwindSegment){ view_address (image, segment.p_vaddr), segment.p_offset };
      else if (segment.p_type == PT_GNU_EH_FRAME && self->eh_frame_hdr.size == 0)
        self->eh_frame_hdr = view_address (image, segment.p_vaddr);
    }

  if (stk_unwind_get_eh_frame_address (&self->eh_frame_hdr) != 0)
    self->eh_frame = view_address (image, stk_unwind_get_eh_frame_address (&self->eh_frame_hdr));
}

static void
read_sections (StkUnwindModule *self, const Image *image)
{
  StkUnwindSection names;
  Elf64_Shdr section;

  if (!get_section (image, image->header.e_shstrndx, &section))
    return;
  names = view_file (image, section.sh_offset, section.sh_size, 0);

  for (size_t i = 0; get_section (image, i, &section); i++)
    {
      StkCursor name = stk_unwind_cursor_at (&names, section.sh_name);
      StkUnwindSection bytes =
          view_file (image, section.sh_offset, section.sh_size, section.sh_addr);

      if (section.sh_type == SHT_NOBITS || section.sh_flags & SHF_COMPRESSED)
        continue;
      if (STK_CURSOR_HAS_STRING (name, ".eh_frame") && self->eh_frame.size == 0)
        self->eh_frame = bytes;
      else if (STK_CURSOR_HAS_STRING (name, ".debug_frame"))
        self->debug_frame = bytes;
      else if (STK_CURSOR_HAS_STRING (name, ".gopclntab")
               || STK_CURSOR_HAS_STRING (name, ".data.rel.ro.gopclntab"))
        self->go_table = bytes;
      else if (STK_CURSOR_HAS_STRING (name, ".text"))
        self->text = bytes.address;
    }
}

bool
stk_unwind_module_init_file (StkUnwindModule *self, const void *data, size_t size)
{
  Image image = { .bytes = { data, size } };

  *self = (StkUnwindModule){ 0 };
  if (!read_header (&image))
    return false;

  self->arch = stk_arch_find_by_machine (image.header.e_machine);
  read_segments (self, &image);
  read_sections (self, &image);
  return true;
}

bool
stk_unwind_module_init_loaded (StkUnwindModule *self, const void *header)
{
  Image image = { .bytes = { header, STK_ARCH_MIN_PAGE_SIZE }, .is_loaded = true };
  Elf64_Phdr segment;

  *self = (StkUnwindModule){ 0 };
  if (!read_header (&image))
    return false;

  for (size_t i = 0; get_segment (&image, i, &segment); i++)
    if (segment.p_type == PT_LOAD && segment.p_offset < STK_ARCH_MIN_PAGE_SIZE)
      {
        self->bias = image.bias = (uintptr_t) header + segment.p_offset - segment.p_vaddr;
        read_segments (self, &image);
        return true;
      }

  return false;
}

void
stk_unwind_module_init_mapped (
    StkUnwindModule *self, uint64_t bias, uint64_t entry, const void *segments, uint16_t n_segments)
{
  Image image = { { segments, n_segments * sizeof (Elf64_Phdr) },
                  { .e_entry = entry, .e_phnum = n_segments },
                  true,
                  bias };

  *self = (StkUnwindModule){ .bias = bias };
  read_segments (self, &image);
}

static bool
has_go_note (const Image *image)
{
  Elf64_Phdr segment;

  for (size_t i = 0; get_segment (image, i, &segment); i++)
    {
      StkUnwindSection notes = view_address (image, segment.p_vaddr);
      StkCursor cursor =
          stk_cursor_make (notes.data, segment.p_filesz <= notes.size ? segment.p_filesz : 0, 0);

      while (segment.p_type == PT_NOTE && stk_cursor_get_remaining (&cursor) > 0)
        {
          uint64_t name_size = stk_cursor_read_u32 (&cursor);
          uint64_t size = stk_cursor_read_u32 (&cursor);

          stk_cursor_read_u32 (&cursor);
          if (STK_CURSOR_HAS_STRING (cursor, "Go"))
            return true;
          stk_cursor_take (&cursor, (name_size + 3) / 4 * 4 + (size + 3) / 4 * 4);
        }
    }
  return false;
}

/* The table opens with a magic number, two zeros, the sizes of an instruction and a pointer, two
 * counts, and the address of the code. */
static bool
is_go_table (const Image *image, StkCursor cursor)
{
  uint64_t head = stk_cursor_read_u64 (&cursor);

  if ((head | 1) << 16 != UINT64_C (0xfffffff1) << 16 || head >> 56 != sizeof (void *))
    return false;
  stk_cursor_take (&cursor, 2 * sizeof (uint64_t));
  return view_address (image, stk_cursor_read_u64 (&cursor) - image->bias).size > 0;
}

StkUnwindSection
stk_unwind_search_go_table (uint64_t bias, const void *segments, uint16_t n_segments)
{
  Image image = {
    { segments, n_segments * sizeof (Elf64_Phdr) }, { .e_phnum = n_segments }, true, bias
  };
  Elf64_Phdr segment;

  for (size_t i = has_go_note (&image) ? 0 : n_segments; get_segment (&image, i, &segment); i++)
    {
      StkUnwindSection bytes = view_address (&image, (segment.p_vaddr + 7) / 8 * 8);

      for (size_t offset = 0; segment.p_type == PT_LOAD && offset < bytes.size; offset += 8)
        if (bytes.data[offset] >= 0xf0
            && is_go_table (&image, stk_unwind_cursor_at (&bytes, offset)))
          return view_address (&image, bytes.address + offset);
    }
  return (StkUnwindSection){ 0 };
}

bool
stk_unwind_module_place (StkUnwindModule *self, uint64_t address, uint64_t file_offset)
{
  const uint64_t page_size = stk_unwind_module_get_arch (self)->max_page_size;

  for (size_t i = 0; i < STK_UNWIND_MAX_CODE_SEGMENTS; i++)
    {
      const StkUnwindSegment *code = &self->code[i];

      /* A mapping starts at a page boundary, which may be before its segment. */
      if (code->bytes.size > 0 && file_offset >= (code->file_offset & -page_size)
          && file_offset < code->file_offset + code->bytes.size)
        {
          self->bias = address - (code->bytes.address + file_offset - code->file_offset);
          return true;
        }
    }

  return false;
}

bool
stk_unwind_module_find_function (const StkUnwindModule *self,
                                 uint64_t address,
                                 uint64_t *start,
                                 uint64_t *end)
{
  StkGoFunction function;
  StkUnwindFde fde;

  if (stk_unwind_find_go_function (self, address - self->bias, &function))
    {
      fde.start = function.start;
      fde.end = function.end;
    }
  else if (!stk_unwind_find_fde (self, address - self->bias, &fde))
    return false;

  *start = fde.start + self->bias;
  *end = fde.end + self->bias;
  return true;
}

uint64_t
stk_unwind_module_find_callee (const StkUnwindModule *self, uint64_t return_address)
{
  uint64_t callee = stk_unwind_module_get_call_target (self, return_address);
  uint64_t start;
  uint64_t end;

  if (callee == 0
      || stk_unwind_module_get_arch (self)->decode_stub (self->code, callee - self->bias).slot != 0
      || !stk_unwind_module_find_function (self, callee, &start, &end))
    return 0;
  return start == callee ? start : 0;
}
