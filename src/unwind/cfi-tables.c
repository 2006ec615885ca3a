/* The layout of .eh_frame, .eh_frame_hdr and .debug_frame, and the search for an FDE in them. */
#include "unwind/cfi.h"

enum
{
  ENCODING_ABSOLUTE = 0x00,
  ENCODING_ULEB = 0x01,
  ENCODING_U16 = 0x02,
  ENCODING_U32 = 0x03,
  ENCODING_U64 = 0x04,
  ENCODING_SLEB = 0x09,
  ENCODING_S16 = 0x0a,
  ENCODING_S32 = 0x0b,
  ENCODING_S64 = 0x0c,
  ENCODING_FORMAT_MASK = 0x0f,
  ENCODING_FROM_HERE = 0x10,
  ENCODING_FROM_SECTION = 0x30,
  ENCODING_BASE_MASK = 0x70,
};

/* A location is an FDE's offset, with this bit set if it is in .debug_frame. */
#define IN_DEBUG_FRAME (UINT64_C (1) << 63)

#define MAX_AUGMENTATION_LENGTH 8
#define HEADER_ENTRY_SIZE 8

static uint64_t
read_number (StkCursor *cursor, uint8_t encoding)
{
  switch (encoding & ENCODING_FORMAT_MASK)
    {
    case ENCODING_ABSOLUTE:
    case ENCODING_U64:
    case ENCODING_S64:
      return stk_cursor_read_unsigned (cursor, 8);
    case ENCODING_ULEB:
      return stk_cursor_read_varint (cursor);
    case ENCODING_SLEB:
      return stk_cursor_read_leb128 (cursor, true);
    case ENCODING_U16:
      return stk_cursor_read_unsigned (cursor, 2);
    case ENCODING_S16:
      return stk_cursor_read_signed (cursor, 2);
    case ENCODING_U32:
      return stk_cursor_read_unsigned (cursor, 4);
    case ENCODING_S32:
      return stk_cursor_read_signed (cursor, 4);
    default:
      stk_cursor_fail (cursor);
      return 0;
    }
}

uint64_t
stk_unwind_read_pointer (StkCursor *cursor, const StkUnwindSection *section, uint8_t encoding)
{
  uint64_t here = section->address + stk_cursor_get_offset (cursor);
  uint64_t value = read_number (cursor, encoding);

  switch (encoding & ENCODING_BASE_MASK)
    {
    case ENCODING_ABSOLUTE:
      return value;
    case ENCODING_FROM_HERE:
      return here + value;
    case ENCODING_FROM_SECTION:
      return section->address + value;
    default:
      stk_cursor_fail (cursor);
      return 0;
    }
}

typedef struct
{
  StkCursor body;
  bool is_cie;
  uint64_t cie_offset;
} Record;

/* Steps over one CIE or FDE. Returns false at the end of the table. */
static bool
read_record (StkCursor *cursor, bool in_debug_frame, Record *record)
{
  uint64_t length = stk_cursor_read_unsigned (cursor, 4);
  bool is_wide = length == UINT32_MAX;
  uint64_t id_offset, id;

  if (is_wide)
    length = stk_cursor_read_unsigned (cursor, 8);
  id_offset = stk_cursor_get_offset (cursor);
  record->body = stk_cursor_split (cursor, length);

  if (in_debug_frame)
    {
      id = is_wide ? stk_cursor_read_signed (&record->body, 8)
                   : stk_cursor_read_signed (&record->body, 4);
      record->is_cie = id == UINT64_MAX;
      record->cie_offset = id;
    }
  else
    {
      id = stk_cursor_read_unsigned (&record->body, 4);
      record->is_cie = id == 0;
      record->cie_offset = id_offset - id;
    }

  return !record->body.overrun;
}

static bool
read_augmentation (StkCursor *body, StkCursor letters, StkUnwindFde *fde)
{
  uint8_t letter = stk_cursor_read_u8 (&letters);
  StkCursor data;

  fde->pointer_encoding = ENCODING_ABSOLUTE;
  fde->is_signal_frame = letter == 'S';
  fde->has_augmentation_data = letter == 'z';
  if (letter != 'z')
    return letter == '\0' || letter == 'S';

  data = stk_cursor_read_sized (body);
  while ((letter = stk_cursor_read_u8 (&letters)) != '\0')
    {
      if (letter == 'R')
        fde->pointer_encoding = stk_cursor_read_u8 (&data);
      else if (letter == 'P')
        read_number (&data, stk_cursor_read_u8 (&data));
      else if (letter == 'L')
        stk_cursor_take (&data, 1);
      else if (letter == 'S')
        fde->is_signal_frame = true;
      else if (letter != 'B' && letter != 'G') /* Which key signs, and whether memory has tags. */
        break;
    }

  return !data.overrun;
}

static bool
read_cie (StkCursor body, StkUnwindFde *fde)
{
  uint8_t version = stk_cursor_read_u8 (&body);
  StkCursor letters = body;
  uint64_t return_column;

  if (version != 1 && version != 3 && version != 4)
    return false;
  for (size_t i = 0; stk_cursor_read_u8 (&body) != '\0'; i++)
    if (i == MAX_AUGMENTATION_LENGTH)
      return false;
  /* The sizes of an address and of a segment selector. */
  if (version == 4 && stk_cursor_read_unsigned (&body, 2) != STK_UNWIND_WORD_SIZE)
    return false;

  fde->code_alignment = stk_cursor_read_varint (&body);
  fde->data_alignment = stk_cursor_read_leb128 (&body, true);
  return_column = version == 1 ? stk_cursor_read_u8 (&body) : stk_cursor_read_varint (&body);
  fde->return_register = stk_arch_find_register (fde->arch, return_column);
  if (fde->return_register == STK_UNWIND_N_REGISTERS || !read_augmentation (&body, letters, fde))
    return false;

  fde->initial_program = body;
  return !body.overrun;
}

static const StkUnwindSection *
get_section (const StkUnwindModule *module, uint64_t location)
{
  return location & IN_DEBUG_FRAME ? &module->debug_frame : &module->eh_frame;
}

static StkCursor
cursor_at_location (const StkUnwindModule *module, uint64_t location)
{
  return stk_unwind_cursor_at (get_section (module, location), location & ~IN_DEBUG_FRAME);
}

static bool
read_fde (const StkUnwindModule *module, uint64_t location, StkUnwindFde *fde)
{
  StkCursor cursor = cursor_at_location (module, location);
  bool in_debug_frame = location & IN_DEBUG_FRAME;
  Record record, cie;

  if (!read_record (&cursor, in_debug_frame, &record) || record.is_cie)
    return false;
  fde->arch = stk_unwind_module_get_arch (module);
  fde->section = get_section (module, location);
  cursor = stk_unwind_cursor_at (fde->section, record.cie_offset);
  if (!read_record (&cursor, in_debug_frame, &cie) || !cie.is_cie || !read_cie (cie.body, fde))
    return false;

  fde->start = stk_unwind_read_pointer (&record.body, fde->section, fde->pointer_encoding);
  fde->end = fde->start + read_number (&record.body, fde->pointer_encoding);
  if (fde->has_augmentation_data)
    stk_cursor_read_sized (&record.body);
  fde->program = record.body;

  /* Linkers leave the entries of discarded functions at address 0. */
  return !record.body.overrun && fde->start != 0 && fde->start < fde->end;
}

static bool
read_fde_holding (const StkUnwindModule *module,
                  uint64_t location,
                  uint64_t address,
                  StkUnwindFde *fde)
{
  return read_fde (module, location, fde) && address >= fde->start && address < fde->end;
}

typedef struct
{
  uint64_t eh_frame_address;
  uint64_t n_entries; /* 0 if there is no table that can be searched. */
  size_t table_offset;
} Header;

static Header
read_header (const StkUnwindSection *section)
{
  StkCursor cursor = stk_unwind_cursor_at (section, 0);
  uint8_t version = stk_cursor_read_u8 (&cursor);
  uint8_t address_encoding = stk_cursor_read_u8 (&cursor);
  uint8_t count_encoding = stk_cursor_read_u8 (&cursor);
  uint8_t table_encoding = stk_cursor_read_u8 (&cursor);
  Header header = { 0 };

  if (version != 1)
    return header;

  header.eh_frame_address = stk_unwind_read_pointer (&cursor, section, address_encoding);
  header.n_entries = stk_unwind_read_pointer (&cursor, section, count_encoding);
  header.table_offset = stk_cursor_get_offset (&cursor);
  if (table_encoding != (ENCODING_FROM_SECTION | ENCODING_S32)
      || header.n_entries > stk_cursor_get_remaining (&cursor) / HEADER_ENTRY_SIZE)
    header.n_entries = 0;
  return header;
}

uint64_t
stk_unwind_get_eh_frame_address (const StkUnwindSection *header)
{
  return read_header (header).eh_frame_address;
}

static uint64_t
read_header_word (const StkUnwindSection *section, size_t offset)
{
  StkCursor cursor = stk_unwind_cursor_at (section, offset);

  return section->address + stk_cursor_read_signed (&cursor, 4);
}

static bool
search_header (const StkUnwindModule *module, uint64_t address, StkUnwindFde *fde)
{
  const StkUnwindSection *section = &module->eh_frame_hdr;
  Header header = read_header (section);
  size_t offset = header.table_offset;

  if (header.n_entries == 0)
    return false;

  for (size_t n = header.n_entries; n > 1; n -= n / 2)
    if (read_header_word (section, offset + n / 2 * HEADER_ENTRY_SIZE) <= address)
      offset += n / 2 * HEADER_ENTRY_SIZE;

  return read_fde_holding (
      module, read_header_word (section, offset + 4) - module->eh_frame.address, address, fde);
}

static bool
search_index (const StkUnwindModule *module, uint64_t address, StkUnwindFde *fde)
{
  const StkUnwindIndexEntry *entry = module->index;

  for (size_t n = module->index_length; n > 1; n -= n / 2)
    if (entry[n / 2].start <= address)
      entry += n / 2;

  return read_fde_holding (module, entry->location, address, fde);
}

/* Goes through the FDEs that the header does not list: .eh_frame's, then .debug_frame's. */
typedef struct
{
  const StkUnwindModule *module;
  uint64_t next;
  uint64_t location;
} FdeIter;

static FdeIter
iterate_unlisted (const StkUnwindModule *module)
{
  return (FdeIter){ module,
                    read_header (&module->eh_frame_hdr).n_entries > 0 ? IN_DEBUG_FRAME : 0 };
}

static bool
fde_iter_next (FdeIter *self)
{
  for (;;)
    {
      StkCursor cursor = cursor_at_location (self->module, self->next);
      uint64_t table = self->next & IN_DEBUG_FRAME;
      Record record;

      if (read_record (&cursor, table != 0, &record))
        {
          self->location = self->next;
          self->next = table | stk_cursor_get_offset (&cursor);
          if (!record.is_cie)
            return true;
        }
      else if (table == 0)
        self->next = IN_DEBUG_FRAME;
      else
        return false;
    }
}

bool
stk_unwind_find_fde (const StkUnwindModule *module, uint64_t address, StkUnwindFde *fde)
{
  if (search_header (module, address, fde))
    return true;
  if (module->index_length > 0)
    return search_index (module, address, fde);

  for (FdeIter iter = iterate_unlisted (module); fde_iter_next (&iter);)
    if (read_fde_holding (module, iter.location, address, fde))
      return true;
  return false;
}

size_t
stk_unwind_module_count_index (const StkUnwindModule *self)
{
  size_t n_entries = 0;

  for (FdeIter iter = iterate_unlisted (self); fde_iter_next (&iter);)
    n_entries++;
  return n_entries;
}

static void
sift_down (StkUnwindIndexEntry *heap, size_t length, size_t hole, StkUnwindIndexEntry entry)
{
  for (size_t child = 2 * hole + 1; child < length; child = 2 * hole + 1)
    {
      if (child + 1 < length && heap[child + 1].start > heap[child].start)
        child++;
      if (heap[child].start <= entry.start)
        break;
      heap[hole] = heap[child];
      hole = child;
    }
  heap[hole] = entry;
}

/* A heap sort, because qsort allocates. */
static void
sort_index (StkUnwindIndexEntry *entries, size_t length)
{
  for (size_t i = length / 2; i-- > 0;)
    sift_down (entries, length, i, entries[i]);

  while (length-- > 1)
    {
      StkUnwindIndexEntry last = entries[length];

      entries[length] = entries[0];
      sift_down (entries, length, 0, last);
    }
}

void
stk_unwind_module_build_index (StkUnwindModule *self,
                               StkUnwindIndexEntry *entries,
                               size_t n_entries)
{
  size_t length = 0;
  StkUnwindFde fde;

  for (FdeIter iter = iterate_unlisted (self); length < n_entries && fde_iter_next (&iter);)
    if (read_fde (self, iter.location, &fde))
      entries[length++] = (StkUnwindIndexEntry){ fde.start, iter.location };

  sort_index (entries, length);
  self->index = entries;
  self->index_length = length;
}
