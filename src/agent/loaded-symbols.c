#include "agent/loaded-symbols.h"

#include <string.h>

#define HIDDEN_VERSION 0x8000

/* The filter follows, then the buckets, and for each symbol a hash whose lowest bit ends a chain.
 */
typedef struct
{
  uint32_t n_buckets;
  uint32_t first_symbol;
  uint32_t n_filter_words;
  uint32_t shift;
} GnuHash;

typedef struct
{
  const char *name;
  const char *version;
  Elf64_Sym *found;
} Search;

StkLoadedSymbols
stk_loaded_symbols_read (const struct link_map *map)
{
  StkLoadedSymbols self = { map };

  for (const Elf64_Dyn *entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++)
    {
      /* Whether the loader has added the bias depends on its version, and on the entry. */
      void *part =
          (void *) (entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));

      if (entry->d_tag == DT_SYMTAB)
        self.symbols = part;
      else if (entry->d_tag == DT_STRTAB)
        self.names = part;
      else if (entry->d_tag == DT_GNU_HASH)
        self.gnu_hash = part;
      else if (entry->d_tag == DT_HASH)
        self.classic_hash = part;
      else if (entry->d_tag == DT_VERSYM)
        self.versions = part;
      else if (entry->d_tag == DT_VERDEF)
        self.definitions = part;
    }
  return self;
}

static bool
has_version (const StkLoadedSymbols *self, uint32_t index, const char *version)
{
  const Elf64_Verdef *entry = self->definitions;

  if (version == NULL || entry == NULL || self->versions == NULL)
    return false;
  for (; entry->vd_ndx != (self->versions[index] & ~HIDDEN_VERSION);
       entry = (const Elf64_Verdef *) ((const char *) entry + entry->vd_next))
    if (entry->vd_next == 0)
      return false;
  return strcmp (self->names
                     + ((const Elf64_Verdaux *) ((const char *) entry + entry->vd_aux))->vda_name,
                 version)
         == 0;
}

/* Returns whether the search is over. The loader too skips a symbol without a value. */
static bool
try_symbol (const StkLoadedSymbols *self, uint32_t index, Search *search)
{
  Elf64_Sym *symbol = &self->symbols[index];
  bool is_wanted;

  if (symbol->st_shndx == SHN_UNDEF || symbol->st_value == 0
      || ELF64_ST_BIND (symbol->st_info) == STB_LOCAL
      || strcmp (self->names + symbol->st_name, search->name) != 0)
    return false;

  is_wanted = has_version (self, index, search->version);
  if (is_wanted || self->versions == NULL || !(self->versions[index] & HIDDEN_VERSION))
    search->found = symbol;
  return is_wanted;
}

static const uint32_t *
get_buckets (const GnuHash *table)
{
  return (const uint32_t *) ((const uint64_t *) (table + 1) + table->n_filter_words);
}

static uint32_t
get_hash (const GnuHash *table, uint32_t index)
{
  return get_buckets (table)[table->n_buckets + index - table->first_symbol];
}

static void
search_by_gnu_hash (const StkLoadedSymbols *self, Search *search)
{
  const GnuHash *table = (const GnuHash *) self->gnu_hash;
  uint32_t hash = 5381;
  uint64_t word;

  for (const char *c = search->name; *c != '\0'; c++)
    hash = 33 * hash + (unsigned char) *c;

  /* The filter spares a large library's other pages. */
  word = ((const uint64_t *) (table + 1))[hash / 64 & (table->n_filter_words - 1)];
  if (!(word >> hash % 64 & word >> (hash >> table->shift) % 64 & 1))
    return;

  for (uint32_t i = get_buckets (table)[hash % table->n_buckets]; i != 0; i++)
    if (((get_hash (table, i) | 1) == (hash | 1) && try_symbol (self, i, search))
        || (get_hash (table, i) & 1))
      return;
}

/* The table has its numbers of buckets and of symbols, the buckets, and each symbol's successor. */
static void
search_by_classic_hash (const StkLoadedSymbols *self, Search *search)
{
  const uint32_t *buckets = self->classic_hash + 2;
  uint32_t n_buckets = self->classic_hash[0];
  uint32_t hash = 0;

  for (const char *c = search->name; *c != '\0'; c++)
    {
      hash = (hash << 4) + (unsigned char) *c;
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
  for (uint32_t i = buckets[hash % n_buckets]; i != 0 && !try_symbol (self, i, search);)
    i = buckets[n_buckets + i];
}

Elf64_Sym *
stk_loaded_symbols_find (const StkLoadedSymbols *self, const char *name, const char *version)
{
  Search search = { name, version };

  if (self->gnu_hash != NULL && self->gnu_hash[0] > 0)
    search_by_gnu_hash (self, &search);
  else if (self->classic_hash != NULL && self->classic_hash[0] > 0)
    search_by_classic_hash (self, &search);
  return search.found;
}

uint32_t
stk_loaded_symbols_get_first_export (const StkLoadedSymbols *self)
{
  return ((const GnuHash *) self->gnu_hash)->first_symbol;
}

/* Chains lie in the order of their buckets. */
uint32_t
stk_loaded_symbols_get_end (const StkLoadedSymbols *self)
{
  const GnuHash *table = (const GnuHash *) self->gnu_hash;
  uint32_t index = 0;

  for (uint32_t bucket = table->n_buckets; index == 0 && bucket-- > 0;)
    index = get_buckets (table)[bucket];
  if (index == 0)
    return table->first_symbol;
  while (!(get_hash (table, index) & 1))
    index++;
  return index + 1;
}
