#include "agent/bindings.h"

#include "agent/hooks.h"
#include "agent/lookup.h"
#include "agent/modules.h"

#include <string.h>
#include <sys/mman.h>

/* A loaded object's symbols, and the segment that holds them. */
typedef struct
{
  const struct link_map *map;
  Elf64_Sym *symbols;
  const char *names;
  const uint32_t *hash; /* GNU's */
  uintptr_t start;
  size_t size;
} Table;

/* Whether the loader has added the bias depends on its version. */
static void *
find_part (const struct link_map *map, Elf64_Sxword tag)
{
  for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag)
      return (void *) (entry->d_un.d_ptr + (entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0));
  return NULL;
}

static Table
read_table (const struct link_map *map)
{
  return (Table){ map, find_part (map, DT_SYMTAB), find_part (map, DT_STRTAB),
                  find_part (map, DT_GNU_HASH) };
}

/* A table that shares its segment with code is left alone. */
static bool
open_table (Table *self, const void *address)
{
  const struct link_map *map = stk_modules_find_map ((uintptr_t) address);
  const Elf64_Phdr *segment;

  if (map == NULL)
    return false;

  *self = read_table (map);
  segment = stk_modules_find_segment ((uintptr_t) self->symbols);
  if (self->hash == NULL || segment == NULL || segment->p_flags != PF_R)
    return false;

  self->start = (map->l_addr + segment->p_vaddr) & -stk_arch_get_page_size ();
  self->size = map->l_addr + segment->p_vaddr + segment->p_memsz - self->start;
  return stk_syscall (SYS_mprotect, self->start, self->size, PROT_READ | PROT_WRITE) == 0;
}

static void
close_table (const Table *self)
{
  stk_syscall (SYS_mprotect, self->start, self->size, PROT_READ);
}

/* The hash table has its numbers of buckets, of unhashed symbols and of the filter's words, a
 * shift, the filter, the buckets, and for each symbol a hash whose lowest bit ends a chain.
 */
static const uint32_t *
get_buckets (const Table *self)
{
  return self->hash + 4 + self->hash[2] * sizeof (uint64_t) / sizeof (uint32_t);
}

/* Returns 0 at the end of the chain. */
static uint32_t
get_next (const Table *self, uint32_t index)
{
  return get_buckets (self)[self->hash[0] + index - self->hash[1]] & 1 ? 0 : index + 1;
}

static uint32_t
get_first (const Table *self, const char *name)
{
  uint32_t hash = 5381;

  for (; *name != '\0'; name++)
    hash = 33 * hash + (unsigned char) *name;
  return get_buckets (self)[hash % self->hash[0]];
}

/* The loader skips a symbol without a value. */
void
stk_bindings_withdraw (bool (*is_missing) (const char *name))
{
  Table table;

  if (!open_table (&table, __ehdr_start))
    return;
  for (uint32_t bucket = 0; bucket < table.hash[0]; bucket++)
    for (uint32_t i = get_buckets (&table)[bucket]; i != 0; i = get_next (&table, i))
      if (is_missing (table.names + table.symbols[i].st_name))
        table.symbols[i].st_value = 0;
  close_table (&table);
}

static Elf64_Sym *
find_function (const Table *self, const char *name)
{
  for (uint32_t i = get_first (self, name); i != 0; i = get_next (self, i))
    if (strcmp (self->names + self->symbols[i].st_name, name) == 0)
      return &self->symbols[i];
  return NULL;
}

/* Only the definition that the wrapper calls is changed. Another preloaded library may yet look up
 * a later one, and must not be led back to the wrapper. The first of @names decides the object.
 */
static void
redirect (const Table *own, const char *const *names)
{
  Table table;

  if (!open_table (&table, stk_agent_find_next (*names, NULL)))
    return;

  for (; *names != NULL; names++)
    {
      Elf64_Sym *symbol = find_function (&table, *names);
      const Elf64_Sym *wrapper = find_function (own, *names);

      if (symbol != NULL && wrapper->st_value != 0
          && table.map->l_addr + symbol->st_value == (uintptr_t) stk_agent_find_next (*names, NULL))
        symbol->st_value = own->map->l_addr + wrapper->st_value - table.map->l_addr;
    }
  close_table (&table);
}

/* The symbols that an object imports come first, before those that are hashed. */
static bool
can_ask_for_symbols (const struct link_map *map)
{
  const Table table = read_table (map);

  for (uint32_t i = 1; table.hash != NULL && i < table.hash[1]; i++)
    {
      const char *name = table.names + table.symbols[i].st_name;

      if (strcmp (name, "dlopen") == 0 || strcmp (name, "dlsym") == 0
          || strcmp (name, "dlvsym") == 0)
        return true;
    }
  return table.hash == NULL;
}

/* Most short-lived programs can't, and are spared the copying of the table's pages. */
static bool
can_any_ask_for_symbols (void)
{
  for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
    if (map->l_ld != _DYNAMIC && can_ask_for_symbols (map))
      return true;
  return false;
}

/* This comes after all look-ups of the wrapped functions. */
static void
start (StkWriter *writer)
{
  static const char *const libcs[] = { "mlockall",  "prctl",       "prlimit", "setrlimit",
                                       "sigaction", "sigaltstack", "syscall", NULL };
  static const char *const allocators[] = { "free",    "malloc",  "calloc",   "realloc",
                                            "rallocx", "dallocx", "sdallocx", "_ZdlPv",
                                            "_ZdlPvm", "_ZdaPv",  "_ZdaPvm",  NULL };
  const Table own = read_table (stk_modules_find_map ((uintptr_t) __ehdr_start));

  if (!can_any_ask_for_symbols ())
    return;
  redirect (&own, libcs);
  if (stk_agent_records (STK_FEATURE_HEAP))
    redirect (&own, allocators);
}

const StkAgentHooks stk_bindings_hooks = {
  .start = start,
};
