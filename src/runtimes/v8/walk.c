/* Lists a thread's JavaScript frames.
 *
 * V8 keeps no list of its own. Each call, in any tier, has a native frame with a frame pointer, and
 * the function in a fixed slot. So this picks those frames out of the unwinder's, and reads their
 * functions many at a time. What an address stands for is worked out once, and then in the memo.
 */
#include "runtimes/v8/private.h"

#define MAX_ARGUMENTS 65536
/* Code without a frame may have pushed a few words since it was called. */
#define MAX_WORDS_OVER_RETURN 12
#define CODE_RANGE_SIZE (128 << 20)
#define THREAD_STACK_SHIFT 22

/* What lies around a frame pointer. */
typedef struct
{
  uint64_t bytecode_offset; /* only in the interpreter */
  uint64_t bytecode;        /* there, and in baseline code */
  uint64_t n_arguments;
  uint64_t function;
  uint64_t context; /* or the type of a frame that is not JavaScript's */
  uint64_t callers_frame;
  uint64_t return_address;
  uint64_t new_target; /* these two where a built-in function is in C++ */
  uint64_t target;
} Slots;

#define SLOTS_BELOW_CALLER offsetof (Slots, new_target)

typedef struct
{
  uint64_t address; /* in the code */
  uint64_t stack_pointer;
  uint64_t function;
  uint64_t bytecode;
  uint64_t bytecode_offset;
  bool is_innermost;
} Call;

/* What the first read finds out about a call. */
typedef struct
{
  uint64_t shared;
  uint64_t instructions; /* the address alone won't do: it is used again for other code */
  uint64_t bytecode_map;
} Facts;

typedef struct
{
  uint8_t buffer[STK_V8_BUFFER_SIZE];
  Call calls[STK_V8_FRAMES_PER_BATCH];
  Facts facts[STK_V8_FRAMES_PER_BATCH];
  StkMemoryRange ranges[3 * STK_V8_FRAMES_PER_BATCH];
  uint8_t shared[STK_V8_FRAMES_PER_BATCH][STK_V8_SHARED_SIZE];
  StkV8Place places[STK_V8_MAX_INLINED];
} Scratch;

_Static_assert(sizeof (Scratch) <= STK_RUNTIME_SCRATCH_SIZE, "the scratch has room");

typedef struct
{
  StkV8Heap heap;
  const StkRuntime *runtime;
  Scratch *scratch;
  StkRuntimeStack stack;
  uint32_t capacity;
} Walk;

/* A function of C++ may have saved such words too, but what they point to is checked later. */
static bool
find_call (const Walk *self, const StkFrameList *native, uint32_t index, Call *call)
{
  uint64_t low = native->stack_pointers[index];
  uint64_t start = native->stack_pointers[index + 1] - SLOTS_BELOW_CALLER;
  Slots slots;

  if (start + offsetof (Slots, context) < low
      || !stk_memory_read (self->heap.memory, start, &slots, sizeof slots))
    return false;

  *call = (Call){ native->ids[index], low, slots.function, .is_innermost = index == 0 };
  if (slots.context == (uint64_t) self->heap.v8->builtin_exit_frame << 1)
    call->function = slots.target;
  else if (start + offsetof (Slots, n_arguments) < low || !stk_v8_is_object (slots.context)
           || slots.n_arguments > MAX_ARGUMENTS)
    return false;
  else if (start >= low && stk_v8_is_object (slots.bytecode))
    {
      call->bytecode = slots.bytecode;
      call->bytecode_offset = slots.bytecode_offset;
    }
  return stk_v8_is_object (call->function);
}

static bool
may_be_interpreted (const Call *call)
{
  return call->bytecode_offset != 0 && stk_v8_is_integer (call->bytecode_offset);
}

static void
read_batch (const Walk *self, uint32_t count)
{
  Scratch *scratch = self->scratch;
  StkMemoryRange *range = scratch->ranges;

  for (const Call *call = scratch->calls; call < scratch->calls + count; call++)
    {
      *range++ = (StkMemoryRange){ call->function - 1 + self->heap.v8->function_shared, 8 };
      *range++ = (StkMemoryRange){ call->address - call->address % 8, 8 };
      *range++ =
          (StkMemoryRange){ (may_be_interpreted (call) ? call->bytecode : call->function) - 1, 8 };
    }
  stk_memory_gather_all (self->heap.memory, scratch->ranges, 3 * count, scratch->facts);

  for (uint32_t i = 0; i < count; i++)
    scratch->ranges[i] = (StkMemoryRange){ scratch->facts[i].shared - 1, STK_V8_SHARED_SIZE };
  stk_memory_gather_all (self->heap.memory, scratch->ranges, count, scratch->shared);
}

static bool
add_frame (Walk *self, const Call *call, uint64_t id, StkV8Place place)
{
  if (self->stack.count == self->capacity)
    {
      self->stack.is_cut = true;
      return false;
    }
  self->stack.frames[self->stack.count++] =
      (StkRuntimeFrame){ id, call->stack_pointer, place.shared, place.position,
                         STK_FRAME_INTERPRETED };
  return true;
}

/* Each of the places at an address has an entry, which says whether another follows. */
static bool
recall_places (Walk *self, const Call *call, uint64_t key)
{
  uint32_t n_before = self->stack.count;

  for (StkMemoValue value; stk_memo_find (self->heap.memo, key, &value);
       key = stk_hash_word (key, 1))
    if (!add_frame (self, call, value.words[0],
                    (StkV8Place){ value.words[1], (int32_t) value.words[2] })
        || value.words[2] >> 32 == 0)
      return true;

  self->stack.count = n_before;
  return false;
}

/* The outermost of the scratch's @count places is in the function with @identity. */
static void
add_places (Walk *self, const Call *call, uint64_t key, uint64_t identity, uint32_t count)
{
  for (uint32_t i = 0; i < count; i++)
    {
      StkV8Place place = self->scratch->places[i];
      uint8_t bytes[STK_V8_SHARED_SIZE];
      bool is_inlined = i + 1 < count;
      uint64_t id;

      if (is_inlined
          && stk_v8_read (&self->heap, &place.shared, bytes, sizeof bytes) != self->heap.v8->shared)
        continue;

      id = stk_v8_get_frame_id (is_inlined ? stk_v8_identify (self->heap.v8, place.shared, bytes)
                                           : identity,
                                place.position);
      stk_memo_add (self->heap.memo, key,
                    (StkMemoValue){ { id, place.shared,
                                      (uint64_t) is_inlined << 32 | (uint32_t) place.position } });
      key = stk_hash_word (key, 1);
      add_frame (self, call, id, place);
    }
}

static uint64_t
get_code_range_key (const Call *call)
{
  return stk_v8_make_key (STK_V8_MEMO_CODE_RANGE, call->stack_pointer >> THREAD_STACK_SHIFT);
}

static uint32_t
find_compiled_places (const Walk *self, const Call *call, uint64_t address, uint64_t shared)
{
  uint64_t code =
      stk_runtime_contains (self->runtime, address) ? 0 : stk_v8_find_code (&self->heap, address);

  if (code == 0)
    return 0;
  stk_memo_add (self->heap.memo, get_code_range_key (call), (StkMemoValue){ { address } });
  return stk_v8_find_places (&self->heap, code, address, shared, call->bytecode,
                             self->scratch->places);
}

/* Many built-in functions have no frame, nor has any function in its first instructions. The frame
 * is then the caller's, and the caller's own address is near the top of the stack.
 */
static bool
add_frameless_caller (Walk *self, const Call *call, uint64_t identity, uint64_t shared)
{
  uint64_t words[MAX_WORDS_OVER_RETURN];
  StkMemoValue known;

  if (!stk_memo_find (self->heap.memo, get_code_range_key (call), &known)
      || !stk_memory_read (self->heap.memory, call->stack_pointer, words, sizeof words))
    return false;

  for (uint32_t i = 0; i < MAX_WORDS_OVER_RETURN; i++)
    {
      uint64_t address = words[i] - 1;
      uint64_t key = stk_hash_word (stk_v8_make_key (STK_V8_MEMO_PLACE, identity), address);
      uint32_t count;

      if (address - known.words[0] + CODE_RANGE_SIZE >= 2 * CODE_RANGE_SIZE)
        continue;
      key = stk_hash_word (key, stk_memory_read_word (self->heap.memory, address - address % 8));
      if (recall_places (self, call, key))
        return true;
      if ((count = find_compiled_places (self, call, address, shared)) > 0)
        {
          add_places (self, call, key, identity, count);
          return true;
        }
    }
  return false;
}

static void
add_call (Walk *self, const Call *call, Facts facts, uint8_t *shared_bytes)
{
  const StkV8Heap *heap = &self->heap;
  const StkV8 *v8 = heap->v8;
  StkV8Place *place = self->scratch->places;
  bool is_interpreted =
      may_be_interpreted (call) && stk_v8_get_type (heap, facts.bytecode_map) == v8->bytecode_array;
  uint64_t identity, key;
  uint32_t count = 0;

  if (stk_v8_get_type (heap, stk_load_u64 (shared_bytes, 0)) != v8->shared
      && stk_v8_read (heap, &facts.shared, shared_bytes, STK_V8_SHARED_SIZE) != v8->shared)
    return;

  identity = stk_v8_identify (v8, facts.shared, shared_bytes);
  key = stk_v8_make_key (STK_V8_MEMO_PLACE, identity);
  key = is_interpreted ? stk_hash_word (key, call->bytecode_offset)
                       : stk_hash_word (stk_hash_word (key, call->address), facts.instructions);
  if (recall_places (self, call, key))
    return;

  *place = (StkV8Place){ facts.shared, STK_V8_NO_POSITION };
  if (is_interpreted)
    place->position = stk_v8_find_bytecode_position (
        heap, call->bytecode, stk_v8_get_integer (call->bytecode_offset) + 1 - v8->bytecode_data);
  else if (stk_v8_find_script (heap, shared_bytes) != 0
           && (count = find_compiled_places (self, call, call->address, facts.shared)) == 0)
    {
      /* That says nothing of the next time, so the memo is not told. */
      if (!call->is_innermost || !add_frameless_caller (self, call, identity, facts.shared))
        add_frame (self, call, stk_v8_get_frame_id (identity, STK_V8_NO_POSITION),
                   (StkV8Place){ facts.shared, STK_V8_NO_POSITION });
      return;
    }
  add_places (self, call, key, identity, count > 0 ? count : 1);
}

StkRuntimeStack
stk_v8_walk (const StkRuntimeView *view,
             const StkFrameList *native,
             StkRuntimeFrame *frames,
             uint32_t capacity)
{
  Walk self = { stk_v8_open_heap (view), view->runtime, view->scratch, { frames }, capacity };
  Scratch *scratch = self.scratch;

  for (uint32_t next = 0; next + 1 < native->count && !self.stack.is_cut;)
    {
      uint32_t count = 0;

      for (; next + 1 < native->count && count < STK_V8_FRAMES_PER_BATCH; next++)
        count += find_call (&self, native, next, &scratch->calls[count]);
      read_batch (&self, count);
      for (uint32_t i = 0; i < count; i++)
        add_call (&self, &scratch->calls[i], scratch->facts[i], scratch->shared[i]);
    }
  return self.stack;
}
