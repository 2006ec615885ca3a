/* HotSpot's structures differ with each release and each vendor's build. But it exports tables of
 * their fields and sizes, and this takes from them what the rest of the module needs.
 */
#pragma once

#include "runtimes/runtime.h"

#define STK_HOTSPOT_ABSENT UINT32_MAX

/* Each is a field's offset, a type's size, or a static variable's distance from the start of the
 * library.
 */
typedef enum
{
  STK_JVM_RELEASE,
  STK_JVM_MAJOR_VERSION,
  STK_JVM_CODE_LOW,
  STK_JVM_CODE_HIGH,
  STK_JVM_CODE_HEAPS,
  STK_JVM_INTERPRETER,
  STK_JVM_CALL_STUB_RETURN,
  STK_JVM_THREADS,
  STK_JVM_FLAGS,
  STK_JVM_N_FLAGS,
  STK_JVM_OOP_BASE,
  STK_JVM_OOP_SHIFT,
  STK_JVM_KLASS_BASE,
  STK_JVM_KLASS_SHIFT,
  STK_JVM_THREAD_CLASS,
  STK_JVM_STRING_CLASS,

  STK_JVM_FLAG_SIZE,
  STK_JVM_FLAG_NAME,
  STK_JVM_FLAG_ADDRESS,
  STK_JVM_FLAG_ORIGIN,
  STK_JVM_LIST_LENGTH,
  STK_JVM_LIST_DATA,
  STK_JVM_HEAP_MEMORY,
  STK_JVM_HEAP_MAP,
  STK_JVM_HEAP_SEGMENT_SHIFT,
  STK_JVM_SPACE_LOW,
  STK_JVM_SPACE_HIGH,
  STK_JVM_BLOCK_SIZE,
  STK_JVM_BLOCK_IS_USED,
  STK_JVM_QUEUE_BUFFER,
  STK_JVM_QUEUE_LIMIT,
  STK_JVM_BLOB_SIZE,
  STK_JVM_BLOB_HEADER_SIZE,
  STK_JVM_BLOB_FRAME_SIZE,
  STK_JVM_BLOB_FRAME_COMPLETE,
  STK_JVM_BLOB_DATA,
  STK_JVM_NMETHOD_SIZE,
  STK_JVM_NMETHOD_METHOD,
  STK_JVM_NMETHOD_ID,
  STK_JVM_NMETHOD_STUBS,
  STK_JVM_NMETHOD_ORIGINAL_PC,
  STK_JVM_NMETHOD_PCS,
  STK_JVM_PC_SIZE,
  STK_JVM_PC_OFFSET,
  STK_JVM_PC_SCOPE,
  STK_JVM_METHOD_CONST,
  STK_JVM_CONST_SIZE,
  STK_JVM_CONST_POOL,
  STK_JVM_CONST_WORDS,
  STK_JVM_CONST_FLAGS,
  STK_JVM_CONST_CODE_SIZE,
  STK_JVM_CONST_NAME,
  STK_JVM_POOL_SIZE,
  STK_JVM_POOL_HOLDER,
  STK_JVM_POOL_SOURCE,
  STK_JVM_KLASS_NAME,
  STK_JVM_KLASS_POOL,
  STK_JVM_KLASS_SUPER,
  STK_JVM_SYMBOL_LENGTH,
  STK_JVM_SYMBOL_BODY,
  STK_JVM_THREADS_LENGTH,
  STK_JVM_THREADS_DATA,
  STK_JVM_THREAD_OS,
  STK_JVM_THREAD_STACK_BASE,
  STK_JVM_THREAD_STACK_SIZE,
  STK_JVM_THREAD_ANCHOR,
  STK_JVM_THREAD_OBJECT,
  STK_JVM_THREAD_MONITOR,
  STK_JVM_THREAD_TERMINATED,
  STK_JVM_OS_THREAD_ID,
  STK_JVM_MONITOR_OBJECT,
  STK_JVM_MONITOR_OWNER,
  STK_JVM_ANCHOR_SP,
  STK_JVM_ANCHOR_PC,
  STK_JVM_ANCHOR_FP,
  STK_JVM_WRAPPER_ANCHOR,
  STK_JVM_N_REQUIRED,

  /* Until 22, an nmethod holds its debug information itself. */
  STK_JVM_BLOB_CODE_BEGIN = STK_JVM_N_REQUIRED,
  STK_JVM_NMETHOD_SCOPES_BEGIN,
  STK_JVM_NMETHOD_PCS_END,
  STK_JVM_NMETHOD_METADATA, /* until 24 */
  /* From 23. */
  STK_JVM_BLOB_CODE,
  STK_JVM_NMETHOD_IMMUTABLE,
  STK_JVM_NMETHOD_SCOPES,
  /* From 25. */
  STK_JVM_BLOB_MUTABLE,
  STK_JVM_BLOB_RELOCATION_SIZE,
  /* The first until 20, the second from 21. */
  STK_JVM_KLASS_FIELDS,
  STK_JVM_KLASS_FIELD_STREAM,
  STK_JVM_THREAD_MOUNTED, /* from 19 */
  STK_JVM_THREAD_LOCKS,   /* these three from 21 */
  STK_JVM_LOCKS_FIRST,
  STK_JVM_LOCKS_TOP,
  STK_JVM_THREAD_OWNER_ID, /* from 24 */
  STK_JVM_N_ITEMS
} StkHotSpotItem;

/* Fields of Java's own classes, which the tables don't have. */
typedef enum
{
  STK_JAVA_THREAD_NAME,
  STK_JAVA_THREAD_BLOCKER,
  STK_JAVA_STRING_VALUE,
  STK_JAVA_STRING_CODER,
  STK_JAVA_LOCK_OWNER,
  STK_JAVA_N_FIELDS
} StkJavaField;

typedef struct
{
  uint32_t items[STK_JVM_N_ITEMS];
  uint32_t major_version;
  uint64_t code_low; /* all generated code lies between these */
  uint64_t code_high;
  uint64_t line_switch;
  bool has_narrow_references;
  bool has_narrow_classes;
  bool has_compact_headers;
  bool has_shifted_references; /* generational ZGC keeps its colours in the low bits */
  /* These are learnt later, and are 0 until then. */
  _Atomic uint32_t thread_key;                     /* one more than the pthread_key_t */
  _Atomic uint32_t java_fields[STK_JAVA_N_FIELDS]; /* offsets */
} StkHotSpot;

typedef enum
{
  STK_HOTSPOT_LOADING, /* the tables or the code cache are yet to be set up */
  STK_HOTSPOT_UNKNOWN,
  STK_HOTSPOT_KNOWN,
} StkHotSpotVerdict;

StkHotSpotVerdict stk_hotspot_read_layout (StkHotSpot *self, const StkDynamicSymbols *exports);

static inline const StkHotSpot *
stk_hotspot_get (const StkRuntime *runtime)
{
  return (const StkHotSpot *) runtime->state;
}

static inline uint32_t
stk_jvm_at (const StkRuntimeView *view, StkHotSpotItem item)
{
  return stk_hotspot_get (view->runtime)->items[item];
}

static inline bool
stk_jvm_has (const StkRuntimeView *view, StkHotSpotItem item)
{
  return stk_jvm_at (view, item) != STK_HOTSPOT_ABSENT;
}

/* An unsigned number of @size bytes, or 0 where nothing can be read. */
static inline uint64_t
stk_jvm_read_number (const StkMemory *memory, uint64_t address, size_t size)
{
  uint64_t value = 0;

  return stk_memory_read (memory, address, &value, size) ? value : 0;
}

/* A pointer in the structure at @base, or 0. */
static inline uint64_t
stk_jvm_follow (const StkRuntimeView *view, uint64_t base, StkHotSpotItem field)
{
  return base != 0 ? stk_memory_read_word (view->memory, base + stk_jvm_at (view, field)) : 0;
}

static inline uint64_t
stk_jvm_read_static (const StkRuntimeView *view, StkHotSpotItem variable, size_t size)
{
  return stk_jvm_read_number (view->lasting_memory,
                              view->runtime->start + stk_jvm_at (view, variable), size);
}
