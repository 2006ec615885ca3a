/* DWARF call frame information: finding a function's entry (FDE), running its program to get the
 * row for one address, and applying that row to registers. Addresses are as linked. */
#pragma once

#include "arch/code.h"
#include "unwind/memory.h"

/* An FDE together with what its CIE says. */
typedef struct
{
  uint64_t start;
  uint64_t end;
  const StkArch *arch;
  const StkUnwindSection *section;
  StkCursor initial_program;
  StkCursor program;
  uint64_t code_alignment;
  uint64_t data_alignment;
  uint8_t return_register;
  uint8_t pointer_encoding;
  bool has_augmentation_data;
  bool is_signal_frame;
} StkUnwindFde;

typedef enum
{
  STK_UNWIND_SAME,
  STK_UNWIND_UNDEFINED,
  STK_UNWIND_AT_OFFSET, /* From the CFA, the caller's stack pointer. */
  STK_UNWIND_IS_OFFSET,
  STK_UNWIND_IN_REGISTER,
  STK_UNWIND_AT_EXPRESSION, /* The operand is the expression's offset in the section. */
  STK_UNWIND_IS_EXPRESSION,
} StkUnwindHow;

typedef struct
{
  int32_t cfa_offset;
  int32_t cfa_expression; /* 0 if the CFA is cfa_register + cfa_offset. */
  int32_t operands[STK_UNWIND_N_REGISTERS];
  uint8_t how[STK_UNWIND_N_REGISTERS];
  uint8_t cfa_register;
} StkUnwindRow;

typedef enum
{
  STK_UNWIND_STEP_DONE,
  STK_UNWIND_STEP_ROOT,
  STK_UNWIND_STEP_OUTSIDE_STACK,
  STK_UNWIND_STEP_NEEDS_REGISTER,
  STK_UNWIND_STEP_NEEDS_WORD_BELOW_SP,
  STK_UNWIND_STEP_FAILED,
} StkUnwindStep;

uint64_t
stk_unwind_read_pointer (StkCursor *cursor, const StkUnwindSection *section, uint8_t encoding);

/* The address of .eh_frame that @header gives, or 0. */
uint64_t stk_unwind_get_eh_frame_address (const StkUnwindSection *header);

bool stk_unwind_find_fde (const StkUnwindModule *module, uint64_t address, StkUnwindFde *fde);

/* Registers have their places in StkUnwindRegisters, and the pc has the return address's rule. */
bool stk_unwind_find_row (const StkUnwindFde *fde, uint64_t address, StkUnwindRow *row);

/* Replaces @registers by the caller's, unless it fails. */
StkUnwindStep stk_unwind_apply_row (const StkUnwindFde *fde,
                                    const StkUnwindRow *row,
                                    StkUnwindMemory *memory,
                                    StkUnwindRegisters *registers);

/* Tables that .eh_frame_hdr does not cover (static programs, .debug_frame) are searched from end
 * to end unless they have an index. The count is 0 for most files. @entries must outlive the
 * module and its copies. */
size_t stk_unwind_module_count_index (const StkUnwindModule *self);
void stk_unwind_module_build_index (StkUnwindModule *self,
                                    StkUnwindIndexEntry *entries,
                                    size_t n_entries);
