#include "agent/bindings.h"

#include "agent/hooks.h"
#include "agent/loaded-symbols.h"
#include "agent/lookup.h"
#include "agent/modules.h"

#include <string.h>
#include <sys/mman.h>

/* A table that may be written, and the pages that hold it. */
typedef struct
{
  StkLoadedSymbols parts;
  uintptr_t start;
  size_t size;
  int protection;
} Table;

/* On aarch64 a table shares its segment with code, and perhaps a page. That stays executable. */
static bool
open_table (Table *self, const void *address)
{
  const struct link_map *map = stk_modules_find_map ((uintptr_t) address);
  const Elf64_Phdr *segment;
  uintptr_t end;

  if (map == NULL)
    return false;

  self->parts = stk_loaded_symbols_read (map);
  segment = stk_modules_find_segment ((uintptr_t) self->parts.symbols);
  if (segment == NULL || (segment->p_flags & ~PF_X) != PF_R
      || (segment->p_flags & PF_X && self->parts.gnu_hash == NULL))
    return false;

  self->protection = PROT_READ;
  self->start = map->l_addr + segment->p_vaddr;
  end = self->start + segment->p_memsz;
  if (segment->p_flags & PF_X)
    {
      self->protection |= PROT_EXEC;
      self->start = (uintptr_t) self->parts.symbols;
      end = (uintptr_t) (self->parts.symbols + stk_loaded_symbols_get_end (&self->parts));
    }
  self->start &= -stk_arch_get_page_size ();
  self->size = end - self->start;
  return stk_syscall (SYS_mprotect, self->start, self->size, self->protection | PROT_WRITE) == 0;
}

static void
close_table (const Table *self)
{
  stk_syscall (SYS_mprotect, self->start, self->size, self->protection);
}

static bool
can_ask_for_symbols (const struct link_map *map)
{
  const StkLoadedSymbols table = stk_loaded_symbols_read (map);

  /* Where nothing is exported, the hash table does not say where the imports end. */
  if (table.gnu_hash == NULL
      || stk_loaded_symbols_get_end (&table) == stk_loaded_symbols_get_first_export (&table))
    return true;

  for (uint32_t i = 1; i < stk_loaded_symbols_get_first_export (&table); i++)
    {
      const char *name = table.names + table.symbols[i].st_name;

      if (strcmp (name, "dlopen") == 0 || strcmp (name, "dlmopen") == 0
          || strcmp (name, "dlsym") == 0 || strcmp (name, "dlvsym") == 0)
        return true;
    }
  return false;
}

/* Most short-lived programs can't, and are spared the copying of the tables' pages. What libc loads
 * by itself, as for name services, can do with the wrappers' own operator new.
 */
static bool
can_any_ask_for_symbols (void)
{
  for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
    if (map->l_ld != _DYNAMIC && can_ask_for_symbols (map))
      return true;
  return false;
}

/* The loader skips a symbol without a value. */
void
stk_bindings_withdraw (bool (*is_missing) (const char *name))
{
  Table table;

  if (!can_any_ask_for_symbols () || !open_table (&table, __ehdr_start))
    return;
  for (uint32_t i = stk_loaded_symbols_get_first_export (&table.parts),
                end = stk_loaded_symbols_get_end (&table.parts);
       i < end; i++)
    if (is_missing (table.parts.names + table.parts.symbols[i].st_name))
      table.parts.symbols[i].st_value = 0;
  close_table (&table);
}

/* Only the definition that the wrapper calls is changed. Another preloaded library may yet look up
 * a later one, and must not be led back to the wrapper. The first of @names decides the object.
 */
static void
redirect (const StkLoadedSymbols *own, const char *const *names)
{
  Table table;

  if (!open_table (&table, stk_agent_find_next (*names, NULL)))
    return;

  for (; *names != NULL; names++)
    {
      Elf64_Sym *symbol = stk_loaded_symbols_find (&table.parts, *names, NULL);
      const Elf64_Sym *wrapper = stk_loaded_symbols_find (own, *names, NULL);

      if (symbol != NULL && wrapper != NULL
          && table.parts.map->l_addr + symbol->st_value
                 == (uintptr_t) stk_agent_find_next (*names, NULL))
        symbol->st_value = own->map->l_addr + wrapper->st_value - table.parts.map->l_addr;
    }
  close_table (&table);
}

/* These functions must have been looked up before. */
static void
start (StkWriter *writer)
{
  static const char *const libcs[] = { "mlockall",  "prctl",       "prlimit", "setrlimit",
                                       "sigaction", "sigaltstack", "syscall", NULL };
  static const char *const allocators[] = { "free",    "malloc",  "calloc",   "realloc",
                                            "rallocx", "dallocx", "sdallocx", "_ZdlPv",
                                            "_ZdlPvm", "_ZdaPv",  "_ZdaPvm",  NULL };
  const StkLoadedSymbols own =
      stk_loaded_symbols_read (stk_modules_find_map ((uintptr_t) __ehdr_start));

  if (!can_any_ask_for_symbols ())
    return;
  redirect (&own, libcs);
  if (stk_agent_records (STK_FEATURE_HEAP))
    redirect (&own, allocators);
}

const StkAgentHooks stk_bindings_hooks = {
  .start = start,
};
