#include "runtimes/hotspot/code-cache.h"

#define FREE_SEGMENT 0xff
#define MAX_HOPS 4096
#define MAX_FRAME_WORDS (1 << 20)

static uint64_t
read_field (const StkRuntimeView *view, uint64_t base, StkHotSpotItem field, size_t size)
{
  return stk_jvm_read_number (view->lasting_memory, base + stk_jvm_at (view, field), size);
}

static StkCodeHeap
read_heap (const StkRuntimeView *view, uint64_t heap)
{
  uint64_t memory = heap + stk_jvm_at (view, STK_JVM_HEAP_MEMORY);
  uint64_t low = read_field (view, memory, STK_JVM_SPACE_LOW, 8);
  uint64_t high = read_field (view, memory, STK_JVM_SPACE_HIGH, 8);
  uint64_t map = heap + stk_jvm_at (view, STK_JVM_HEAP_MAP);
  StkCodeHeap self = {
    .map = read_field (view, map, STK_JVM_SPACE_LOW, 8),
    .segment_shift = read_field (view, heap, STK_JVM_HEAP_SEGMENT_SHIFT, 4) % 32,
  };
  /* A heap grows a moment before its map. */
  uint64_t mapped = (read_field (view, map, STK_JVM_SPACE_HIGH, 8) - self.map)
                    << self.segment_shift;

  self.used = (StkMemoryRange){ low, high - low < mapped ? high - low : mapped };
  return self;
}

bool
stk_code_cache_init (StkCodeCache *self, const StkRuntimeView *view)
{
  uint64_t interpreter = stk_jvm_read_static (view, STK_JVM_INTERPRETER, 8);
  uint64_t list = stk_jvm_read_static (view, STK_JVM_CODE_HEAPS, 8);
  uint64_t heaps, n_heaps;

  self->view = view;
  self->call_stub_return = stk_jvm_read_static (view, STK_JVM_CALL_STUB_RETURN, 8);
  if (interpreter == 0 || list == 0 || self->call_stub_return == 0)
    return false;

  self->interpreter = (StkMemoryRange){ read_field (view, interpreter, STK_JVM_QUEUE_BUFFER, 8),
                                        read_field (view, interpreter, STK_JVM_QUEUE_LIMIT, 4) };
  heaps = read_field (view, list, STK_JVM_LIST_DATA, 8);
  n_heaps = read_field (view, list, STK_JVM_LIST_LENGTH, 4);
  self->n_heaps = n_heaps < STK_MAX_CODE_HEAPS ? n_heaps : STK_MAX_CODE_HEAPS;
  for (uint32_t i = 0; i < self->n_heaps; i++)
    self->heaps[i] = read_heap (
        view, stk_memory_read_word (view->lasting_memory, heaps + i * sizeof (uint64_t)));
  return true;
}

static const StkCodeHeap *
find_heap (const StkCodeCache *self, uint64_t address, size_t size)
{
  for (const StkCodeHeap *heap = self->heaps; heap < self->heaps + self->n_heaps; heap++)
    if (stk_memory_range_contains (heap->used, (StkMemoryRange){ address, size }))
      return heap;
  return NULL;
}

bool
stk_code_cache_read (const StkCodeCache *self, uint64_t address, void *buffer, size_t size)
{
  return find_heap (self, address, size) != NULL
         && stk_memory_read (self->view->lasting_memory, address, buffer, size);
}

/* Returns the address of the block that holds @pc, or 0. */
static uint64_t
find_block (const StkCodeCache *self, uint64_t pc)
{
  const StkCodeHeap *heap = find_heap (self, pc, 1);
  uint64_t segment;
  uint8_t hop;

  if (heap == NULL)
    return 0;

  segment = (pc - heap->used.address) >> heap->segment_shift;
  for (uint32_t i = 0; i < MAX_HOPS; i++, segment -= hop)
    {
      if (!stk_memory_read (self->view->lasting_memory, heap->map + segment, &hop, 1)
          || hop == FREE_SEGMENT || hop > segment)
        return 0;
      if (hop == 0)
        return heap->used.address + (segment << heap->segment_shift);
    }
  return 0;
}

static int32_t
get_int (const StkRuntimeView *view, const char *header, StkHotSpotItem field)
{
  return stk_load_i32 (header, stk_jvm_at (view, field));
}

bool
stk_code_cache_find_blob (const StkCodeCache *self, uint64_t pc, StkCodeBlob *blob)
{
  const StkRuntimeView *view = self->view;
  uint32_t block_size = stk_jvm_at (view, STK_JVM_BLOCK_SIZE);
  uint32_t nmethod_size = stk_jvm_at (view, STK_JVM_NMETHOD_SIZE);
  uint64_t block = find_block (self, pc);
  char bytes[STK_MAX_BLOB_HEADER_SIZE];
  const char *header = bytes + block_size;
  uint32_t frame_words;

  if (block == 0 || !stk_code_cache_read (self, block, bytes, block_size + nmethod_size)
      || bytes[stk_jvm_at (view, STK_JVM_BLOCK_IS_USED)] == 0)
    return false;

  blob->address = block + block_size;
  blob->code = stk_jvm_has (view, STK_JVM_BLOB_CODE_BEGIN)
                   ? stk_load_u64 (header, stk_jvm_at (view, STK_JVM_BLOB_CODE_BEGIN))
                   : blob->address + get_int (view, header, STK_JVM_BLOB_CODE);
  /* These two have shrunk from 32 bits to 16. */
  blob->frame_complete = blob->code + (int16_t) get_int (view, header, STK_JVM_BLOB_FRAME_COMPLETE);
  blob->is_nmethod = (uint16_t) get_int (view, header, STK_JVM_BLOB_HEADER_SIZE) == nmethod_size;
  frame_words = get_int (view, header, STK_JVM_BLOB_FRAME_SIZE);
  blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof (uint64_t) : 0;
  blob->compile_id = get_int (view, header, STK_JVM_NMETHOD_ID);
  blob->stubs = blob->address + get_int (view, header, STK_JVM_NMETHOD_STUBS);
  blob->original_pc = get_int (view, header, STK_JVM_NMETHOD_ORIGINAL_PC);
  return pc >= blob->code && pc <= blob->address + get_int (view, header, STK_JVM_BLOB_SIZE);
}
