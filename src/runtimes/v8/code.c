/* From an address in generated code, or an offset in bytecode, to positions in the source.
 *
 * Bytecode and optimized code each have a table of positions, and that of optimized code says which
 * inlined call a position is in. Baseline code has a table of the lengths that bytecodes became.
 */
#include "runtimes/v8/private.h"

#define HEAP_PAGE_SIZE (256 << 10)
#define STREAM_ALIGNMENT 16
#define STREAM_CODE 8

#define CODE_STREAM 32
#define CODE_SIZE 64
#define CODE_KIND_MASK 15
#define WRAPPER_SHARED 8
#define N_DEOPTIMIZATION_FIELDS 10

/* The first bytecodes are prefixes, which make the next one's operands 2 or 4 bytes wide. */
#define N_PREFIXES 4

typedef struct
{
  uint64_t call; /* as in a table */
  int32_t literal;
} Inlining;

/* An entry has a flag, and then a position and an index of an Inlining, each plus one. */
static int32_t
get_position (uint64_t entry)
{
  return (int32_t) (entry >> 1 & 0x3fffffff) - 1;
}

static int32_t
get_inlining (uint64_t entry)
{
  return (int32_t) (entry >> 31 & 0xffff) - 1;
}

bool
stk_v8_read_unsigned (StkByteStream *table, uint64_t *value)
{
  int byte = 0x80;

  *value = 0;
  for (unsigned shift = 0; shift < 64 && (byte & 0x80); shift += 7)
    {
      if ((byte = stk_byte_stream_next (table)) < 0)
        return false;
      *value |= (uint64_t) (byte & 0x7f) << shift;
    }
  return true;
}

/* Gives the last entry at or before @offset, else the first, or 0. */
static uint64_t
find_entry (const StkV8Heap *self, uint64_t table, int64_t offset)
{
  StkByteStream bytes = stk_v8_open_bytes (self, table, 0);
  uint64_t entry = 0, step, change;

  for (int64_t at = -1;
       stk_v8_read_unsigned (&bytes, &step) && stk_v8_read_unsigned (&bytes, &change);)
    {
      at += (uint32_t) step >> (self->v8->has_flags_in_positions ? 2 : 1);
      if (at > offset && entry != 0)
        break;
      entry += change >> 1 ^ -(change & 1);
    }
  return entry;
}

int32_t
stk_v8_find_bytecode_position (const StkV8Heap *self, uint64_t bytecode, int64_t offset)
{
  uint64_t table = stk_memory_read_word (self->memory, bytecode - 1 + self->v8->bytecode_positions);

  return get_position (find_entry (self, table, offset));
}

/* Returns how many bytes the next bytecode has, or 0. */
static uint32_t
skip_bytecode (const StkV8Bytecodes *known, uint32_t n_known, StkByteStream *bytes)
{
  int bytecode = stk_byte_stream_next (bytes);
  uint32_t growth = 0, size;

  if (bytecode >= 0 && bytecode < N_PREFIXES)
    {
      growth = bytecode % 2 == 0 ? 1 : 3;
      bytecode = stk_byte_stream_next (bytes);
    }
  if ((uint32_t) bytecode >= n_known)
    return 0;

  size = known->sizes[bytecode] - '0' + growth * (known->n_scalable[bytecode] - '0');
  for (uint32_t i = 1; i < size; i++)
    stk_byte_stream_next (bytes);
  return size + (growth != 0);
}

static int32_t
find_baseline_position (const StkV8Heap *self, uint64_t table, uint64_t bytecode, uint64_t offset)
{
  const StkV8Bytecodes *known = self->v8->bytecodes;
  uint32_t n_known = __builtin_strlen (known->sizes);
  StkByteStream lengths = stk_v8_open_bytes (self, table, 0);
  StkByteStream bytes = stk_v8_open_bytes (self, bytecode, 1);
  int64_t at = -1, next = 0;
  uint64_t length;

  /* The first length is the prologue's. */
  bytes.address += self->v8->bytecode_data - STK_V8_ARRAY_DATA;
  for (uint64_t end = 0; stk_v8_read_unsigned (&lengths, &length);)
    {
      if ((end += length) > offset)
        return stk_v8_find_bytecode_position (self, bytecode, at);
      at = next;
      if ((next += skip_bytecode (known, n_known, &bytes)) == at)
        break;
    }
  return STK_V8_NO_POSITION;
}

/* Returns the Code object if an InstructionStream, with this @header, starts at @address. */
static uint64_t
check_stream (const StkV8Heap *self, uint64_t address, const uint8_t *header)
{
  uint64_t code = stk_load_u64 (header, STREAM_CODE);
  uint8_t bytes[CODE_SIZE];

  return stk_v8_is_object (code)
                 && stk_v8_get_type (self, stk_load_u64 (header, 0)) == self->v8->instruction_stream
                 && stk_v8_read (self, &code, bytes, sizeof bytes) == self->v8->code
                 && stk_load_u64 (bytes, CODE_STREAM) == address + 1
             ? code
             : 0;
}

/* A function's own pointer to its code won't do: a loop that was compiled as it ran, or code that
 * has been replaced since, is elsewhere. But instructions follow their object's header.
 */
uint64_t
stk_v8_find_code (const StkV8Heap *self, uint64_t address)
{
  uint64_t end = address - address % STREAM_ALIGNMENT;
  uint64_t first_block = address - address % STK_MEMORY_BLOCK;
  uint64_t key = stk_v8_make_key (STK_V8_MEMO_NO_CODE, first_block);
  uint64_t start = first_block;
  StkMemoValue value;

  for (; stk_memory_read (self->memory, start, self->buffer, STK_MEMORY_BLOCK);
       start -= STK_MEMORY_BLOCK)
    {
      for (uint64_t code; end > start;)
        {
          end -= STREAM_ALIGNMENT;
          if ((code = check_stream (self, end, self->buffer + (end - start))) != 0)
            return code;
        }

      /* WebAssembly, and a copy of the built-in functions, have no headers to find. */
      if (start == first_block
          && stk_memo_find (self->memo, key = stk_hash_bytes (key, self->buffer, 32, 32), &value))
        return 0;
      if (start % HEAP_PAGE_SIZE == 0)
        break;
    }
  stk_memo_add (self->memo, key, (StkMemoValue){ 0 });
  return 0;
}

static uint64_t
get_field (const uint8_t *array, uint32_t index)
{
  return stk_load_u64 (array, STK_V8_ARRAY_DATA + index * sizeof (uint64_t));
}

static uint32_t
find_optimized_places (
    const StkV8Heap *self, uint64_t data, uint64_t entry, uint64_t shared, StkV8Place *places)
{
  const StkV8 *v8 = self->v8;
  uint8_t fields[STK_V8_ARRAY_DATA + N_DEOPTIMIZATION_FIELDS * sizeof (uint64_t)];
  uint64_t owner, inlinings, literals;
  uint32_t count = 0;

  if (stk_v8_read (self, &data, fields, sizeof fields) < 0)
    return 0;
  owner = get_field (fields, v8->deoptimization_shared);
  if ((v8->wraps_shared ? stk_memory_read_word (self->memory, owner - 1 + WRAPPER_SHARED) : owner)
      != shared)
    return 0;

  inlinings = get_field (fields, v8->deoptimization_inlinings) - 1 + STK_V8_ARRAY_DATA;
  literals = get_field (fields, v8->deoptimization_literals) - 1 + STK_V8_ARRAY_DATA;
  for (Inlining inlining; get_inlining (entry) >= 0; entry = inlining.call)
    {
      uint64_t inlined = shared;

      if (count == STK_V8_MAX_INLINED - 1
          || !stk_memory_read (self->memory, inlinings + get_inlining (entry) * sizeof inlining,
                               &inlining, sizeof inlining))
        {
          entry = 0;
          break;
        }
      if (inlining.literal >= 0)
        inlined = stk_memory_read_word (self->memory, literals + inlining.literal * sizeof inlined);
      places[count++] = (StkV8Place){ inlined & ~STK_V8_WEAK_BIT, get_position (entry) };
    }
  places[count++] = (StkV8Place){ shared, get_position (entry) };
  return count;
}

uint32_t
stk_v8_find_places (const StkV8Heap *self,
                    uint64_t code,
                    uint64_t address,
                    uint64_t shared,
                    uint64_t bytecode,
                    StkV8Place places[STK_V8_MAX_INLINED])
{
  const StkV8 *v8 = self->v8;
  uint8_t bytes[CODE_SIZE];
  uint64_t data, table, offset;
  uint32_t count;
  int kind;

  if (stk_v8_read (self, &code, bytes, sizeof bytes) != v8->code)
    return 0;

  data = stk_load_u64 (bytes, v8->code_deoptimization);
  table = stk_load_u64 (bytes, v8->code_deoptimization + sizeof data);
  offset = address - stk_load_u64 (bytes, STK_V8_CODE_START);
  kind = bytes[v8->code_flags] & CODE_KIND_MASK;
  if (kind == v8->baseline_kind + 1 && v8->lacks_maglev_positions
      && (count = stk_v8_find_maglev_places (self, bytes, data, offset, places)) > 0)
    return places[count - 1].shared == shared ? count : 0;
  if (kind != v8->baseline_kind)
    return find_optimized_places (self, data, find_entry (self, table, (int64_t) offset), shared,
                                  places);
  if (data != bytecode)
    return 0;

  places[0] = (StkV8Place){ shared, find_baseline_position (self, table, bytecode, offset) };
  return 1;
}
