/* Recognises Node, and tells its native functions apart. */
#include "runtimes/v8/v8.h"

#include "runtimes/v8/private.h"

#include <string.h>

/* With pointer compression, as in Electron, it is 0. */
#define FULL_INTEGER_SHIFT 31

_Static_assert(sizeof (StkV8) <= sizeof ((StkRuntime *) 0)->state, "the state has room");

/* V8 exports many of its constants for debuggers. Their names change with a field's C++ type. */
static const struct
{
  size_t member;
  const char *names[3];
} constants[] = {
#define CONSTANT(member, ...)                                                                      \
  {                                                                                                \
    offsetof (StkV8, member), { __VA_ARGS__ }                                                      \
  }
  CONSTANT (bytecode_array, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
  CONSTANT (code, "v8dbg_type_Code__CODE_TYPE"),
  CONSTANT (debug_info, "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE"),
  CONSTANT (instruction_stream, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"),
  CONSTANT (scope_info, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"),
  CONSTANT (script, "v8dbg_type_Script__SCRIPT_TYPE"),
  CONSTANT (shared, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
  CONSTANT (baseline_kind, "v8dbg_CodeKindBaseline"),
  CONSTANT (builtin_exit_frame, "v8dbg_frametype_BuiltinExitFrame"),
  CONSTANT (bytecode_data, "v8dbg_class_BytecodeArray__data__uintptr_t"),
  CONSTANT (deoptimization_inlinings, "v8dbg_DeoptimizationDataInliningPositionsIndex"),
  CONSTANT (deoptimization_literals, "v8dbg_DeoptimizationDataLiteralArrayIndex"),
  CONSTANT (deoptimization_shared,
            "v8dbg_DeoptimizationDataSharedFunctionInfoIndex",
            "v8dbg_DeoptimizationDataWrappedSharedFunctionInfoIndex"),
  CONSTANT (function_shared, "v8dbg_class_JSFunction__shared__SharedFunctionInfo"),
  CONSTANT (scope_first_local, "v8dbg_scopeinfo_idx_first_vars"),
  CONSTANT (shared_flags, "v8dbg_class_SharedFunctionInfo__flags__int"),
  CONSTANT (shared_name,
            "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Object",
            "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
            "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"),
  CONSTANT (shared_script,
            "v8dbg_class_SharedFunctionInfo__script_or_debug_info__HeapObject",
            "v8dbg_class_SharedFunctionInfo__script__Tagged_HeapObject_"),
#undef CONSTANT
};

/* Gives -1 if there is no such variable. */
static int32_t
read_constant (const StkDynamicSymbols *exports, const char *name)
{
  uint64_t address = name != NULL ? stk_dynamic_symbols_find (exports, name).address : 0;
  int32_t value;

  return address != 0 && stk_memory_read (exports->memory, address, &value, sizeof value) ? value
                                                                                          : -1;
}

static bool
read_constants (StkV8 *self, const StkDynamicSymbols *exports)
{
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
    {
      int32_t value = -1;

      for (size_t j = 0; j < sizeof constants[i].names / sizeof (char *) && value < 0; j++)
        value = read_constant (exports, constants[i].names[j]);
      if (value < 0)
        return false;
      *(uint16_t *) ((char *) self + constants[i].member) = value;
    }
  return true;
}

/* What V8 does not export follows from its version. */
static bool
choose_layout (StkV8 *self, const StkDynamicSymbols *exports, int32_t version)
{
  int32_t code_flags = read_constant (exports, "v8dbg_class_Code__flags__uint32_t");

  for (self->bytecodes = stk_v8_bytecodes; self->bytecodes->version != version; self->bytecodes++)
    if (self->bytecodes->version == 0)
      return false;

  self->code_flags = code_flags >= 0 ? code_flags : 48;
  self->code_deoptimization = version < 1200 ? 16 : 8;
  self->bytecode_positions = version < 1200 ? 32 : 24;
  self->wraps_shared = version >= 1300;
  self->lacks_maglev_positions = version == 1306;
  self->has_flags_in_positions = version >= 1400;
  return read_constant (exports, "v8dbg_SmiShiftSize") == FULL_INTEGER_SHIFT
         && read_constants (self, exports);
}

static bool
recognise (StkRuntime *runtime, const StkDynamicSymbols *exports)
{
  int32_t major = read_constant (exports, "_ZN2v88internal7Version6major_E");
  int32_t minor = read_constant (exports, "_ZN2v88internal7Version6minor_E");

  if (major < 0 || minor < 0)
    return false;

  strcpy (runtime->version, "(V8 ");
  stk_text_append_number (runtime->version, sizeof runtime->version, major);
  stk_text_append (runtime->version, sizeof runtime->version, ".");
  stk_text_append_number (runtime->version, sizeof runtime->version, minor);
  stk_text_append (runtime->version, sizeof runtime->version, ")");
  runtime->is_known = major < 100 && minor < 100
                      && choose_layout ((StkV8 *) runtime->state, exports, 100 * major + minor);
  return true;
}

static bool
is_own_file (const char *name)
{
  return stk_text_is_versioned (name, "node") || stk_text_is_versioned (name, "nodejs")
         || stk_text_is_versioned (name, "libnode");
}

static bool
is_own_function (const char *name)
{
  static const char *const prefixes[] = { "v8::", "node::", "Builtins_", "cppgc::", NULL };

  return stk_text_has_any_prefix (name, prefixes);
}

/* Node has libuv, zlib, OpenSSL and others linked in, which do the user's work and are in C. */
static bool
keeps_function (const char *name)
{
  static const char *const others[] = {
    "Builtins_", "napi_", "_", "v8_", "PushAllRegisters", NULL
  };

  return strchr (name, ':') == NULL && strchr (name, '(') == NULL
         && !stk_text_has_any_prefix (name, others) && strcmp (name, "main") != 0;
}

static StkFrameLabel
label_function (const char *name)
{
  static const char *const collectors[] = {
    "ArrayBufferSweeper::Sweeping",
    "ConcurrentMarking::",
    "GCTracer::",
    "Heap::CollectAllAvailableGarbage",
    "Heap::CollectGarbage",
    "Heap::PerformGarbageCollection",
    "IncrementalMarking",
    "MarkCompactCollector::",
    "MemoryAllocator::Unmapper::",
    "MinorGCJob::",
    "MinorMarkSweepCollector::",
    "PageEvacuationJob::",
    "ParallelClearingJob::",
    "PointersUpdatingJob::",
    "Scavenge",
    "Sweeper::",
    "YoungGenerationMarkingJob::",
    NULL,
  };
  static const char *const compilers[] = {
    "BackgroundCompileTask::",
    "BaselineBatchCompiler",
    "Compiler::",
    "Deoptimizer::",
    "OptimizedCompilationJob::",
    "OptimizingCompile",
    "RegExpImpl::Compile",
    "baseline::",
    "compiler::",
    "maglev::",
    "wasm::ExecuteLiftoffCompilation",
    "wasm::WasmCompilationUnit::",
    NULL,
  };

  if (!stk_text_has_prefix (name, "v8::internal::"))
    return STK_NO_LABEL;
  name += strlen ("v8::internal::");
  if (stk_text_has_prefix (name, "(anonymous namespace)::"))
    name += strlen ("(anonymous namespace)::");

  if (stk_text_has_any_prefix (name, collectors))
    return STK_LABEL_GARBAGE_COLLECTION;
  return stk_text_has_any_prefix (name, compilers) ? STK_LABEL_COMPILATION : STK_NO_LABEL;
}

const StkRuntimeClass stk_v8_class = {
  .name = "Node.js",
  .language = "javascript",
  .oldest_version = "20",
  .newest_version = "26",
  .companion_export = "uv_mutex_lock",
  .is_generated_code_machinery = true,
  .is_virtual_machine = true,
  .is_on_machine_stack = true,
  .needs_memo = true,
  .recognise = recognise,
  .walk = stk_v8_walk,
  .describe = stk_v8_describe,
  .is_own_file = is_own_file,
  .is_own_function = is_own_function,
  .keeps_function = keeps_function,
  .label_function = label_function,
};
