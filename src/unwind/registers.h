/* The registers that unwinding starts from, and the four ways to get them. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#ifndef __x86_64__
#error "The unwinder supports only x86-64"
#endif

/* DWARF's numbers. */
enum
{
  STK_UNWIND_FP = 6,
  STK_UNWIND_SP = 7,
  STK_UNWIND_PC = 16,
  STK_UNWIND_N_REGISTERS = 17,
};

/* For perf_event_attr.sample_regs_user: the general registers and the pc, 17 in all. */
#define STK_UNWIND_PERF_REGISTER_MASK UINT64_C (0xff01ff)

typedef struct
{
  uint64_t values[STK_UNWIND_N_REGISTERS];
  uint32_t known; /* Bit n is set if values[n] holds something. */
} StkUnwindRegisters;

/* @values has one 64-bit word for each bit of @mask, as in a perf sample; it need not be aligned.
 * Any mask will do. */
void stk_unwind_registers_from_perf (StkUnwindRegisters *self, uint64_t mask, const void *values);

void stk_unwind_registers_from_context (StkUnwindRegisters *self, const ucontext_t *context);

static inline void
stk_unwind_registers_from_pc_sp (StkUnwindRegisters *self, uint64_t pc, uint64_t sp)
{
  self->values[STK_UNWIND_PC] = pc;
  self->values[STK_UNWIND_SP] = sp;
  self->known = 1U << STK_UNWIND_PC | 1U << STK_UNWIND_SP;
}

/* The calling function becomes the first frame. It must not return before the stack is unwound. */
static inline __attribute__ ((always_inline)) void
stk_unwind_registers_from_here (StkUnwindRegisters *self)
{
  __asm__ volatile("movq %%rbx, 3*8(%1)\n\t"
                   "movq %%rbp, 6*8(%1)\n\t"
                   "movq %%rsp, 7*8(%1)\n\t"
                   "movq %%r12, 12*8(%1)\n\t"
                   "movq %%r13, 13*8(%1)\n\t"
                   "movq %%r14, 14*8(%1)\n\t"
                   "movq %%r15, 15*8(%1)\n\t"
                   "leaq 0(%%rip), %%rax\n\t"
                   "movq %%rax, 16*8(%1)"
                   : "=m"(self->values)
                   : "D"(self->values)
                   : "rax");
  self->known = 0x1f0c8;
}
