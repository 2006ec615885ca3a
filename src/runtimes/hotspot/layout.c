#include "runtimes/hotspot/layout.h"

#include <string.h>

#define MAX_ENTRIES 8192
#define MAX_ENTRY_SIZE 64
#define NAME_SIZE 96
#define FLAG_ORIGIN_MASK 15
#define ZGC_ALWAYS_GENERATIONAL 24

#define WELL_KNOWN(name) "_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]"

typedef struct
{
  uint8_t item;
  const char *type;
  const char *field; /* NULL for the type's size */
} Wanted;

/* An item that has been renamed or moved has a row for each place. */
static const Wanted wanted[] = {
  { STK_JVM_RELEASE, "Abstract_VM_Version", "_s_vm_release" },
  { STK_JVM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version" },
  { STK_JVM_CODE_LOW, "CodeCache", "_low_bound" },
  { STK_JVM_CODE_HIGH, "CodeCache", "_high_bound" },
  { STK_JVM_CODE_HEAPS, "CodeCache", "_heaps" },
  { STK_JVM_INTERPRETER, "AbstractInterpreter", "_code" },
  { STK_JVM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
  { STK_JVM_THREADS, "ThreadsSMRSupport", "_java_thread_list" },
  { STK_JVM_FLAGS, "JVMFlag", "flags" },
  { STK_JVM_N_FLAGS, "JVMFlag", "numFlags" },
  { STK_JVM_OOP_BASE, "CompressedOops", "_narrow_oop._base" },
  { STK_JVM_OOP_BASE, "CompressedOops", "_base" },
  { STK_JVM_OOP_SHIFT, "CompressedOops", "_narrow_oop._shift" },
  { STK_JVM_OOP_SHIFT, "CompressedOops", "_shift" },
  { STK_JVM_KLASS_BASE, "CompressedKlassPointers", "_narrow_klass._base" },
  { STK_JVM_KLASS_BASE, "CompressedKlassPointers", "_base" },
  { STK_JVM_KLASS_SHIFT, "CompressedKlassPointers", "_narrow_klass._shift" },
  { STK_JVM_KLASS_SHIFT, "CompressedKlassPointers", "_shift" },
  { STK_JVM_THREAD_CLASS, "vmClasses", WELL_KNOWN ("Thread") },
  { STK_JVM_STRING_CLASS, "vmClasses", WELL_KNOWN ("String") },
  { STK_JVM_FLAG_SIZE, "JVMFlag" },
  { STK_JVM_FLAG_NAME, "JVMFlag", "_name" },
  { STK_JVM_FLAG_ADDRESS, "JVMFlag", "_addr" },
  { STK_JVM_FLAG_ORIGIN, "JVMFlag", "_flags" },
  { STK_JVM_LIST_LENGTH, "GrowableArrayBase", "_len" },
  { STK_JVM_LIST_DATA, "GrowableArray<int>", "_data" },
  { STK_JVM_HEAP_MEMORY, "CodeHeap", "_memory" },
  { STK_JVM_HEAP_MAP, "CodeHeap", "_segmap" },
  { STK_JVM_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
  { STK_JVM_SPACE_LOW, "VirtualSpace", "_low" },
  { STK_JVM_SPACE_HIGH, "VirtualSpace", "_high" },
  { STK_JVM_BLOCK_SIZE, "HeapBlock" },
  { STK_JVM_BLOCK_IS_USED, "HeapBlock::Header", "_used" },
  { STK_JVM_QUEUE_BUFFER, "StubQueue", "_stub_buffer" },
  { STK_JVM_QUEUE_LIMIT, "StubQueue", "_buffer_limit" },
  { STK_JVM_BLOB_SIZE, "CodeBlob", "_size" },
  { STK_JVM_BLOB_HEADER_SIZE, "CodeBlob", "_header_size" },
  { STK_JVM_BLOB_FRAME_SIZE, "CodeBlob", "_frame_size" },
  { STK_JVM_BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset" },
  { STK_JVM_BLOB_DATA, "CodeBlob", "_data_offset" },
  { STK_JVM_BLOB_CODE_BEGIN, "CodeBlob", "_code_begin" },
  { STK_JVM_BLOB_CODE, "CodeBlob", "_code_offset" },
  { STK_JVM_BLOB_MUTABLE, "CodeBlob", "_mutable_data" },
  { STK_JVM_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size" },
  { STK_JVM_NMETHOD_SIZE, "nmethod" },
  { STK_JVM_NMETHOD_METHOD, "CompiledMethod", "_method" },
  { STK_JVM_NMETHOD_METHOD, "nmethod", "_method" },
  { STK_JVM_NMETHOD_ID, "nmethod", "_compile_id" },
  { STK_JVM_NMETHOD_STUBS, "nmethod", "_stub_offset" },
  { STK_JVM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset" },
  { STK_JVM_NMETHOD_PCS, "nmethod", "_scopes_pcs_offset" },
  { STK_JVM_NMETHOD_PCS_END, "nmethod", "_dependencies_offset" },
  { STK_JVM_NMETHOD_SCOPES_BEGIN, "CompiledMethod", "_scopes_data_begin" },
  { STK_JVM_NMETHOD_SCOPES, "nmethod", "_scopes_data_offset" },
  { STK_JVM_NMETHOD_METADATA, "nmethod", "_metadata_offset" },
  { STK_JVM_NMETHOD_IMMUTABLE, "nmethod", "_immutable_data" },
  { STK_JVM_PC_SIZE, "PcDesc" },
  { STK_JVM_PC_OFFSET, "PcDesc", "_pc_offset" },
  { STK_JVM_PC_SCOPE, "PcDesc", "_scope_decode_offset" },
  { STK_JVM_METHOD_CONST, "Method", "_constMethod" },
  { STK_JVM_CONST_SIZE, "ConstMethod" },
  { STK_JVM_CONST_POOL, "ConstMethod", "_constants" },
  { STK_JVM_CONST_WORDS, "ConstMethod", "_constMethod_size" },
  { STK_JVM_CONST_FLAGS, "ConstMethod", "_flags" },
  { STK_JVM_CONST_FLAGS, "ConstMethod", "_flags._flags" },
  { STK_JVM_CONST_CODE_SIZE, "ConstMethod", "_code_size" },
  { STK_JVM_CONST_NAME, "ConstMethod", "_name_index" },
  { STK_JVM_POOL_SIZE, "ConstantPool" },
  { STK_JVM_POOL_HOLDER, "ConstantPool", "_pool_holder" },
  { STK_JVM_POOL_SOURCE, "ConstantPool", "_source_file_name_index" },
  { STK_JVM_KLASS_NAME, "Klass", "_name" },
  { STK_JVM_KLASS_SUPER, "Klass", "_super" },
  { STK_JVM_KLASS_POOL, "InstanceKlass", "_constants" },
  { STK_JVM_KLASS_FIELDS, "InstanceKlass", "_fields" },
  { STK_JVM_KLASS_FIELD_STREAM, "InstanceKlass", "_fieldinfo_stream" },
  { STK_JVM_SYMBOL_LENGTH, "Symbol", "_length" },
  { STK_JVM_SYMBOL_BODY, "Symbol", "_body" },
  { STK_JVM_THREADS_LENGTH, "ThreadsList", "_length" },
  { STK_JVM_THREADS_DATA, "ThreadsList", "_threads" },
  { STK_JVM_THREAD_OS, "JavaThread", "_osthread" },
  { STK_JVM_THREAD_OS, "Thread", "_osthread" },
  { STK_JVM_THREAD_STACK_BASE, "JavaThread", "_stack_base" },
  { STK_JVM_THREAD_STACK_SIZE, "JavaThread", "_stack_size" },
  { STK_JVM_THREAD_ANCHOR, "JavaThread", "_anchor" },
  { STK_JVM_THREAD_OBJECT, "JavaThread", "_threadObj" },
  { STK_JVM_THREAD_MOUNTED, "JavaThread", "_vthread" },
  { STK_JVM_THREAD_MONITOR, "JavaThread", "_current_pending_monitor" },
  { STK_JVM_THREAD_TERMINATED, "JavaThread", "_terminated" },
  { STK_JVM_OS_THREAD_ID, "OSThread", "_thread_id" },
  { STK_JVM_MONITOR_OBJECT, "ObjectMonitor", "_object" },
  { STK_JVM_MONITOR_OWNER, "ObjectMonitor", "_owner" },
  { STK_JVM_THREAD_OWNER_ID, "JavaThread", "_monitor_owner_id" },
  { STK_JVM_THREAD_LOCKS, "JavaThread", "_lock_stack" },
  { STK_JVM_LOCKS_FIRST, "LockStack", "_base[0]" },
  { STK_JVM_LOCKS_TOP, "LockStack", "_top" },
  { STK_JVM_ANCHOR_SP, "JavaFrameAnchor", "_last_Java_sp" },
  { STK_JVM_ANCHOR_PC, "JavaFrameAnchor", "_last_Java_pc" },
  { STK_JVM_ANCHOR_FP, "JavaFrameAnchor", "_last_Java_fp" },
  { STK_JVM_WRAPPER_ANCHOR, "JavaCallWrapper", "_anchor" },
};

/* One of the exported tables, and the places of its columns. */
typedef struct
{
  uint64_t address;
  uint64_t stride;
  uint64_t type;
  uint64_t value;
  /* These are 0 in the table of sizes. */
  uint64_t field;
  uint64_t is_static;
  uint64_t static_address;
} Table;

static uint64_t
read_export (const StkDynamicSymbols *exports, const char *name)
{
  return stk_memory_read_word (exports->memory, stk_dynamic_symbols_find (exports, name).address);
}

/* Gives "" for what is no string of the library's. */
static void
read_name (const StkDynamicSymbols *exports, uint64_t address, char name[NAME_SIZE])
{
  size_t size = NAME_SIZE - 1;

  if (address < exports->start || address > exports->end - NAME_SIZE
      || (!stk_memory_read (exports->memory, address, name, size)
          && !stk_memory_read (exports->memory, address, name,
                               size = stk_memory_range_clip (address, size).size)))
    size = 0;
  name[size] = '\0';
}

static bool
is_sane (const Table *table)
{
  const uint64_t columns = table->type | table->value | table->field | table->static_address;

  return table->stride <= MAX_ENTRY_SIZE && table->stride > 0 && columns < MAX_ENTRY_SIZE
         && columns % sizeof (uint64_t) == 0
         && table->is_static <= MAX_ENTRY_SIZE - sizeof (int32_t);
}

static void
take_entry (StkHotSpot *self,
            const StkDynamicSymbols *exports,
            const Table *table,
            const char *entry)
{
  char type[NAME_SIZE], field[NAME_SIZE] = "";
  bool has_fields = table->field != 0;

  read_name (exports, stk_load_u64 (entry, table->type), type);
  for (const Wanted *row = wanted; row < wanted + sizeof wanted / sizeof *wanted; row++)
    {
      if (*row->type != *type || (row->field != NULL) != has_fields
          || strcmp (row->type, type) != 0)
        continue;
      if (has_fields && *field == '\0')
        read_name (exports, stk_load_u64 (entry, table->field), field);
      if (has_fields && strcmp (row->field, field) != 0)
        continue;

      if (!has_fields || stk_load_i32 (entry, table->is_static) == 0)
        self->items[row->item] = stk_load_u64 (entry, table->value);
      else if (stk_load_u64 (entry, table->static_address) - exports->start
               < exports->end - exports->start)
        self->items[row->item] = stk_load_u64 (entry, table->static_address) - exports->start;
    }
}

/* Returns whether it has any entry. */
static bool
read_table (StkHotSpot *self, const StkDynamicSymbols *exports, const Table *table)
{
  char entry[MAX_ENTRY_SIZE] = { 0 };
  uint32_t i = 0;

  for (; i < MAX_ENTRIES && table->address != 0 && is_sane (table)
         && stk_memory_read (exports->memory, table->address + i * table->stride, entry,
                             table->stride)
         && stk_load_u64 (entry, table->type) != 0;
       i++)
    take_entry (self, exports, table, entry);
  return i > 0;
}

static bool
read_fields (StkHotSpot *self, const StkDynamicSymbols *exports)
{
  const Table table = {
    .address = read_export (exports, "gHotSpotVMStructs"),
    .stride = read_export (exports, "gHotSpotVMStructEntryArrayStride"),
    .type = read_export (exports, "gHotSpotVMStructEntryTypeNameOffset"),
    .value = read_export (exports, "gHotSpotVMStructEntryOffsetOffset"),
    .field = read_export (exports, "gHotSpotVMStructEntryFieldNameOffset"),
    .is_static = read_export (exports, "gHotSpotVMStructEntryIsStaticOffset"),
    .static_address = read_export (exports, "gHotSpotVMStructEntryAddressOffset"),
  };

  return table.field != 0 && read_table (self, exports, &table);
}

static bool
read_sizes (StkHotSpot *self, const StkDynamicSymbols *exports)
{
  const Table table = {
    .address = read_export (exports, "gHotSpotVMTypes"),
    .stride = read_export (exports, "gHotSpotVMTypeEntryArrayStride"),
    .type = read_export (exports, "gHotSpotVMTypeEntryTypeNameOffset"),
    .value = read_export (exports, "gHotSpotVMTypeEntrySizeOffset"),
  };

  return read_table (self, exports, &table);
}

static bool
has (const StkHotSpot *self, StkHotSpotItem item)
{
  return self->items[item] != STK_HOTSPOT_ABSENT;
}

static uint64_t
read_static (const StkHotSpot *self,
             const StkDynamicSymbols *exports,
             StkHotSpotItem item,
             size_t size)
{
  return has (self, item)
             ? stk_jvm_read_number (exports->memory, exports->start + self->items[item], size)
             : 0;
}

static bool
is_complete (const StkHotSpot *self)
{
  for (StkHotSpotItem item = 0; item < STK_JVM_N_REQUIRED; item++)
    if (!has (self, item))
      return false;

  return (has (self, STK_JVM_NMETHOD_IMMUTABLE)
              ? has (self, STK_JVM_BLOB_CODE) && has (self, STK_JVM_NMETHOD_SCOPES)
              : has (self, STK_JVM_BLOB_CODE_BEGIN) && has (self, STK_JVM_NMETHOD_SCOPES_BEGIN)
                    && has (self, STK_JVM_NMETHOD_PCS_END))
         && (has (self, STK_JVM_NMETHOD_METADATA)
             || (has (self, STK_JVM_BLOB_MUTABLE) && has (self, STK_JVM_BLOB_RELOCATION_SIZE)))
         && (has (self, STK_JVM_KLASS_FIELDS) || has (self, STK_JVM_KLASS_FIELD_STREAM));
}

typedef struct
{
  const char *name;
  uint64_t address; /* 0 if this release has no such flag */
  bool value;
  bool is_default;
} Flag;

static void
find_flags (const StkHotSpot *self, const StkDynamicSymbols *exports, Flag *flags, size_t n_flags)
{
  const StkMemory *memory = exports->memory;
  uint64_t entry = read_static (self, exports, STK_JVM_FLAGS, 8);
  uint64_t count = read_static (self, exports, STK_JVM_N_FLAGS, 8);
  char name[NAME_SIZE];

  for (uint64_t i = 0; i < count && i < MAX_ENTRIES; i++, entry += self->items[STK_JVM_FLAG_SIZE])
    {
      read_name (exports, stk_memory_read_word (memory, entry + self->items[STK_JVM_FLAG_NAME]),
                 name);
      for (Flag *flag = flags; flag < flags + n_flags; flag++)
        if (strcmp (name, flag->name) == 0)
          {
            flag->address =
                stk_memory_read_word (memory, entry + self->items[STK_JVM_FLAG_ADDRESS]);
            flag->value = stk_jvm_read_number (memory, flag->address, 1) != 0;
            flag->is_default =
                (stk_jvm_read_number (memory, entry + self->items[STK_JVM_FLAG_ORIGIN], 4)
                 & FLAG_ORIGIN_MASK)
                == 0;
          }
    }
}

/* They are settled before the code cache is made. */
static void
read_flags (StkHotSpot *self, const StkDynamicSymbols *exports)
{
  enum
  {
    LINES,
    UNLOCKED,
    NARROW_REFERENCES,
    NARROW_CLASSES,
    COMPACT_HEADERS,
    ZGC,
    GENERATIONAL,
    N_FLAGS
  };
  Flag flags[N_FLAGS] = {
    [LINES] = { "DebugNonSafepoints" },
    [UNLOCKED] = { "UnlockDiagnosticVMOptions" },
    [NARROW_REFERENCES] = { "UseCompressedOops" },
    [NARROW_CLASSES] = { "UseCompressedClassPointers", .value = true },
    [COMPACT_HEADERS] = { "UseCompactObjectHeaders" },
    [ZGC] = { "UseZGC" },
    [GENERATIONAL] = { "ZGenerational", .value = self->major_version >= ZGC_ALWAYS_GENERATIONAL },
  };

  find_flags (self, exports, flags, N_FLAGS);
  /* No interface of the JVM shows a diagnostic flag that is locked. */
  if (flags[LINES].is_default && !flags[UNLOCKED].value)
    self->line_switch = flags[LINES].address;
  self->has_narrow_references = flags[NARROW_REFERENCES].value;
  self->has_narrow_classes = flags[NARROW_CLASSES].value;
  self->has_compact_headers = flags[COMPACT_HEADERS].value;
  self->has_shifted_references = flags[ZGC].value && flags[GENERATIONAL].value;
}

StkHotSpotVerdict
stk_hotspot_read_layout (StkHotSpot *self, const StkDynamicSymbols *exports)
{
  for (StkHotSpotItem item = 0; item < STK_JVM_N_ITEMS; item++)
    self->items[item] = STK_HOTSPOT_ABSENT;

  /* The library's constructors fill the tables in. */
  if (!read_fields (self, exports) || !read_sizes (self, exports))
    return STK_HOTSPOT_LOADING;

  self->major_version = read_static (self, exports, STK_JVM_MAJOR_VERSION, 4);
  self->code_low = read_static (self, exports, STK_JVM_CODE_LOW, 8);
  self->code_high = read_static (self, exports, STK_JVM_CODE_HIGH, 8);
  if (has (self, STK_JVM_CODE_LOW) && (self->code_low == 0 || self->code_high == 0))
    return STK_HOTSPOT_LOADING;
  if (!is_complete (self))
    return STK_HOTSPOT_UNKNOWN;

  read_flags (self, exports);
  return STK_HOTSPOT_KNOWN;
}
