/* Runs the call frame instructions of a CIE and an FDE (DWARF 5, section 6.4.2). */
#include "unwind/cfi.h"

enum
{
  CFA_NOP = 0x00,
  CFA_SET_LOC = 0x01,
  CFA_ADVANCE_LOC1 = 0x02,
  CFA_ADVANCE_LOC2 = 0x03,
  CFA_ADVANCE_LOC4 = 0x04,
  CFA_OFFSET_EXTENDED = 0x05,
  CFA_RESTORE_EXTENDED = 0x06,
  CFA_UNDEFINED = 0x07,
  CFA_SAME_VALUE = 0x08,
  CFA_REGISTER = 0x09,
  CFA_REMEMBER_STATE = 0x0a,
  CFA_RESTORE_STATE = 0x0b,
  CFA_DEF_CFA = 0x0c,
  CFA_DEF_CFA_REGISTER = 0x0d,
  CFA_DEF_CFA_OFFSET = 0x0e,
  CFA_DEF_CFA_EXPRESSION = 0x0f,
  CFA_EXPRESSION = 0x10,
  CFA_OFFSET_EXTENDED_SF = 0x11,
  CFA_DEF_CFA_SF = 0x12,
  CFA_DEF_CFA_OFFSET_SF = 0x13,
  CFA_VAL_OFFSET = 0x14,
  CFA_VAL_OFFSET_SF = 0x15,
  CFA_VAL_EXPRESSION = 0x16,
  CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
  CFA_NEGATE_RA_STATE = 0x2d,
  CFA_GNU_ARGS_SIZE = 0x2e,
  CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,

  /* These hold an operand in their low bits. */
  CFA_ADVANCE_LOC = 0x40,
  CFA_OFFSET = 0x80,
  CFA_RESTORE = 0xc0,
  CFA_OPERAND_MASK = 0x3f,
};

/* Compilers nest one deep. */
#define MAX_REMEMBERED_ROWS 4

typedef struct
{
  const StkUnwindFde *fde;
  StkCursor cursor;
  uint64_t location;
  StkUnwindRow *row;
  StkUnwindRow initial;
  StkUnwindRow remembered[MAX_REMEMBERED_ROWS];
  size_t n_remembered;
} Machine;

static int32_t
narrow (Machine *self, uint64_t value)
{
  if ((int64_t) value != (int32_t) value)
    stk_cursor_fail (&self->cursor);
  return (int32_t) value;
}

static uint64_t
read_factored (Machine *self, bool is_signed)
{
  return stk_cursor_read_leb128 (&self->cursor, is_signed) * self->fde->data_alignment;
}

static uint64_t
skip_expression (Machine *self)
{
  uint64_t offset = stk_cursor_get_offset (&self->cursor);

  stk_cursor_read_sized (&self->cursor);
  return offset;
}

static void
set_rule (Machine *self, uint64_t column, StkUnwindHow how, uint64_t operand)
{
  if (column < STK_UNWIND_N_REGISTERS)
    {
      self->row->how[column] = how;
      self->row->operands[column] = narrow (self, operand);
    }
}

static void
restore_rule (Machine *self, uint64_t column)
{
  if (column < STK_UNWIND_N_REGISTERS)
    set_rule (self, column, self->initial.how[column], self->initial.operands[column]);
}

static unsigned
find_column (const Machine *self, uint64_t number)
{
  return stk_arch_find_register (stk_arch_or_native (self->fde->arch), number);
}

static unsigned
read_column (Machine *self)
{
  return find_column (self, stk_cursor_read_varint (&self->cursor));
}

static void
read_cfa_register (Machine *self)
{
  self->row->cfa_register = read_column (self);
  self->row->cfa_expression = 0;
}

/* The instructions whose first operand is a register. */
static void
run_register_instruction (Machine *self, uint8_t opcode)
{
  unsigned column = read_column (self);

  switch (opcode)
    {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
      set_rule (self, column, STK_UNWIND_AT_OFFSET,
                read_factored (self, opcode == CFA_OFFSET_EXTENDED_SF));
      break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
      set_rule (self, column, STK_UNWIND_AT_OFFSET, -read_factored (self, false));
      break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
      set_rule (self, column, STK_UNWIND_IS_OFFSET,
                read_factored (self, opcode == CFA_VAL_OFFSET_SF));
      break;
    case CFA_RESTORE_EXTENDED:
      restore_rule (self, column);
      break;
    case CFA_UNDEFINED:
      set_rule (self, column, STK_UNWIND_UNDEFINED, 0);
      break;
    case CFA_SAME_VALUE:
      set_rule (self, column, STK_UNWIND_SAME, 0);
      break;
    case CFA_REGISTER:
      set_rule (self, column, STK_UNWIND_IN_REGISTER, read_column (self));
      break;
    case CFA_EXPRESSION:
      set_rule (self, column, STK_UNWIND_AT_EXPRESSION, skip_expression (self));
      break;
    case CFA_VAL_EXPRESSION:
      set_rule (self, column, STK_UNWIND_IS_EXPRESSION, skip_expression (self));
      break;
    default:
      stk_cursor_fail (&self->cursor);
    }
}

static void
run_extended_instruction (Machine *self, uint8_t opcode)
{
  StkCursor *cursor = &self->cursor;

  switch (opcode)
    {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* Taking a signature off does no harm where there is none. */
    case CFA_NEGATE_RA_STATE_WITH_PC:
      break;
    case CFA_GNU_ARGS_SIZE:
      stk_cursor_read_varint (cursor);
      break;
    case CFA_SET_LOC:
      self->location =
          stk_unwind_read_pointer (cursor, self->fde->section, self->fde->pointer_encoding);
      break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
      self->location += self->fde->code_alignment
                        * stk_cursor_read_unsigned (cursor, 1U << (opcode - CFA_ADVANCE_LOC1));
      break;
    case CFA_REMEMBER_STATE:
      if (self->n_remembered < MAX_REMEMBERED_ROWS)
        self->remembered[self->n_remembered++] = *self->row;
      else
        stk_cursor_fail (cursor);
      break;
    case CFA_RESTORE_STATE:
      if (self->n_remembered > 0)
        *self->row = self->remembered[--self->n_remembered];
      else
        stk_cursor_fail (cursor);
      break;
    case CFA_DEF_CFA:
      read_cfa_register (self);
      self->row->cfa_offset = narrow (self, stk_cursor_read_varint (cursor));
      break;
    case CFA_DEF_CFA_SF:
      read_cfa_register (self);
      self->row->cfa_offset = narrow (self, read_factored (self, true));
      break;
    case CFA_DEF_CFA_REGISTER:
      read_cfa_register (self);
      break;
    case CFA_DEF_CFA_OFFSET:
      self->row->cfa_offset = narrow (self, stk_cursor_read_varint (cursor));
      break;
    case CFA_DEF_CFA_OFFSET_SF:
      self->row->cfa_offset = narrow (self, read_factored (self, true));
      break;
    case CFA_DEF_CFA_EXPRESSION:
      self->row->cfa_expression = narrow (self, skip_expression (self));
      break;
    default:
      run_register_instruction (self, opcode);
    }
}

static bool
run (Machine *self, StkCursor program, uint64_t address)
{
  self->cursor = program;

  while (self->cursor.at < self->cursor.end && self->location <= address)
    {
      uint8_t opcode = stk_cursor_read_u8 (&self->cursor);
      uint8_t operand = opcode & CFA_OPERAND_MASK;

      if (opcode >= CFA_RESTORE)
        restore_rule (self, find_column (self, operand));
      else if (opcode >= CFA_OFFSET)
        set_rule (self, find_column (self, operand), STK_UNWIND_AT_OFFSET,
                  read_factored (self, false));
      else if (opcode >= CFA_ADVANCE_LOC)
        self->location += operand * self->fde->code_alignment;
      else
        run_extended_instruction (self, opcode);
    }

  return !self->cursor.overrun;
}

bool
stk_unwind_find_row (const StkUnwindFde *fde, uint64_t address, StkUnwindRow *row)
{
  const unsigned source = fde->return_register;
  Machine machine;

  *row = (StkUnwindRow){ .cfa_register = STK_UNWIND_N_REGISTERS };
  machine.fde = fde;
  machine.location = fde->start;
  machine.row = row;
  machine.initial = *row;
  machine.n_remembered = 0;

  if (!run (&machine, fde->initial_program, address))
    return false;
  machine.initial = *row;
  if (!run (&machine, fde->program, address))
    return false;

  if (source != STK_UNWIND_PC && row->how[source] == STK_UNWIND_SAME)
    set_rule (&machine, STK_UNWIND_PC, STK_UNWIND_IN_REGISTER, source);
  else
    set_rule (&machine, STK_UNWIND_PC, row->how[source], row->operands[source]);
  return true;
}
