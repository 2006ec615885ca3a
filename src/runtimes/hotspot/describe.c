/* Names a frame: from compiled code to the methods that were inlined there, and from a method and a
 * bytecode to its class, name, file and line.
 */
#include "runtimes/hotspot/code-cache.h"
#include "runtimes/hotspot/private.h"
#include "runtimes/reading.h"

#include <string.h>

#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define MAX_SCOPE_HEAD 15
#define MAX_CONST_SIZE 128
#define SYMBOL_START_SIZE 128
#define NO_BYTECODE (-1)

/* Where an nmethod has its debug information. */
typedef struct
{
  uint64_t method;
  uint32_t compile_id;
  uint64_t
      pcs; /* sorted records, each the end of some instructions and the offset of their scope */
  uint64_t pcs_end;
  uint64_t scopes;
  uint64_t metadata; /* the methods that scopes refer to */
} DebugInfo;

typedef struct
{
  uint64_t method;
  int32_t bytecode;
  uint32_t outer; /* the offset of the scope that this one was inlined into, or 0 */
} Scope;

static bool
read_debug_info (const StkRuntimeView *view, uint64_t nmethod, DebugInfo *info)
{
  const char *header = view->scratch;
  bool is_apart = stk_jvm_has (view, STK_JVM_NMETHOD_IMMUTABLE);
  uint64_t base;

  if (!stk_memory_read (view->memory, nmethod, view->scratch,
                        stk_jvm_at (view, STK_JVM_NMETHOD_SIZE)))
    return false;

#define INT(field) stk_load_i32 (header, stk_jvm_at (view, field))
#define POINTER(field) stk_load_u64 (header, stk_jvm_at (view, field))
  base = is_apart ? POINTER (STK_JVM_NMETHOD_IMMUTABLE) : nmethod;
  info->method = POINTER (STK_JVM_NMETHOD_METHOD);
  info->compile_id = INT (STK_JVM_NMETHOD_ID);
  info->pcs = base + INT (STK_JVM_NMETHOD_PCS);
  info->pcs_end = base + INT (is_apart ? STK_JVM_NMETHOD_SCOPES : STK_JVM_NMETHOD_PCS_END);
  info->scopes = is_apart ? info->pcs_end : POINTER (STK_JVM_NMETHOD_SCOPES_BEGIN);
  if (!is_apart)
    info->metadata = nmethod + INT (STK_JVM_NMETHOD_METADATA);
  else if (stk_jvm_has (view, STK_JVM_NMETHOD_METADATA))
    info->metadata = nmethod + INT (STK_JVM_BLOB_DATA) + (uint16_t) INT (STK_JVM_NMETHOD_METADATA);
  else
    info->metadata = POINTER (STK_JVM_BLOB_MUTABLE) + INT (STK_JVM_BLOB_RELOCATION_SIZE);
#undef INT
#undef POINTER
  return info->pcs <= info->pcs_end;
}

/* Returns the offset of the scope of the instruction that ends at @pc_offset, or 0. An interrupt
 * comes after the instruction that took the time, so that is right for a sample too.
 */
static uint32_t
find_scope (const StkRuntimeView *view, const DebugInfo *info, int32_t pc_offset)
{
  const uint64_t size = stk_jvm_at (view, STK_JVM_PC_SIZE);
  const uint32_t offset_field = stk_jvm_at (view, STK_JVM_PC_OFFSET);
  uint64_t first = 0, last = (info->pcs_end - info->pcs) / size;
  const char *record = view->scratch;

  while ((last - first) * size > STK_MEMORY_BLOCK)
    {
      uint64_t middle = first + (last - first) / 2;

      if ((int32_t) stk_jvm_read_number (view->memory, info->pcs + middle * size + offset_field, 4)
          < pc_offset)
        first = middle + 1;
      else
        last = middle + 1;
    }

  if (first == last
      || !stk_memory_read (view->memory, info->pcs + first * size, view->scratch,
                           (last - first) * size))
    return 0;
  for (; first < last; first++, record += size)
    if (stk_load_i32 (record, offset_field) >= pc_offset)
      return stk_load_i32 (record, stk_jvm_at (view, STK_JVM_PC_SCOPE));
  return 0;
}

static Scope
read_scope (const StkRuntimeView *view, const DebugInfo *info, uint32_t offset)
{
  uint8_t bytes[MAX_SCOPE_HEAD];
  StkPackedReader reader;
  Scope scope = { info->method, NO_BYTECODE };
  uint32_t index;

  if (offset == 0)
    return scope;

  reader = stk_packed_reader_open (view, info->scopes + offset, bytes, sizeof bytes);
  scope.outer = stk_packed_reader_next (&reader);
  index = stk_packed_reader_next (&reader);
  scope.bytecode = (int32_t) (stk_packed_reader_next (&reader) - 1);
  scope.method =
      stk_memory_read_word (view->memory, info->metadata + (index - 1) * sizeof (uint64_t));
  /* A scope is written after its outer one. */
  if (scope.outer >= offset)
    scope.outer = 0;
  return scope;
}

static uint32_t
next_signed (StkPackedReader *reader)
{
  uint32_t value = stk_packed_reader_next (reader);

  return value >> 1 ^ -(value & 1);
}

/* The table has steps in the bytecode and the line, in any order. */
static void
find_line (StkPackedReader table, int32_t bytecode, StkFrameDescription *description)
{
  uint32_t start = 0, line = 0;
  int64_t best_start = -1;

  while (table.at < table.end && *table.at != 0)
    {
      uint8_t steps = *table.at++;

      start += steps == LONG_LINE_ENTRY ? next_signed (&table) : steps >> 3;
      line += steps == LONG_LINE_ENTRY ? next_signed (&table) : steps & 7;
      if (description->first_line == 0 || line < description->first_line)
        description->first_line = line;
      if (start > best_start && (int64_t) start <= (bytecode > 0 ? bytecode : 0))
        {
          best_start = start;
          description->line = line;
        }
    }
}

/* Java's own stack traces leave these out too: the classes that are made for lambdas and method
 * handles, whose names end in an address.
 */
static bool
is_hidden (const char *klass, const char *method)
{
  static const char invoke[] = "java/lang/invoke/";
  const char *plus = strrchr (klass, '+');
  const char *nested = strrchr (klass, '$');

  if (plus != NULL && strncmp (plus, "+0x", 3) == 0)
    return true;
  if (strncmp (klass, invoke, strlen (invoke)) != 0)
    return false;
  return (nested != NULL && strcmp (nested, "$Holder") == 0)
         || (strcmp (klass + strlen (invoke), "MethodHandle") == 0
             && (strncmp (method, "linkTo", 6) == 0 || strcmp (method, "invokeBasic") == 0));
}

enum
{
  CLASS_NAME,
  METHOD_NAME,
  FILE_NAME,
  N_NAMES
};

static StkMemoryRange
locate_constant (const StkRuntimeView *view, uint64_t pool, uint16_t index)
{
  return (StkMemoryRange){ pool + stk_jvm_at (view, STK_JVM_POOL_SIZE) + index * sizeof (uint64_t),
                           sizeof (uint64_t) };
}

/* A new frame's cost is its system calls, so the three Symbols are sought together. */
static void
find_symbols (const StkRuntimeView *view,
              uint64_t pool,
              uint16_t name_index,
              uint64_t symbols[N_NAMES])
{
  struct
  {
    uint64_t klass;
    uint16_t file_index;
  } head = { 0 };
  StkMemoryRange ranges[N_NAMES] = {
    { pool + stk_jvm_at (view, STK_JVM_POOL_HOLDER), sizeof head.klass },
    { pool + stk_jvm_at (view, STK_JVM_POOL_SOURCE), sizeof head.file_index },
  };

  stk_memory_gather_all (view->memory, ranges, 2, &head);
  ranges[CLASS_NAME] =
      (StkMemoryRange){ head.klass + stk_jvm_at (view, STK_JVM_KLASS_NAME), sizeof (uint64_t) };
  ranges[METHOD_NAME] = locate_constant (view, pool, name_index);
  ranges[FILE_NAME] = locate_constant (view, pool, head.file_index);
  stk_memory_gather_all (view->memory, ranges, N_NAMES, symbols);
  if (head.file_index == 0)
    symbols[FILE_NAME] = 0;
}

/* As stk_hotspot_read_symbol(), if the Symbol's first bytes are at @start already. */
static size_t
copy_symbol (
    const StkRuntimeView *view, uint64_t symbol, const char *start, char *text, size_t size)
{
  size_t length = (uint16_t) stk_load_i32 (start, stk_jvm_at (view, STK_JVM_SYMBOL_LENGTH));
  uint32_t body = stk_jvm_at (view, STK_JVM_SYMBOL_BODY);

  if (length == 0 || length >= size || body + length > SYMBOL_START_SIZE)
    return stk_hotspot_read_symbol (view, symbol, text, size);
  *(char *) mempcpy (text, start + body, length) = '\0';
  return length;
}

static bool
name_method (const StkRuntimeView *view,
             uint64_t pool,
             uint16_t index,
             StkFrameDescription *description)
{
  char (*starts)[SYMBOL_START_SIZE] = view->scratch;
  char *name = description->name, *file = description->file;
  StkMemoryRange ranges[N_NAMES];
  uint64_t symbols[N_NAMES];
  size_t length, folders;

  find_symbols (view, pool, index, symbols);
  for (int i = 0; i < N_NAMES; i++)
    ranges[i] = (StkMemoryRange){ symbols[i], SYMBOL_START_SIZE };
  stk_memory_gather_all (view->memory, ranges, N_NAMES, starts);

  length = copy_symbol (view, symbols[CLASS_NAME], starts[CLASS_NAME], name,
                        STK_MAX_FUNCTION_NAME_SIZE * 3 / 4);
  if (length == 0
      || copy_symbol (view, symbols[METHOD_NAME], starts[METHOD_NAME], name + length + 1,
                      STK_MAX_FUNCTION_NAME_SIZE - length - 1)
             == 0)
    return false;

  /* A class knows only the name of its file. By convention, the package gives the folders. */
  folders = strrchr (name, '/') != NULL ? strrchr (name, '/') + 1 - name : 0;
  memcpy (file, name, folders);
  if (copy_symbol (view, symbols[FILE_NAME], starts[FILE_NAME], file + folders,
                   STK_MAX_FILE_NAME_SIZE - folders)
      == 0)
    *file = '\0';

  description->is_hidden = is_hidden (name, name + length + 1);
  for (size_t i = 0; i <= length; i++)
    if (name[i] == '/' || name[i] == '\0')
      name[i] = '.';
  return true;
}

static bool
describe_method (const StkRuntimeView *view, Scope scope, StkFrameDescription *description)
{
  uint64_t constant = stk_jvm_follow (view, scope.method, STK_JVM_METHOD_CONST);
  uint32_t header_size = stk_jvm_at (view, STK_JVM_CONST_SIZE);
  char header[MAX_CONST_SIZE + sizeof (int32_t)] = { 0 };
  uint64_t table, size;

  if (header_size > MAX_CONST_SIZE
      || !stk_memory_read (view->memory, constant, header, header_size))
    return false;

#define INT(field) stk_load_i32 (header, stk_jvm_at (view, field))
  table = header_size + (uint16_t) INT (STK_JVM_CONST_CODE_SIZE);
  size = (uint32_t) INT (STK_JVM_CONST_WORDS) * sizeof (uint64_t) - table;
  description->line = description->first_line = 0;
  description->needs_qualifying = false;
  if (INT (STK_JVM_CONST_FLAGS) & HAS_LINE_TABLE)
    find_line (
        stk_packed_reader_open (view, constant + table, view->scratch,
                                size < STK_RUNTIME_SCRATCH_SIZE ? size : STK_RUNTIME_SCRATCH_SIZE),
        scope.bytecode, description);
  return name_method (view, stk_load_u64 (header, stk_jvm_at (view, STK_JVM_CONST_POOL)),
                      INT (STK_JVM_CONST_NAME), description);
#undef INT
}

bool
stk_hotspot_describe (const StkRuntimeView *view,
                      const StkRuntimeFrame *frame,
                      StkFrameDescription *description)
{
  DebugInfo info;
  Scope scope;

  if (frame->code & STK_JVM_IS_METHOD)
    return describe_method (view, (Scope){ frame->code - STK_JVM_IS_METHOD, frame->instruction },
                            description);
  /* Seen from outside, another compilation may have taken its place by now. */
  if (!read_debug_info (view, frame->code, &info)
      || stk_hotspot_make_compiled_frame (frame->code, info.compile_id, frame->instruction).id
             != frame->id)
    return false;

  scope = read_scope (view, &info,
                      frame->instruction > 0 ? find_scope (view, &info, frame->instruction)
                                             : -(uint32_t) frame->instruction);
  if (scope.outer != 0)
    description->outer =
        stk_hotspot_make_compiled_frame (frame->code, info.compile_id, (int32_t) -scope.outer);
  return describe_method (view, scope, description);
}
