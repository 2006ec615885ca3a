#include "agent/bare-calls.h"

#include "agent/agent.h"
#include "agent/loaded-symbols.h"
#include "unwind/load.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* An entry of the recording's table of files: a hash, with what was found in its lowest bits. */
#define FINDINGS_MASK UINT64_C (3)
#define SMALL_SEGMENT_SIZE (32 << 10)
#define LARGE_SEGMENT_SIZE (1 << 20)

static _Atomic unsigned found;
static const void *_Atomic go_objects[8];
static const void *libc_object;

/* Each library's _init calls it, if anybody defines it, before that library's constructors. */
STK_EXPORT void __gmon_start__ (void);

unsigned
stk_bare_calls_get (void)
{
  return found;
}

bool
stk_bare_calls_is_go (const void *code)
{
  for (size_t i = 0; i < STK_N_ELEMENTS (go_objects) && go_objects[i] != NULL; i++)
    if (code == NULL || stk_agent_find_object ((uintptr_t) code) == go_objects[i])
      return true;
  return false;
}

/* Older linkers put constants and tables in the segment with the code, where they may be most of
 * it. This narrows the offsets [*@start, *@end) to the sections that hold instructions.
 */
static void
narrow_to_code (long fd, Elf64_Shdr *sections, size_t *start, size_t *end)
{
  size_t low = SIZE_MAX, high = 0, size;
  Elf64_Ehdr header = { 0 };

  stk_syscall (SYS_pread64, fd, &header, sizeof header, 0);
  size = header.e_shnum * sizeof *sections;
  if (header.e_shentsize != sizeof *sections || size > STK_SCRATCH_SIZE
      || stk_syscall (SYS_pread64, fd, sections, size, header.e_shoff) != (long) size)
    return;

  for (const Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++)
    if ((section->sh_flags & SHF_EXECINSTR) && section->sh_offset >= *start
        && section->sh_offset < *end)
      {
        low = section->sh_offset < low ? section->sh_offset : low;
        high = section->sh_offset + section->sh_size > high ? section->sh_offset + section->sh_size
                                                            : high;
      }
  if (low < high)
    {
      *start = low;
      *end = high < *end ? high : *end;
    }
}

/* Reading the file keeps its pages out of the program's resident memory. */
static unsigned
search_file (const char *path, const StkUnwindModule *module)
{
  long fd = stk_syscall (SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  uint8_t *buffer = fd >= 0 ? stk_scratch_take () : NULL;
  unsigned calls = 0;

  for (size_t i = 0; i < STK_UNWIND_MAX_CODE_SEGMENTS; i++)
    {
      const StkUnwindSegment *segment = &module->code[i];
      size_t start = segment->file_offset, end = start + segment->bytes.size;

      if (buffer != NULL && segment->bytes.size > LARGE_SEGMENT_SIZE)
        narrow_to_code (fd, (Elf64_Shdr *) buffer, &start, &end);
      for (size_t at = start; at < end; at += STK_SCRATCH_SIZE - STK_CODE_SEARCH_OVERLAP)
        {
          size_t offset = at - segment->file_offset, rest = end - at;
          StkUnwindSection piece = { buffer, rest < STK_SCRATCH_SIZE ? rest : STK_SCRATCH_SIZE,
                                     segment->bytes.address + offset };

          if (buffer == NULL
              || stk_syscall (SYS_pread64, fd, buffer, piece.size, at) != (long) piece.size)
            piece.data = segment->bytes.data + offset;
          calls |= stk_code_search (module->code, &piece);
        }
    }

  if (buffer != NULL)
    stk_scratch_give (buffer);
  if (fd >= 0)
    stk_syscall (SYS_close, fd);
  return calls;
}

static unsigned
search_once (const char *path, const StkUnwindModule *module)
{
  struct stat status = { 0 };
  _Atomic uint64_t *entry;
  uint64_t key;
  uint64_t known;

  /* This is less work than finding out whether it has been done. */
  if (module->code[0].bytes.size <= SMALL_SEGMENT_SIZE && module->code[1].bytes.size == 0)
    return stk_code_search (module->code, &module->code[0].bytes);
  if (stk_syscall (SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0)
    return search_file (path, module);

  key = stk_mix (stk_mix (stk_mix (status.st_dev, 1), status.st_ino),
                 status.st_ctim.tv_sec << 30 ^ status.st_ctim.tv_nsec);
  entry =
      &stk_agent.region->searched_files[key % STK_N_ELEMENTS (stk_agent.region->searched_files)];
  known = *entry;
  if ((known ^ key) > FINDINGS_MASK)
    *entry = known = (key & ~FINDINGS_MASK) | search_file (path, module);
  return known & FINDINGS_MASK;
}

/* Go's runtime exports this function whenever it is linked with C. */
static bool
note_if_go (const struct link_map *map, const void *object)
{
  const StkLoadedSymbols table = stk_loaded_symbols_read (map);

  if (stk_loaded_symbols_find (&table, "crosscall2", NULL) == NULL)
    return false;

  for (size_t i = 0; i < STK_N_ELEMENTS (go_objects); i++)
    if (go_objects[i] == NULL || go_objects[i] == object)
      {
        go_objects[i] = object;
        return true;
      }
  return false;
}

/* When the loader is run as a command, the process's file is not the program's. */
static const char *
get_program_path (void)
{
  return getauxval (AT_BASE) != 0 ? "/proc/self/exe" : "";
}

static unsigned
search_object (const struct link_map *map)
{
  const void *object = stk_agent_find_object ((uintptr_t) map->l_ld);
  StkUnwindModule module;
  unsigned calls;

  if (object == NULL || object == libc_object || object == __ehdr_start
      || (uintptr_t) object == _r_debug.r_ldbase
      || (uintptr_t) object == getauxval (AT_SYSINFO_EHDR)
      || !stk_unwind_module_init_loaded (&module, object))
    return 0;

  calls = search_once (map->l_name[0] != '\0' ? map->l_name : get_program_path (), &module);
  return (calls & STK_BARE_SIGNAL_STACK) && note_if_go (map, object)
             ? calls & ~STK_BARE_SIGNAL_STACK
             : calls;
}

static void
announce (StkWriter *writer, unsigned calls)
{
  if ((atomic_fetch_or (&found, calls) & calls) != calls)
    STK_RUN_HOOKS (code_loaded, writer);
}

void
__gmon_start__ (void)
{
  const struct link_map *map = stk_modules_find_map ((uintptr_t) __builtin_return_address (0));
  StkWriter *writer;
  unsigned calls;

  if (!stk_agent_records (STK_FEATURE_BASE) || map == NULL || map == _r_debug.r_map)
    return;

  calls = search_object (map);
  if ((writer = stk_agent_enter_nested ()) == NULL)
    return;

  announce (writer, calls);
  STK_FOR_EACH_HOOK (library_loading)
    stk_agent_parts[part]->library_loading (writer, stk_agent_find_object ((uintptr_t) map->l_ld));
  stk_agent_leave (writer);
}

static void
resolve (void)
{
  libc_object = stk_agent_find_object ((uintptr_t) stk_agent_find_next ("__errno_location", NULL));
}

static void
start (StkWriter *writer)
{
  unsigned calls = 0;

  for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
    calls |= search_object (map);
  announce (writer, calls);
}

const StkAgentHooks stk_bare_calls_hooks = {
  .resolve = resolve,
  .start = start,
};
