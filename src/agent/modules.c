#include "agent/modules.h"

#include "agent/environment.h"
#include "agent/hooks.h"
#include "agent/lookup.h"
#include "agent/memory.h"
#include "agent/pool.h"
#include "agent/sent-keys.h"
#include "agent/start.h"
#include "unwind/load.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#define MAX_FACTS_OFFSET 896
#define N_SEEN_SEGMENTS 8
#define MAX_PATH_SIZE (STK_MAX_MESSAGE_SIZE - sizeof (StkModuleMessage))

/* The head of glibc's struct dl_find_object, which older headers lack. */
typedef struct
{
  uint64_t flags;
  const Elf64_Ehdr *start;
  void *end;
  const struct link_map *map;
  uint64_t rest[12];
} FoundObject;

typedef struct
{
  const struct link_map *map;
  const Elf64_Ehdr *header;
  const Elf64_Phdr *segments;
} Object;

/* Neighbours in the private part of glibc's struct link_map, in all its versions. */
typedef struct
{
  const Elf64_Phdr *segments;
  uint64_t entry;
  uint16_t n_segments;
} LoaderFacts;

static struct
{
  __typeof__ (dlclose) *dlclose;
  int (*_dl_find_object) (uintptr_t address, FoundObject *found);
} real;

static const struct link_map *program_map;
static const Elf64_Ehdr *program_header;
static size_t facts_offset; /* in a link_map, or 0 */
static _Atomic uint64_t last_generation = 1;
static _Atomic uint64_t generation = 1;
static _Atomic uint32_t n_closing;
static _Atomic uint32_t n_walking;

/* Tools such as BOLT and patchelf move the program headers far from the ELF header, even out of
 * what is mapped. The loader knows where they are, but has no call to tell it that is safe in a
 * signal handler. So their place in its record is found from the program's, whose values are known.
 */
static void
find_loader_facts (void)
{
  for (size_t offset = sizeof *program_map; program_map != NULL && offset < MAX_FACTS_OFFSET;
       offset += sizeof (void *))
    {
      const LoaderFacts *facts = (const LoaderFacts *) ((const char *) program_map + offset);

      if ((uintptr_t) facts->segments != getauxval (AT_PHDR)
          || facts->n_segments != getauxval (AT_PHNUM))
        continue;

      facts_offset = offset;
      for (unsigned i = 0; i < facts->n_segments; i++)
        if (facts->segments[i].p_type == PT_LOAD && facts->segments[i].p_offset == 0)
          program_header = (const Elf64_Ehdr *) (program_map->l_addr + facts->segments[i].p_vaddr);
      return;
    }
}

static void
resolve (void)
{
  STK_RESOLVE (real, dlclose);
  STK_RESOLVE (real, _dl_find_object);
  program_map = _r_debug.r_map;
  program_header = (const Elf64_Ehdr *) (getauxval (AT_PHDR) & ~(stk_arch_get_page_size () - 1));
  find_loader_facts ();
}

static void
fork_child (StkWriter *writer)
{
  stk_sent_keys_fork_child ();
  n_walking = 0;
  n_closing = stk_agent_thread.closing_generation != 0;
}

bool
stk_modules_is_closing (void)
{
  return n_closing != 0;
}

uint64_t
stk_modules_get_generation (void)
{
  if (STK_UNLIKELY (stk_agent_thread.closing_generation != 0))
    return stk_agent_thread.closing_generation;
  return atomic_load_explicit (&generation, memory_order_relaxed);
}

static uint64_t
get_image_salt (void)
{
  return stk_mix (stk_agent_thread.image << 40, 0);
}

uint64_t
stk_modules_get_salt (void)
{
  return stk_mix (stk_agent_thread.image << 40, stk_modules_get_generation ());
}

/* Another thread may load an object in the place of this one before the call returns. So the
 * others leave the old generation first, and the destructors run in one of their own.
 */
STK_EXPORT int
dlclose (void *handle)
{
  uint64_t outer_generation = stk_agent_thread.closing_generation;
  int result;

  stk_agent_start ();
  n_closing += outer_generation == 0;
  while (n_walking != 0)
    stk_syscall (SYS_sched_yield);
  generation = ++last_generation;
  stk_agent_thread.closing_generation = ++last_generation;

  result = real.dlclose (handle);

  generation = ++last_generation;
  stk_agent_thread.closing_generation = outer_generation;
  n_closing -= outer_generation == 0;
  return result;
}

static bool
init_object (Object *self, const struct link_map *map, const Elf64_Ehdr *header)
{
  *self = (Object){ map, header };
  if (memcmp (header->e_ident, ELFMAG, SELFMAG) != 0)
    return false;

  if (header->e_phoff < stk_arch_get_page_size ()
      && header->e_phnum * sizeof (Elf64_Phdr) <= stk_arch_get_page_size () - header->e_phoff)
    self->segments = (const Elf64_Phdr *) ((const char *) header + header->e_phoff);
  else if (facts_offset != 0)
    self->segments = ((const LoaderFacts *) ((const char *) map + facts_offset))->segments;
  return self->segments != NULL;
}

static const Elf64_Phdr *
find_segment (const Object *object, uintptr_t address)
{
  const Elf64_Phdr *segments = object->segments;

  for (unsigned i = 0; i < object->header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD
        && address - object->map->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
      return &segments[i];
  return NULL;
}

/* A library begins at its bias, unless it was prelinked; then it is not found. */
static bool
walk_loader_list (uintptr_t address, Object *object)
{
  const struct link_map *nearest = NULL;

  if (program_map == NULL
      || (init_object (object, program_map, program_header) && find_segment (object, address)))
    return program_map != NULL;

  for (const struct link_map *map = program_map->l_next; map != NULL; map = map->l_next)
    if (map->l_addr <= address && (nearest == NULL || map->l_addr > nearest->l_addr))
      nearest = map;
  if (nearest == NULL || !stk_agent_is_readable (nearest->l_addr))
    return false;

  return init_object (object, nearest, (const Elf64_Ehdr *) nearest->l_addr)
         && find_segment (object, address) != NULL;
}

static bool
find_object (uintptr_t address, Object *object)
{
  FoundObject found;
  bool is_found;

  if (real._dl_find_object != NULL)
    {
      if (real._dl_find_object (address, &found) != 0)
        return false;
      /* For a program with gaps between its segments, only the one segment is reported. */
      return init_object (object, found.map,
                          found.map == program_map ? program_header : found.start);
    }

  n_walking++;
  is_found = (n_closing == 0 || stk_agent_thread.closing_generation != 0)
             && walk_loader_list (address, object);
  n_walking--;
  return is_found;
}

const void *
stk_agent_find_object (uintptr_t address)
{
  Object object;

  return find_object (address, &object) ? object.header : NULL;
}

const struct link_map *
stk_modules_find_map (uintptr_t address)
{
  Object object;

  return find_object (address, &object) ? object.map : NULL;
}

const Elf64_Phdr *
stk_modules_find_segment (uintptr_t address)
{
  Object object;

  return find_object (address, &object) ? find_segment (&object, address) : NULL;
}

/* Threads that search at once find the same. */
static StkUnwindSection
get_go_table (const Object *program)
{
  static StkUnwindSection table;
  static _Atomic bool is_known;

  if (!is_known)
    {
      table = stk_unwind_search_go_table (program->map->l_addr, program->segments,
                                          program->header->e_phnum);
      is_known = true;
    }
  return table;
}

bool
stk_modules_find_code (void *user_data, uint64_t address, StkUnwindModule *module)
{
  const Elf64_Phdr *segment;
  Object object;

  if (!find_object (address, &object))
    return false;
  segment = find_segment (&object, address);
  if (segment == NULL || !(segment->p_flags & PF_X))
    return false;

  stk_unwind_module_init_mapped (module, object.map->l_addr, object.header->e_entry,
                                 object.segments, object.header->e_phnum);
  if (object.map == program_map)
    module->go_table = get_go_table (&object);
  return true;
}

static uint32_t
copy_build_id_from_notes (const uint8_t *notes, const Elf64_Phdr *segment, uint8_t *build_id)
{
  const size_t mask = segment->p_align == 8 ? 7 : 3;

  for (size_t offset = 0; offset + sizeof (Elf64_Nhdr) <= segment->p_filesz;)
    {
      const Elf64_Nhdr *note = (const Elf64_Nhdr *) (notes + offset);
      size_t data = (offset + sizeof *note + note->n_namesz + mask) & ~mask;

      if (data + note->n_descsz > segment->p_filesz)
        break;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU"
          && memcmp (note + 1, "GNU", sizeof "GNU") == 0 && note->n_descsz <= STK_MAX_BUILD_ID_SIZE)
        {
          memcpy (build_id, notes + data, note->n_descsz);
          return note->n_descsz;
        }
      offset = (data + note->n_descsz + mask) & ~mask;
    }
  return 0;
}

static uint32_t
copy_build_id (const Object *object, uint8_t *build_id)
{
  const Elf64_Phdr *segments = object->segments;
  uint32_t size = 0;

  for (unsigned i = 0; size == 0 && i < object->header->e_phnum; i++)
    {
      uintptr_t notes = object->map->l_addr + segments[i].p_vaddr;

      if (segments[i].p_type == PT_NOTE && find_segment (object, notes) != NULL)
        size = copy_build_id_from_notes ((const uint8_t *) notes, &segments[i], build_id);
    }
  return size;
}

static uint64_t
identify (const Object *object)
{
  uint8_t build_id[STK_MAX_BUILD_ID_SIZE];
  uint32_t size = copy_build_id (object, build_id);
  uint64_t hash = stk_mix (object->map->l_addr, 1);

  for (uint32_t i = 0; i < size; i++)
    hash = stk_mix (hash, build_id[i]);
  for (const char *name = object->map->l_name; *name != '\0'; name++)
    hash = stk_mix (hash, (uint8_t) *name);
  return size > 0 || object->map == program_map ? hash : 0;
}

/* The kernel's name for the file is absolute and has no links in it, unlike the loader's. */
static size_t
read_path (const Object *object, const Elf64_Phdr *segment, char *path)
{
  uintptr_t start = object->map->l_addr + segment->p_vaddr;
  uintptr_t end = (start + segment->p_filesz + stk_arch_get_page_size () - 1)
                  & ~(stk_arch_get_page_size () - 1);
  char link[64];
  char *cursor;
  long length;

  if ((uintptr_t) object->header == getauxval (AT_SYSINFO_EHDR))
    return stpcpy (path, "[vdso]") - path;

  cursor = stpcpy (link, "/proc/self/map_files/");
  cursor = stk_format_number (cursor, start & ~(stk_arch_get_page_size () - 1), 16);
  stk_format_number (stpcpy (cursor, "-"), end, 16);
  length = stk_syscall (SYS_readlinkat, AT_FDCWD, link, path, MAX_PATH_SIZE - 1);
  if (length <= 0 && object->map == program_map)
    length =
        stk_syscall (SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, MAX_PATH_SIZE - 1);
  if (length <= 0)
    {
      const char *name =
          object->map == program_map ? (const char *) getauxval (AT_EXECFN) : object->map->l_name;

      length = (long) strnlen (name, MAX_PATH_SIZE - 1);
      memcpy (path, name, length);
    }
  return length;
}

static bool
send_segment (StkWriter *writer, const Object *object, const Elf64_Phdr *segment, char *path)
{
  size_t length = read_path (object, segment, path);
  StkModuleMessage *message =
      stk_writer_begin (writer, STK_MESSAGE_MODULE, 0, sizeof *message + length + 1);

  if (message == NULL)
    return false;

  message->start = object->map->l_addr + segment->p_vaddr;
  message->end = message->start + segment->p_memsz;
  message->file_offset = segment->p_offset;
  message->build_id_size = copy_build_id (object, message->build_id);
  memcpy (message->path, path, length);
  message->path[length] = '\0';
  stk_writer_send (writer, &message->header);
  return true;
}

/* For an address in data, any code of the object will do. */
static const Elf64_Phdr *
find_code (const Object *object, uintptr_t address)
{
  const Elf64_Phdr *segments = object->segments;
  const Elf64_Phdr *segment = find_segment (object, address);

  if (segment != NULL && (segment->p_flags & PF_X))
    return segment;
  for (unsigned i = 0; i < object->header->e_phnum; i++)
    if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
      return &segments[i];
  return NULL;
}

/* The program, the loader and the C library are in most stacks. */
static bool
is_never_closed (const Object *object)
{
  return object->map == program_map || object->map->l_addr == _r_debug.r_ldbase
         || find_segment (object, (uintptr_t) real.dlclose) != NULL;
}

static void
announce (StkWriter *writer, const Object *object, const Elf64_Phdr *segment)
{
  uint64_t key = is_never_closed (object) ? get_image_salt () : stk_modules_get_salt ();
  char *path;

  key = stk_mix (stk_mix (key, (uintptr_t) object->map), (uintptr_t) segment);
  if (stk_sent_keys_contain (key) || (path = stk_scratch_take ()) == NULL)
    return;

  if (send_segment (writer, object, segment, path))
    stk_sent_keys_add (key);
  stk_scratch_give (path);
  STK_FOR_EACH_HOOK (object_found)
    stk_agent_parts[part]->object_found (writer, object->header);
}

static bool
is_in_any (const StkAgentRange ranges[N_SEEN_SEGMENTS], uintptr_t address)
{
  for (unsigned i = 0; i < N_SEEN_SEGMENTS; i++)
    if (address - ranges[i].start < ranges[i].end - ranges[i].start)
      return true;
  return false;
}

void
stk_writer_announce_module (StkWriter *self, uintptr_t address)
{
  stk_writer_announce_modules (self, &(uint64_t){ address }, 1);
}

/* A stack goes to and fro between a few objects, and looking one up costs more than a frame. */
uint64_t
stk_writer_announce_modules (StkWriter *self, const uint64_t *addresses, uint32_t count)
{
  StkAgentRange seen[N_SEEN_SEGMENTS] = { 0 };
  uint64_t salt = get_image_salt ();
  bool is_lasting = last_generation != 1;
  unsigned n_seen = 0;

  for (uint32_t i = 0; i < count; i++)
    {
      const Elf64_Phdr *segment;
      uint64_t identity;
      uintptr_t start;
      Object object;

      if (is_in_any (seen, addresses[i]))
        continue;
      if (!find_object (addresses[i], &object)
          || (segment = find_code (&object, addresses[i])) == NULL)
        {
          is_lasting = false;
          continue;
        }

      announce (self, &object, segment);
      start = object.map->l_addr + segment->p_vaddr;
      seen[n_seen++ % N_SEEN_SEGMENTS] = (StkAgentRange){ start, start + segment->p_memsz };
      identity = is_lasting ? identify (&object) : 0;
      is_lasting = identity != 0;
      salt = stk_mix (salt, identity);
    }
  return is_lasting ? salt : 0;
}

const StkAgentHooks stk_modules_hooks = {
  .resolve = resolve,
  .works_without_recorder = true,
  .fork_child = fork_child,
};
