#include "runtimes/dynamic-symbols.h"

#include <elf.h>
#include <string.h>

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_CHAIN_LENGTH 1024
#define MAX_NAME_SIZE 128

/* Steps through a table, with one read for several entries. */
typedef struct
{
  const StkMemory *memory;
  StkMemoryRange range;
  uint64_t bytes[48];
} Window;

static bool
read_entry (Window *self, uint64_t address, void *entry, size_t size)
{
  if (!stk_memory_range_contains (self->range, (StkMemoryRange){ address, size }))
    {
      self->range = stk_memory_range_clip (address, sizeof self->bytes);
      self->range.size = self->range.size < size ? size : self->range.size;
      if (!stk_memory_read (self->memory, address, self->bytes, self->range.size))
        return false;
    }
  memcpy (entry, (const char *) self->bytes + (address - self->range.address), size);
  return true;
}

static bool
read_segments (StkDynamicSymbols *self, Window *window, uint64_t *dynamic)
{
  bool has_load = false;
  Elf64_Ehdr header;

  if (!read_entry (window, self->start, &header, sizeof header)
      || memcmp (header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64
      || header.e_phnum > MAX_SEGMENTS
      || header.e_phoff > STK_MEMORY_BLOCK - header.e_phnum * sizeof (Elf64_Phdr))
    return false;

  for (unsigned i = 0; i < header.e_phnum; i++)
    {
      Elf64_Phdr segment;

      if (!read_entry (window, self->start + header.e_phoff + i * sizeof segment, &segment,
                       sizeof segment))
        return false;
      if (segment.p_type == PT_DYNAMIC)
        *dynamic = segment.p_vaddr;
      if (segment.p_type != PT_LOAD)
        continue;
      if (!has_load)
        self->bias = self->start - (segment.p_vaddr - segment.p_offset);
      has_load = true;
      self->end = self->bias + segment.p_vaddr + segment.p_memsz;
    }
  return has_load && *dynamic != 0;
}

bool
stk_dynamic_symbols_init (StkDynamicSymbols *self, const StkMemory *memory, uint64_t header)
{
  Window window = { memory };
  uint64_t dynamic = 0;

  *self = (StkDynamicSymbols){ memory, header };
  if (!read_segments (self, &window, &dynamic))
    return false;

  for (unsigned i = 0; i < MAX_DYNAMIC_ENTRIES; i++)
    {
      Elf64_Dyn entry;
      uint64_t address;

      if (!read_entry (&window, self->bias + dynamic + i * sizeof entry, &entry, sizeof entry)
          || entry.d_tag == DT_NULL)
        break;

      /* Some loaders add the bias in place, and some don't. */
      address = entry.d_un.d_ptr + (entry.d_un.d_ptr < header ? self->bias : 0);
      if (entry.d_tag == DT_SYMTAB)
        self->symbols = address;
      else if (entry.d_tag == DT_STRTAB)
        self->names = address;
      else if (entry.d_tag == DT_GNU_HASH)
        self->gnu_hash = address;
      else if (entry.d_tag == DT_HASH)
        self->classic_hash = address;
    }
  return self->symbols != 0 && self->names != 0 && (self->gnu_hash | self->classic_hash) != 0;
}

static uint32_t
read_u32 (const StkDynamicSymbols *self, uint64_t table, uint64_t index)
{
  uint32_t value;

  return stk_memory_read (self->memory, table + index * sizeof value, &value, sizeof value) ? value
                                                                                            : 0;
}

static StkDynamicSymbol
match_symbol (const StkDynamicSymbols *self, uint32_t index, const char *name)
{
  size_t size = strlen (name) + 1;
  char found[MAX_NAME_SIZE];
  Elf64_Sym symbol;

  if (size > sizeof found
      || !stk_memory_read (self->memory, self->symbols + index * sizeof symbol, &symbol,
                           sizeof symbol)
      || symbol.st_shndx == SHN_UNDEF
      || !stk_memory_read (self->memory, self->names + symbol.st_name, found, size)
      || memcmp (found, name, size) != 0)
    return (StkDynamicSymbol){ 0 };
  return (StkDynamicSymbol){ self->bias + symbol.st_value, symbol.st_size };
}

static StkDynamicSymbol
find_by_gnu_hash (const StkDynamicSymbols *self, const char *name)
{
  struct
  {
    uint32_t n_buckets, first_symbol, n_filter_words, shift;
  } table;
  StkDynamicSymbol found = { 0 };
  uint32_t hash = 5381;
  uint64_t buckets;
  uint32_t index;

  for (const char *c = name; *c != '\0'; c++)
    hash = hash * 33 + (unsigned char) *c;
  if (!stk_memory_read (self->memory, self->gnu_hash, &table, sizeof table) || table.n_buckets == 0)
    return found;

  buckets = self->gnu_hash + sizeof table + table.n_filter_words * sizeof (uint64_t);
  index = read_u32 (self, buckets, hash % table.n_buckets);
  for (unsigned i = 0; index != 0 && i < MAX_CHAIN_LENGTH; i++, index++)
    {
      uint32_t entry =
          read_u32 (self, buckets, (uint64_t) table.n_buckets + index - table.first_symbol);

      if ((entry | 1) == (hash | 1))
        found = match_symbol (self, index, name);
      if (found.address != 0 || entry == 0 || (entry & 1))
        break;
    }
  return found;
}

static StkDynamicSymbol
find_by_classic_hash (const StkDynamicSymbols *self, const char *name)
{
  uint64_t n_buckets = read_u32 (self, self->classic_hash, 0);
  StkDynamicSymbol found = { 0 };
  uint32_t hash = 0;
  uint32_t index;

  for (const char *c = name; *c != '\0'; c++)
    {
      hash = (hash << 4) + (unsigned char) *c;
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }

  index = n_buckets != 0 ? read_u32 (self, self->classic_hash, 2 + hash % n_buckets) : 0;
  for (unsigned i = 0; index != 0 && found.address == 0 && i < MAX_CHAIN_LENGTH; i++)
    {
      found = match_symbol (self, index, name);
      index = read_u32 (self, self->classic_hash, 2 + n_buckets + index);
    }
  return found;
}

StkDynamicSymbol
stk_dynamic_symbols_find (const StkDynamicSymbols *self, const char *name)
{
  return self->gnu_hash != 0 ? find_by_gnu_hash (self, name) : find_by_classic_hash (self, name);
}

uint64_t
stk_dynamic_symbols_find_variable (const StkDynamicSymbols *self, const char *name)
{
  StkDynamicSymbols program;
  uint64_t copy =
      self->program != 0 && stk_dynamic_symbols_init (&program, self->memory, self->program)
          ? stk_dynamic_symbols_find (&program, name).address
          : 0;

  return copy != 0 ? copy : stk_dynamic_symbols_find (self, name).address;
}
