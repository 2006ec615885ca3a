#include "runtimes/dotnet/dotnet.h"

#include "runtimes/reading.h"

#include <elf.h>
#include <string.h>

#define OLDEST_VERSION 8
#define NEWEST_VERSION 10
#define VERSION_MARK "@(#)Version "
#define MAX_DATA_SIZE (4 << 20)
#define PIECE_SIZE 512
#define PIECE_OVERLAP 32

/* The build's mark reads "@(#)Version 8.0.1525.16413". This copies the "8.0". */
static bool
search_for_version (const StkMemory *memory, uint64_t address, uint64_t size, char *version)
{
  char piece[PIECE_SIZE];

  for (uint64_t at = 0; at + PIECE_OVERLAP < size && at < MAX_DATA_SIZE;
       at += PIECE_SIZE - PIECE_OVERLAP)
    {
      size_t length = size - at < PIECE_SIZE ? size - at : PIECE_SIZE;

      if (!stk_memory_read (memory, address + at, piece, length))
        return false;
      for (size_t i = 0; i + PIECE_OVERLAP < length; i++)
        if (piece[i] == '@' && memcmp (piece + i, VERSION_MARK, strlen (VERSION_MARK)) == 0)
          {
            const char *text = piece + i + strlen (VERSION_MARK);

            for (int n_dots = 0; text < piece + i + PIECE_OVERLAP && (n_dots += *text == '.') < 2;)
              *version++ = *text++;
            return true;
          }
    }
  return false;
}

static void
read_version (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  const StkMemory *memory = exports->memory;
  Elf64_Ehdr header;
  Elf64_Phdr segment;

  if (!stk_memory_read (memory, exports->start, &header, sizeof header))
    return;
  for (uint32_t i = header.e_phnum; i-- > 0;)
    if (stk_memory_read (memory, exports->start + header.e_phoff + i * sizeof segment, &segment,
                         sizeof segment)
        && segment.p_type == PT_LOAD && (segment.p_flags & PF_W)
        && search_for_version (memory, exports->bias + segment.p_vaddr, segment.p_filesz,
                               runtime->version))
      return;
}

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  uint32_t major = 0;

  /* A program that is published as a single file has the runtime within, and exports less. */
  if (stk_dynamic_symbols_find (exports, "coreclr_initialize").address == 0
      && stk_dynamic_symbols_find (exports, "DotNetRuntimeInfo").address == 0)
    return false;

  read_version (runtime, exports);
  for (const char *digit = runtime->version; *digit >= '0' && *digit <= '9'; digit++)
    major = 10 * major + (*digit - '0');
  runtime->is_known = major >= OLDEST_VERSION && major <= NEWEST_VERSION;
  return true;
}

static StkRuntimeStack
walk (const StkRuntimeView *view,
      const StkFrameList *native,
      StkRuntimeFrame *frames,
      uint32_t capacity)
{
  return (StkRuntimeStack){ frames };
}

static bool
is_own_file (const char *name)
{
  return strcmp (name, "libcoreclr.so") == 0 || strcmp (name, "libhostpolicy.so") == 0
         || strcmp (name, "libhostfxr.so") == 0 || strcmp (name, "dotnet") == 0;
}

/* A single file's own code is all managed. */
static bool
is_own_function (const char *name)
{
  return true;
}

/* Most builds are stripped, and leave this to the next two. */
static StkFrameLabel
label_function (const char *name)
{
  return stk_text_has_prefix (name, "WKS::GCHeap::GarbageCollect")
                 || stk_text_has_prefix (name, "SVR::GCHeap::GarbageCollect")
             ? STK_LABEL_GARBAGE_COLLECTION
             : STK_NO_LABEL;
}

static StkFrameLabel
label_file (const char *name)
{
  return stk_text_has_prefix (name, "libclrjit") ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

static StkFrameLabel
label_thread (const char *name)
{
  if (stk_text_has_prefix (name, ".NET BGC") || stk_text_has_prefix (name, ".NET Server GC"))
    return STK_LABEL_GARBAGE_COLLECTION;
  return stk_text_has_prefix (name, ".NET Tiered") ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

const StkRuntimeClass stk_dotnet_class = {
  .name = ".NET",
  .language = "c#",
  .oldest_version = "8",
  .newest_version = "10",
  .is_virtual_machine = true,
  .is_on_machine_stack = true,
  .compiles_everything = true,
  .recognise = recognise,
  .walk = walk,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .label_function = label_function,
  .label_file = label_file,
  .label_thread = label_thread,
};
