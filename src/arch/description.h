/* A stack that was copied on one kind of machine may be unwound on another. So what the unwinder
 * needs to know of an architecture is a value, and every build has one for each. The agent has only
 * its own. Addresses of code are as linked.
 */
#pragma once

#include "arch/code.h"

/* The registers that unwinding and the search for pointers need. On x86-64 these are DWARF's
 * numbers, and other architectures fit theirs into the same places. */
enum
{
  STK_UNWIND_LINK = 0, /* Where a call leaves its return address in a register. */
  STK_UNWIND_FP = 6,
  STK_UNWIND_SP = 7,
  STK_UNWIND_PC = 16,
  STK_UNWIND_N_REGISTERS = 17,
};

typedef struct
{
  uint64_t values[STK_UNWIND_N_REGISTERS];
  uint32_t known; /* Bit n is set if values[n] holds something. */
} StkUnwindRegisters;

/* Linux maps nothing higher unless it is asked to. */
#define STK_ARCH_ADDRESS_MASK ((UINT64_C (1) << 48) - 1)
#define STK_UNWIND_MAX_CALL_SIZE 7 /* Without prefixes. */
#define STK_UNWIND_CALL_ALIGNMENT 16

/* What an instruction does to sp, to fp and to the flow of control. */
typedef enum
{
  STK_UNWIND_DOES_NOTHING,
  STK_UNWIND_DOES_ADD_SP, /* sp += operand; also any push or pop not named below */
  STK_UNWIND_DOES_SAVE,   /* Pushes a preserved register. */
  STK_UNWIND_DOES_PUSH_FP,
  STK_UNWIND_DOES_POP_FP,
  STK_UNWIND_DOES_STORE_FP,     /* [sp + operand] = fp */
  STK_UNWIND_DOES_LOAD_FP,      /* fp = [sp + operand] */
  STK_UNWIND_DOES_STORE_RECORD, /* Stores fp, the link register or both; then sp += operand. */
  STK_UNWIND_DOES_LOAD_RECORD,  /* The same with loads. */
  STK_UNWIND_DOES_SET_FP,       /* fp = sp + operand */
  STK_UNWIND_DOES_SET_SP,       /* sp = fp + operand */
  STK_UNWIND_DOES_LEAVE,        /* sp = fp, then pops fp */
  STK_UNWIND_DOES_LOSE_SP,      /* sp changes by an amount that the code does not tell. */
  STK_UNWIND_DOES_ALIGN_SP,     /* The same, by rounding down. */
  STK_UNWIND_DOES_CALL,         /* On aarch64, to the operand unless that is 0. */
  STK_UNWIND_DOES_JUMP,         /* To the operand. */
  STK_UNWIND_DOES_BRANCH,       /* To the operand, or not. */
  STK_UNWIND_DOES_COMPUTED_JUMP,
  STK_UNWIND_DOES_TAIL_CALL, /* Through the GOT; sp + operand is as at the entry. */
  STK_UNWIND_DOES_RETURN,
  STK_UNWIND_DOES_TRAP,
  STK_UNWIND_DOES_UNKNOWN, /* Cannot be decoded, so its size is unknown too. */
} StkUnwindEffect;

/* What it does to the register that holds a system call's number. */
typedef enum
{
  STK_ARCH_NUMBER_KEPT,
  STK_ARCH_NUMBER_CONSTANT,
  STK_ARCH_NUMBER_VARIABLE,
  STK_ARCH_NUMBER_USED, /* It is the system call. */
} StkArchNumberUse;

#define STK_UNWIND_NO_SLOT INT16_MIN

typedef struct
{
  StkUnwindEffect effect;
  int64_t operand;
  uint64_t next;
  StkArchNumberUse number_use;
  /* Of a record: the slots, from sp as it was before, or STK_UNWIND_NO_SLOT. */
  int16_t fp_slot;
  int16_t link_slot;
} StkUnwindInstruction;

/* An entry of the PLT. */
typedef struct
{
  uint64_t slot; /* that it jumps through, or 0 */
  int64_t index; /* of the relocation that it has resolved instead, or -1 */
} StkArchStub;

#define STK_ARCH_PLT_HEAD_SIZE 64

typedef struct
{
  uint32_t first_offset;
  uint32_t stub_size;
} StkArchPltLayout;

typedef struct
{
  const char *uname;
  uint16_t elf_machine;
  uint32_t max_page_size;
  bool has_link_register;

  /* Each register's number in CFI and in perf's samples, and where a signal's frame keeps it, from
   * the stack pointer of its trampoline. */
  uint8_t dwarf_numbers[STK_UNWIND_N_REGISTERS];
  uint8_t perf_numbers[STK_UNWIND_N_REGISTERS];
  uint16_t context_offsets[STK_UNWIND_N_REGISTERS];
  uint32_t preserved_registers; /* A bit for each that outlasts a call, other than sp. */

  StkUnwindInstruction (*decode) (const StkUnwindSegment *code, uint64_t address);
  bool (*follows_call) (const StkUnwindSegment *code, uint64_t return_address);
  bool (*follows_system_call) (const StkUnwindSegment *code, uint64_t pc);
  /* The target of the call before @return_address, or 0 if it is no direct call. */
  uint64_t (*get_callee) (const StkUnwindSegment *code, uint64_t return_address);

  StkArchStub (*decode_stub) (const StkUnwindSegment *code, uint64_t address);
  /* From the first STK_ARCH_PLT_HEAD_SIZE bytes of a section, and its sh_entsize, which linkers
   * don't agree on setting. */
  StkArchPltLayout (*measure_plt) (const uint8_t *head, uint64_t entry_size);

  bool (*is_signal_return) (const StkUnwindSegment *code, uint64_t pc);
  bool (*is_coroutine_root) (const StkUnwindSegment *code, uint64_t pc);
  /* Whether a module's @entry point is start-up code; a library's may be any function. */
  bool (*is_start_code) (const StkUnwindSegment *code, uint64_t entry);
} StkArch;

#pragma GCC visibility push(hidden)
extern const StkArch stk_arch_x86_64;
extern const StkArch stk_arch_aarch64;
#pragma GCC visibility pop

/* Both return NULL for an unknown one. */
const StkArch *stk_arch_find_by_machine (unsigned elf_machine);
const StkArch *stk_arch_find_by_uname (const char *uname);

/* The place of DWARF's register @number, or STK_UNWIND_N_REGISTERS if it is not followed. */
static inline unsigned
stk_arch_find_register (const StkArch *self, uint64_t number)
{
  unsigned place = 0;

  if (number < STK_UNWIND_N_REGISTERS && self->dwarf_numbers[number] == number)
    return number;
  while (place < STK_UNWIND_N_REGISTERS && self->dwarf_numbers[place] != number)
    place++;
  return place;
}

/* @values has one 64-bit word for each bit of @mask, as in a perf sample; it need not be aligned.
 * Any mask will do. */
void stk_arch_read_perf_registers (const StkArch *self,
                                   StkUnwindRegisters *registers,
                                   uint64_t mask,
                                   const void *values);
/* From a signal's @frame in this process, which is the stack pointer of its trampoline. */
void stk_arch_read_frame_registers (const StkArch *self,
                                    StkUnwindRegisters *registers,
                                    const void *frame);
