#include "agent/lookup.h"

#include "agent/loaded-symbols.h"

#include <sys/auxv.h>

/* The loader's list has the first objects in the order in which it searches them, and those never
 * go. The first look-up comes before any dlopen(), which allocates, and before any second thread.
 */
static const struct link_map *own_map;
static const struct link_map *last_map;

static void
learn_scope (void)
{
  if (last_map != NULL)
    return;
  for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
    {
      own_map = map->l_ld == _DYNAMIC ? map : own_map;
      last_map = map;
    }
}

/* The kernel's vDSO is in the list, but not searched. It defines nothing that is asked for here. */
static void *
search (const struct link_map *map,
        const struct link_map *last,
        const char *name,
        const char *version)
{
  for (;; map = map->l_next)
    {
      const StkLoadedSymbols table = stk_loaded_symbols_read (map);
      const Elf64_Sym *symbol = stk_loaded_symbols_find (&table, name, version);
      void *address = symbol != NULL ? (void *) (map->l_addr + symbol->st_value) : NULL;

      if (symbol != NULL && ELF64_ST_TYPE (symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*) (unsigned long) ) address) (getauxval (AT_HWCAP));
      if (symbol != NULL || map == last)
        return address;
    }
}

void *
stk_agent_find_next (const char *name, const char *version)
{
  learn_scope ();
  return own_map != last_map ? search (own_map->l_next, last_map, name, version) : NULL;
}

void *
stk_agent_find_first (const char *name)
{
  learn_scope ();
  return search (_r_debug.r_map, last_map, name, NULL);
}

bool
stk_agent_is_preceded (const char *name)
{
  learn_scope ();
  return search (_r_debug.r_map, own_map->l_prev, name, NULL) != NULL;
}
