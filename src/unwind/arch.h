/* What the rest of the unwinder asks about machine code. Addresses are as linked. */
#pragma once

#include <elf.h>

#include "unwind/cursor.h"
#include "unwind/memory.h"

#define STK_UNWIND_ELF_MACHINE EM_X86_64
#define STK_UNWIND_PRESERVED_REGISTERS 0xf048U /* rbx, rbp and r12 to r15 */
#define STK_UNWIND_MAX_CALL_SIZE 7             /* Without prefixes. */
#define STK_UNWIND_CALL_ALIGNMENT 16

/* What an instruction does to sp, to fp and to the flow of control. */
typedef enum
{
  STK_UNWIND_DOES_NOTHING,
  STK_UNWIND_DOES_ADD_SP, /* sp += operand; also any push or pop not named below */
  STK_UNWIND_DOES_SAVE,   /* Pushes a preserved register. */
  STK_UNWIND_DOES_PUSH_FP,
  STK_UNWIND_DOES_POP_FP,
  STK_UNWIND_DOES_STORE_FP, /* [sp + operand] = fp */
  STK_UNWIND_DOES_LOAD_FP,  /* fp = [sp + operand] */
  STK_UNWIND_DOES_SET_FP,   /* fp = sp + operand */
  STK_UNWIND_DOES_SET_SP,   /* sp = fp + operand */
  STK_UNWIND_DOES_LEAVE,    /* sp = fp, then pops fp */
  STK_UNWIND_DOES_LOSE_SP,  /* sp changes by an amount that the code does not tell. */
  STK_UNWIND_DOES_ALIGN_SP, /* The same, by rounding down. */
  STK_UNWIND_DOES_CALL,
  STK_UNWIND_DOES_JUMP,   /* To the operand. */
  STK_UNWIND_DOES_BRANCH, /* To the operand, or not. */
  STK_UNWIND_DOES_COMPUTED_JUMP,
  STK_UNWIND_DOES_TAIL_CALL, /* Through the GOT; the return address is at sp + operand. */
  STK_UNWIND_DOES_RETURN,
  STK_UNWIND_DOES_TRAP,
  STK_UNWIND_DOES_UNKNOWN, /* Cannot be decoded, so its size is unknown too. */
} StkUnwindEffect;

typedef struct
{
  StkUnwindEffect effect;
  int64_t operand;
  uint64_t next;
} StkUnwindInstruction;

StkUnwindInstruction stk_unwind_arch_decode (const StkUnwindModule *module, uint64_t address);

bool stk_unwind_arch_follows_call (const StkUnwindModule *module, uint64_t return_address);
bool stk_unwind_arch_follows_system_call (const StkUnwindModule *module, uint64_t pc);

/* The target of the call before @return_address, or 0 if it is no direct call. */
uint64_t stk_unwind_arch_get_callee (const StkUnwindModule *module, uint64_t return_address);

/* Whether the code at @address only jumps through a pointer, as a PLT entry does. */
bool stk_unwind_arch_is_stub (const StkUnwindModule *module, uint64_t address);

bool stk_unwind_arch_is_signal_return (const StkUnwindModule *module, uint64_t pc);
bool stk_unwind_arch_is_coroutine_root (const StkUnwindModule *module, uint64_t pc);

/* Whether the module's entry point is start-up code; a library's may be any function. */
bool stk_unwind_arch_has_start_code (const StkUnwindModule *module);

/* Replaces @registers by those in the signal context at their sp. */
bool stk_unwind_arch_leave_signal (StkUnwindMemory *memory, StkUnwindRegisters *registers);
