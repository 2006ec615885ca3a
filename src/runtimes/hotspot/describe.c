/* Names a frame: from compiled code to the methods that were inlined there, and from a method and a
 * bytecode to its class, name, file and line.
 */
#include "runtimes/hotspot/code-cache.h"
#include "runtimes/hotspot/private.h"

#include <string.h>

#define HAS_LINE_TABLE 1
#define LONG_LINE_ENTRY 0xff
#define MAX_SCOPE_HEAD 15
#define MAX_CONST_SIZE 128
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

/* A class knows only the name of its file. By convention, the package gives the folders. */
static void
name_file (const StkRuntimeView *view, uint64_t pool, const char *klass, char *file)
{
  const char *slash = strrchr (klass, '/');
  size_t length = slash != NULL ? slash + 1 - klass : 0;
  uint16_t index =
      stk_jvm_read_number (view->memory, pool + stk_jvm_at (view, STK_JVM_POOL_SOURCE), 2);

  memcpy (file, klass, length);
  if (stk_hotspot_read_constant (view, pool, index, file + length, STK_MAX_FILE_NAME_SIZE - length)
      == 0)
    *file = '\0';
}

static bool
name_method (const StkRuntimeView *view,
             uint64_t pool,
             uint16_t index,
             StkFrameDescription *description)
{
  uint64_t klass = stk_jvm_follow (view, pool, STK_JVM_POOL_HOLDER);
  char *name = description->name;
  size_t length = stk_hotspot_read_symbol (view, stk_jvm_follow (view, klass, STK_JVM_KLASS_NAME),
                                           name, STK_MAX_FUNCTION_NAME_SIZE * 3 / 4);

  if (length == 0
      || stk_hotspot_read_constant (view, pool, index, name + length + 1,
                                    STK_MAX_FUNCTION_NAME_SIZE - length - 1)
             == 0)
    return false;

  description->is_hidden = is_hidden (name, name + length + 1);
  name_file (view, pool, name, description->file);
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
