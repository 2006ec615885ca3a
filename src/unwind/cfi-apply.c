/* Applies a whole CFI row, DWARF expressions included. Only unusual frames come this way. */
#include "unwind/cfi.h"

enum
{
  OP_DEREF = 0x06,
  OP_CONST1U = 0x08,
  OP_CONST8S = 0x0f,
  OP_CONSTU = 0x10,
  OP_CONSTS = 0x11,
  OP_DUP = 0x12,
  OP_DROP = 0x13,
  OP_OVER = 0x14,
  OP_PICK = 0x15,
  OP_SWAP = 0x16,
  OP_ROT = 0x17,
  OP_ABS = 0x19,
  OP_AND = 0x1a,
  OP_DIV = 0x1b,
  OP_MINUS = 0x1c,
  OP_MOD = 0x1d,
  OP_MUL = 0x1e,
  OP_NEG = 0x1f,
  OP_NOT = 0x20,
  OP_OR = 0x21,
  OP_PLUS = 0x22,
  OP_PLUS_UCONST = 0x23,
  OP_SHL = 0x24,
  OP_SHR = 0x25,
  OP_SHRA = 0x26,
  OP_XOR = 0x27,
  OP_BRA = 0x28,
  OP_EQ = 0x29,
  OP_GE = 0x2a,
  OP_GT = 0x2b,
  OP_LE = 0x2c,
  OP_LT = 0x2d,
  OP_NE = 0x2e,
  OP_SKIP = 0x2f,
  OP_LIT0 = 0x30,
  OP_LIT31 = 0x4f,
  OP_REG0 = 0x50,
  OP_REG31 = 0x6f,
  OP_BREG0 = 0x70,
  OP_BREG31 = 0x8f,
  OP_REGX = 0x90,
  OP_BREGX = 0x92,
  OP_DEREF_SIZE = 0x94,
  OP_NOP = 0x96,
};

#define MAX_DEPTH 16
#define MAX_OPERATIONS 256

typedef struct
{
  const StkUnwindFde *fde;
  const StkUnwindRegisters *registers;
  StkUnwindMemory *memory;
  uint64_t cfa;
  bool is_plain_frame;
  StkUnwindStep status; /* The first failure. */
  uint64_t stack[MAX_DEPTH];
  size_t depth;
} Evaluator;

static uint64_t
fail (Evaluator *self, StkUnwindStep status)
{
  if (self->status == STK_UNWIND_STEP_DONE)
    self->status = status;
  return 0;
}

static void
push (Evaluator *self, uint64_t value)
{
  if (self->depth < MAX_DEPTH)
    self->stack[self->depth++] = value;
  else
    fail (self, STK_UNWIND_STEP_FAILED);
}

static uint64_t
peek (Evaluator *self, size_t index)
{
  return index < self->depth ? self->stack[self->depth - 1 - index]
                             : fail (self, STK_UNWIND_STEP_FAILED);
}

static uint64_t
pop (Evaluator *self)
{
  return self->depth > 0 ? self->stack[--self->depth] : fail (self, STK_UNWIND_STEP_FAILED);
}

static uint64_t
get_register (Evaluator *self, uint64_t column)
{
  if (column >= STK_UNWIND_N_REGISTERS)
    return fail (self, STK_UNWIND_STEP_FAILED);
  if (!(self->registers->known & 1U << column))
    return fail (self, STK_UNWIND_STEP_NEEDS_REGISTER);
  return self->registers->values[column];
}

static uint64_t
get_dwarf_register (Evaluator *self, uint64_t number)
{
  return get_register (self, stk_arch_find_register (stk_arch_or_native (self->fde->arch), number));
}

static uint64_t
load (Evaluator *self, uint64_t address)
{
  uint64_t value;

  if (self->status == STK_UNWIND_STEP_DONE
      && stk_unwind_memory_read (self->memory, address, &value))
    return value;
  if (address != self->registers->values[STK_UNWIND_SP] - STK_UNWIND_WORD_SIZE)
    return fail (self, STK_UNWIND_STEP_OUTSIDE_STACK);
  if (self->memory->word_below_sp == 0)
    return fail (self, STK_UNWIND_STEP_NEEDS_WORD_BELOW_SP);
  return self->memory->word_below_sp;
}

static uint64_t
run_binary_operation (Evaluator *self, uint8_t opcode)
{
  uint64_t right = pop (self);
  uint64_t left = pop (self);

  switch (opcode)
    {
    case OP_AND:
      return left & right;
    case OP_OR:
      return left | right;
    case OP_XOR:
      return left ^ right;
    case OP_PLUS:
      return left + right;
    case OP_MINUS:
      return left - right;
    case OP_MUL:
      return left * right;
    case OP_DIV:
      if (right == 0)
        return fail (self, STK_UNWIND_STEP_FAILED);
      return right == UINT64_MAX ? -left : (uint64_t) ((int64_t) left / (int64_t) right);
    case OP_MOD:
      return right != 0 ? left % right : fail (self, STK_UNWIND_STEP_FAILED);
    case OP_SHL:
      return right < 64 ? left << right : 0;
    case OP_SHR:
      return right < 64 ? left >> right : 0;
    case OP_SHRA:
      return (int64_t) left >> (right < 64 ? right : 63);
    case OP_EQ:
      return left == right;
    case OP_NE:
      return left != right;
    case OP_GE:
      return (int64_t) left >= (int64_t) right;
    case OP_GT:
      return (int64_t) left > (int64_t) right;
    case OP_LE:
      return (int64_t) left <= (int64_t) right;
    case OP_LT:
      return (int64_t) left < (int64_t) right;
    case OP_SWAP:
      push (self, right);
      return left;
    case OP_ROT:
      {
        uint64_t third = pop (self);

        push (self, right);
        push (self, third);
        return left;
      }
    default:
      return fail (self, STK_UNWIND_STEP_FAILED);
    }
}

/* Returns the value that the operation leaves on top. */
static uint64_t
run_value_operation (Evaluator *self, uint8_t opcode, StkCursor *cursor)
{
  switch (opcode)
    {
    case OP_LIT0 ... OP_LIT31:
      return opcode - OP_LIT0;
    /* DWARF bars these two from frame information, but libgcc takes them, so assembly may. */
    case OP_REG0 ... OP_REG31:
      return get_dwarf_register (self, opcode - OP_REG0);
    case OP_REGX:
      return get_dwarf_register (self, stk_cursor_read_varint (cursor));
    case OP_BREG0 ... OP_BREG31:
      return get_dwarf_register (self, opcode - OP_BREG0) + stk_cursor_read_leb128 (cursor, true);
    case OP_BREGX:
      {
        uint64_t base = get_dwarf_register (self, stk_cursor_read_varint (cursor));

        return base + stk_cursor_read_leb128 (cursor, true);
      }
    case OP_CONST1U ... OP_CONST8S:
      {
        size_t size = 1U << (opcode - OP_CONST1U) / 2;

        return opcode % 2 ? (uint64_t) stk_cursor_read_signed (cursor, size)
                          : stk_cursor_read_unsigned (cursor, size);
      }
    case OP_CONSTU:
    case OP_CONSTS:
      return stk_cursor_read_leb128 (cursor, opcode == OP_CONSTS);
    case OP_DEREF:
      return load (self, pop (self));
    case OP_DEREF_SIZE:
      {
        uint8_t size = stk_cursor_read_u8 (cursor);

        if (size == 0 || size > STK_UNWIND_WORD_SIZE)
          return fail (self, STK_UNWIND_STEP_FAILED);
        return load (self, pop (self)) & UINT64_MAX >> (64 - 8 * size);
      }
    case OP_ABS:
      return (int64_t) peek (self, 0) < 0 ? -pop (self) : pop (self);
    case OP_DUP:
      return peek (self, 0);
    case OP_OVER:
      return peek (self, 1);
    case OP_PICK:
      return peek (self, stk_cursor_read_u8 (cursor));
    case OP_NEG:
      return -pop (self);
    case OP_NOT:
      return ~pop (self);
    case OP_PLUS_UCONST:
      return pop (self) + stk_cursor_read_varint (cursor);
    default:
      return run_binary_operation (self, opcode);
    }
}

static uint64_t
evaluate (Evaluator *self, int32_t offset, bool starts_with_cfa)
{
  StkCursor block = stk_unwind_cursor_at (self->fde->section, offset);
  StkCursor start = stk_cursor_read_sized (&block);
  StkCursor cursor = start;

  self->depth = 0;
  if (starts_with_cfa)
    push (self, self->cfa);

  for (size_t i = 0; i < MAX_OPERATIONS && cursor.at < cursor.end; i++)
    {
      uint8_t opcode = stk_cursor_read_u8 (&cursor);

      if (opcode == OP_SKIP || opcode == OP_BRA)
        {
          uint64_t target = stk_cursor_read_signed (&cursor, 2);

          target += cursor.at - start.at;
          if ((opcode == OP_SKIP || pop (self) != 0) && !cursor.overrun)
            {
              cursor = start;
              stk_cursor_take (&cursor, target);
            }
        }
      else if (opcode == OP_DROP)
        pop (self);
      else if (opcode != OP_NOP)
        push (self, run_value_operation (self, opcode, &cursor));
    }

  return cursor.overrun || cursor.at < cursor.end ? fail (self, STK_UNWIND_STEP_FAILED)
                                                  : pop (self);
}

/* Compilers do not note each pop of an epilogue. A slot that is no longer within the frame belongs
 * to a register that has its value back. */
static uint64_t
load_saved (Evaluator *self, uint32_t column, uint64_t slot)
{
  bool is_in_frame = slot >= self->registers->values[STK_UNWIND_SP] && slot < self->cfa;
  bool is_popped =
      stk_arch_or_native (self->fde->arch)->preserved_registers & 1U << column && !is_in_frame;

  /* longjmp's rules describe a jump buffer, and a signal's a context: neither is a frame. */
  if (is_popped && self->is_plain_frame)
    return get_register (self, column);
  return load (self, slot);
}

static uint64_t
recover_register (Evaluator *self, const StkUnwindRow *row, uint32_t column)
{
  int32_t operand = row->operands[column];

  switch (row->how[column])
    {
    case STK_UNWIND_SAME:
      if (column == STK_UNWIND_SP)
        return self->cfa;
      /* Scratch registers too: assembly keeps its CFA in one while it calls its own helpers. */
      return column != STK_UNWIND_PC ? get_register (self, column)
                                     : fail (self, STK_UNWIND_STEP_FAILED);
    case STK_UNWIND_AT_OFFSET:
      return load_saved (self, column, self->cfa + operand);
    case STK_UNWIND_IS_OFFSET:
      return self->cfa + operand;
    case STK_UNWIND_IN_REGISTER:
      return get_register (self, operand);
    case STK_UNWIND_AT_EXPRESSION:
      return load_saved (self, column, evaluate (self, operand, true));
    case STK_UNWIND_IS_EXPRESSION:
      return evaluate (self, operand, true);
    default:
      return fail (self, STK_UNWIND_STEP_FAILED);
    }
}

StkUnwindStep
stk_unwind_apply_row (const StkUnwindFde *fde,
                      const StkUnwindRow *row,
                      StkUnwindMemory *memory,
                      StkUnwindRegisters *registers)
{
  Evaluator self = {
    .fde = fde,
    .registers = registers,
    .memory = memory,
    .is_plain_frame = !fde->is_signal_frame && row->how[STK_UNWIND_SP] == STK_UNWIND_SAME,
  };
  StkUnwindRegisters caller = { .known = 0 };

  if (row->cfa_expression != 0)
    self.cfa = evaluate (&self, row->cfa_expression, false);
  else
    self.cfa = get_register (&self, row->cfa_register) + row->cfa_offset;
  if (self.status != STK_UNWIND_STEP_DONE)
    return self.status;

  for (uint32_t column = 0; column < STK_UNWIND_N_REGISTERS; column++)
    {
      self.status = STK_UNWIND_STEP_DONE;
      caller.values[column] = recover_register (&self, row, column);
      if (self.status == STK_UNWIND_STEP_DONE)
        caller.known |= 1U << column;
      else if (column == STK_UNWIND_SP || column == STK_UNWIND_PC)
        return self.status;
    }

  /* A frame may be empty only if its return address is in a register, as vfork's is. */
  if (self.is_plain_frame
      && self.cfa < registers->values[STK_UNWIND_SP]
                        + (row->how[STK_UNWIND_PC] != STK_UNWIND_IN_REGISTER))
    return STK_UNWIND_STEP_FAILED;

  /* The call has overwritten it. */
  if (stk_arch_has_link_register (fde->arch) && !fde->is_signal_frame)
    caller.known &= ~(1U << STK_UNWIND_LINK);
  caller.values[STK_UNWIND_PC] &= stk_arch_get_return_mask (fde->arch);

  *registers = caller;
  return STK_UNWIND_STEP_DONE;
}
