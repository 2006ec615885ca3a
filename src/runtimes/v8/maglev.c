/* In V8 13.6, which is Node 24's, the middle tier leaves its table of positions empty, and so the
 * functions that it has inlined would vanish into their caller.
 *
 * But such code can be deoptimized at each call, and at each of its many checks. Either has a
 * "translation": a list of the interpreter's frames that the code stands for, with their values. A
 * table of safepoints leads there from a call, and a jump to an exit from a check.
 */
#include "runtimes/v8/private.h"

#include <elf.h>

#define CODE_INSTRUCTIONS_SIZE 56

/* Places in the deoptimization data. Each entry has three, and its translation is in the second. */
#define DATA_TRANSLATIONS 0
#define DATA_BYTECODE_ARRAYS 2
#define DATA_FIRST_EXIT 9
#define DATA_N_CHECKS 10
#define DATA_FIRST_ENTRY 12

/* On x86-64. */
#define EXIT_SIZE 4
#define JUMP_SIZE 6
#define MAX_DISTANCE_TO_CHECK 256

#define LAST_INTERPRETED_FRAME 1
#define BEGIN_WITHOUT_FEEDBACK 14
#define BEGIN_WITH_FEEDBACK 15
/* Copies steps from the same place in an earlier translation. Higher opcodes include the count. */
#define MATCH_PREVIOUS 44
#define MAX_OPERANDS 6
#define MAX_STEPS 65536

static const char operand_counts[MATCH_PREVIOUS + 2] =
    "643321343331003311101111111111111111101111121";

typedef struct
{
  int opcode;
  uint64_t operands[MAX_OPERANDS]; /* a signed one has its sign in the lowest bit */
} Step;

typedef struct
{
  StkByteStream own;
  StkByteStream earlier;
  uint64_t n_matching; /* still to be taken from the earlier one */
  uint64_t n_behind;   /* steps of the earlier one that have been replaced, and not yet skipped */
} Translation;

static uint32_t
read_little_endian (StkByteStream *bytes, uint32_t size)
{
  uint32_t value = 0;

  for (uint32_t i = 0; i < size; i++)
    {
      uint32_t byte = stk_byte_stream_next (bytes) & 0xff;

      value |= i < sizeof value ? byte << 8 * i : 0;
    }
  return value;
}

/* Gives the index of the entry for the call that returns to @offset, or -1. */
static int64_t
find_safepoint (const StkV8Heap *heap, uint64_t table, uint32_t offset)
{
  struct
  {
    uint32_t n_slots;
    uint32_t count;
    uint32_t format; /* a flag, and three bits for the size of each field */
    uint32_t n_tagged_slots;
  } header;
  uint32_t offset_size, index_size, rest_size;
  StkByteStream bytes = { heap->memory, heap->buffer, table + sizeof header };

  if (!stk_memory_read (heap->memory, table, &header, sizeof header) || !(header.format & 1))
    return -1;

  offset_size = header.format >> 4 & 7;
  index_size = header.format >> 7 & 7;
  rest_size = offset_size + 1 + (header.format >> 1 & 7);
  bytes.n_unread = (uint64_t) header.count * (offset_size + index_size + rest_size);
  for (uint32_t i = 0; i < header.count && i < MAX_STEPS; i++)
    {
      uint32_t at = read_little_endian (&bytes, offset_size);
      int64_t index = (int64_t) read_little_endian (&bytes, index_size) - 1;

      read_little_endian (&bytes, rest_size);
      if (at >= offset)
        return at == offset ? index : -1;
    }
  return -1;
}

static bool
read_step (StkByteStream *bytes, Step *step)
{
  if ((step->opcode = stk_byte_stream_next (bytes)) > MATCH_PREVIOUS)
    {
      *step = (Step){ MATCH_PREVIOUS, { step->opcode - MATCH_PREVIOUS - 1 } };
      return true;
    }
  for (int i = 0; step->opcode >= 0 && i < operand_counts[step->opcode] - '0'; i++)
    if (!stk_v8_read_unsigned (bytes, &step->operands[i]))
      return false;
  return step->opcode >= 0;
}

static bool
next_step (Translation *self, Step *step)
{
  if (self->n_matching == 0)
    {
      if (!read_step (&self->own, step))
        return false;
      if (step->opcode != MATCH_PREVIOUS)
        {
          self->n_behind++;
          return step->opcode != BEGIN_WITHOUT_FEEDBACK && step->opcode != BEGIN_WITH_FEEDBACK;
        }
      self->n_matching = step->operands[0];
    }

  for (; self->n_behind > 0; self->n_behind--)
    read_step (&self->earlier, step);
  self->n_matching--;
  return read_step (&self->earlier, step);
}

/* Reads past the first step, whose first operand is the distance back to the earlier one. */
static StkByteStream
open_steps (const StkV8Heap *heap, uint64_t array, uint32_t block, uint64_t start, Step *first)
{
  StkByteStream bytes = stk_v8_open_bytes (heap, array, block);

  bytes.address += start;
  bytes.n_unread = start < bytes.n_unread ? bytes.n_unread - start : 0;
  *first = (Step){ 0 };
  read_step (&bytes, first);
  return bytes;
}

static uint64_t
read_element (const StkV8Heap *heap, uint64_t array, uint64_t index)
{
  return stk_memory_read_word (heap->memory, array - 1 + STK_V8_ARRAY_DATA + index * 8);
}

/* Gives the index of the entry for the check that is nearest to @offset, or -1. */
static int64_t
find_check (const StkV8Heap *heap, uint64_t code, uint64_t size, uint64_t data, uint64_t offset)
{
  int64_t first_exit = stk_v8_get_integer (read_element (heap, data, DATA_FIRST_EXIT));
  int64_t n_checks = stk_v8_get_integer (read_element (heap, data, DATA_N_CHECKS));
  uint64_t start = offset > MAX_DISTANCE_TO_CHECK ? offset - MAX_DISTANCE_TO_CHECK : 0;
  uint64_t end = offset + MAX_DISTANCE_TO_CHECK < size ? offset + MAX_DISTANCE_TO_CHECK : size;

  if (STK_ARCH_ELF_MACHINE != EM_X86_64 || offset >= size
      || !stk_memory_read (heap->memory, code + start, heap->buffer, end - start))
    return -1;

  for (uint64_t i = 0; i < (uint64_t) 2 * MAX_DISTANCE_TO_CHECK; i++)
    {
      uint64_t at = i % 2 ? offset - (i + 1) / 2 : offset + i / 2;
      const uint8_t *jump;
      int64_t past_first;

      if (at < start || at >= end || at + JUMP_SIZE > end)
        continue;
      jump = heap->buffer + (at - start);
      past_first = (int64_t) at + JUMP_SIZE + stk_load_i32 (jump, 2) - first_exit;
      if (jump[0] == 0x0f && jump[1] >> 4 == 8 && past_first >= 0 && past_first % EXIT_SIZE == 0
          && past_first / EXIT_SIZE < n_checks)
        return past_first / EXIT_SIZE;
    }
  return -1;
}

uint32_t
stk_v8_find_maglev_places (const StkV8Heap *heap,
                           const uint8_t *code_bytes,
                           uint64_t data,
                           uint64_t offset,
                           StkV8Place places[STK_V8_MAX_INLINED])
{
  uint64_t code = stk_load_u64 (code_bytes, STK_V8_CODE_START);
  uint32_t size = stk_load_i32 (code_bytes, CODE_INSTRUCTIONS_SIZE);
  int64_t index = find_safepoint (heap, code + size, offset + 1);
  uint64_t array, start, literals, bytecodes;
  Translation translation = { 0 };
  uint32_t count = 0;
  Step step;

  if (index < 0 && (index = find_check (heap, code, size, data, offset)) < 0)
    return 0;

  array = read_element (heap, data, DATA_TRANSLATIONS);
  bytecodes = read_element (heap, data, DATA_BYTECODE_ARRAYS);
  literals = read_element (heap, data, heap->v8->deoptimization_literals);
  start = stk_v8_get_integer (read_element (heap, data, DATA_FIRST_ENTRY + 3 * index + 1));
  /* The first block is for the tables of positions. */
  translation.own = open_steps (heap, array, 1, start, &step);
  if (step.operands[0] != 0)
    translation.earlier = open_steps (heap, array, 2, start - step.operands[0], &step);

  /* A frame has an offset in its bytecode, its function and that bytecode. The outermost is first.
   */
  for (uint32_t i = 0; i < MAX_STEPS && next_step (&translation, &step); i++)
    if (step.opcode <= LAST_INTERPRETED_FRAME && count < STK_V8_MAX_INLINED)
      {
        for (uint32_t j = count++; j > 0; j--)
          places[j] = places[j - 1];
        places[0].shared = read_element (heap, literals, step.operands[1] >> 1) & ~STK_V8_WEAK_BIT;
        places[0].position = stk_v8_find_bytecode_position (
            heap, read_element (heap, bytecodes, step.operands[2] >> 1),
            step.operands[0] & 1 ? -1 : (int64_t) (step.operands[0] >> 1));
      }
  return count;
}
