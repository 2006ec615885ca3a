/* dlsym() takes the loader's lock, allocates when it fails, and is slow enough to show in a short
 * process. This reads a loaded object's own table of symbols instead.
 */
#pragma once

#include "agent/common.h"

#include <link.h>

#pragma GCC visibility push(hidden)

typedef struct
{
  const struct link_map *map;
  Elf64_Sym *symbols;
  const char *names;
  const uint32_t *gnu_hash; /* one of these two may be NULL */
  const uint32_t *classic_hash;
  const Elf64_Versym *versions; /* NULL if the object has none */
  const Elf64_Verdef *definitions;
} StkLoadedSymbols;

StkLoadedSymbols stk_loaded_symbols_read (const struct link_map *map);

/* The object's definition in @version if it has that, or else its default one, or NULL. @version
 * may be NULL.
 */
Elf64_Sym *
stk_loaded_symbols_find (const StkLoadedSymbols *self, const char *name, const char *version);

/* With GNU's hash table, the imported symbols come first. These are the indices of the rest. */
uint32_t stk_loaded_symbols_get_first_export (const StkLoadedSymbols *self);
uint32_t stk_loaded_symbols_get_end (const StkLoadedSymbols *self);

#pragma GCC visibility pop
