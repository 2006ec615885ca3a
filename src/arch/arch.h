/* A profiler has to know registers, instructions and the kernel's calling conventions, and those
 * differ between processors. All such knowledge is behind this header, with a folder for each
 * architecture. Everything here needs only libc's headers, and may run in a signal handler.
 *
 * A folder's machine.h has what must be constant or inline:
 * - the names of the architecture, and the first version of glibc's symbols on it;
 * - stk_arch_get_page_size(), and its bounds. Probe memory in steps of STK_ARCH_MIN_PAGE_SIZE, and
 *   give a variable pages of its own by aligning it to STK_ARCH_MAX_PAGE_SIZE;
 * - stk_syscall6(), which returns a failure as the negative error number;
 * - stk_arch_read_ticks(), and stk_arch_fence_ticks() to keep that behind earlier loads;
 * - stk_arch_copy(), which returns the copy's end, and stk_arch_fill(). They call no function;
 * - stk_arch_get_thread_pointer(), which is what pthread_self() gives unless a runtime has moved
 * it;
 * - stk_arch_save_registers(), which returns the mask of those that it has saved.
 */
#pragma once

#include "arch/code.h"

#include <elf.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__
#include "arch/x86-64/machine.h"
#else
#error "Stoker supports only x86-64"
#endif

/* Registers, and the four ways to get them. */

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
  self->known = stk_arch_save_registers (&self->values);
}

/* Signals and system calls. */

/* Where a signal's frame keeps register @number, from the stack pointer of its trampoline. */
size_t stk_arch_get_context_offset (unsigned number);

/* If @context looks like the entry of another signal's handler: that one's context. Else NULL. */
const ucontext_t *stk_arch_get_unstarted_context (const ucontext_t *context);

uintptr_t stk_arch_get_context_sp (const ucontext_t *context);

/* Whether the kernel has called the handler that has this @context and canonical frame address. */
bool stk_arch_is_signal_entry (const ucontext_t *context, const void *cfa);

/* For the kernel's sa_restorer. */
void stk_arch_return_from_signal (void);

/* If the signal stack that holds @context has at its top a frame for stk_arch_return_from_signal():
 * that frame's context. Else NULL.
 */
ucontext_t *stk_arch_find_top_context (const ucontext_t *context);

/* Delivers the signal of the frame with @source anew, to the code that @context stands for. The two
 * may be the same. It builds a frame below @top, as the kernel would, and changes @context so that
 * returning to it enters @handler. Returns the new frame's context, or NULL, with nothing changed,
 * if that would reach below @bottom.
 */
ucontext_t *stk_arch_deliver_signal (ucontext_t *context,
                                     const ucontext_t *source,
                                     int number,
                                     void *handler,
                                     uintptr_t top,
                                     uintptr_t bottom);

/* The system call, if any, that a thread was in when a signal came. */
typedef struct
{
  bool has_returned;  /* then @result is valid */
  bool is_restarting; /* then @number is */
  long number;
  long result;
  long arguments[6];
} StkArchCall;

StkArchCall stk_arch_get_call (const ucontext_t *context);
/* For a call that has returned: its number, if the code just before loads a constant. Else -1. */
long stk_arch_read_call_number (const ucontext_t *context);
/* Makes a call that is restarting return instead. */
void stk_arch_end_call (ucontext_t *context, long result);
/* Makes a call that has returned start again. */
void stk_arch_repeat_call (ucontext_t *context, long number);

/* For a call that only old architectures have, such as poll, the one that all have in its place. */
long stk_arch_get_generic_call (long number);

/* Machine code. Addresses are as linked. */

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

/* What it does to the register that holds a system call's number. */
typedef enum
{
  STK_ARCH_NUMBER_KEPT,
  STK_ARCH_NUMBER_CONSTANT,
  STK_ARCH_NUMBER_VARIABLE,
  STK_ARCH_NUMBER_USED, /* It is the system call. */
} StkArchNumberUse;

typedef struct
{
  StkUnwindEffect effect;
  int64_t operand;
  uint64_t next;
  StkArchNumberUse number_use;
} StkUnwindInstruction;

StkUnwindInstruction stk_arch_decode (const StkUnwindSegment *code, uint64_t address);

bool stk_arch_follows_call (const StkUnwindSegment *code, uint64_t return_address);
bool stk_arch_follows_system_call (const StkUnwindSegment *code, uint64_t pc);

/* The target of the call before @return_address, or 0 if it is no direct call. */
uint64_t stk_arch_get_callee (const StkUnwindSegment *code, uint64_t return_address);

/* Reads the code at @address as an entry of the PLT. */
typedef struct
{
  uint64_t slot; /* that it jumps through, or 0 */
  int64_t index; /* of the relocation that it has resolved instead, or -1 */
} StkArchStub;

StkArchStub stk_arch_decode_stub (const StkUnwindSegment *code, uint64_t address);
/* Whether the 8 bytes at @stub are a whole entry, and not the start of a longer one. */
bool stk_arch_is_short_stub (const uint8_t *stub);

bool stk_arch_is_signal_return (const StkUnwindSegment *code, uint64_t pc);
bool stk_arch_is_coroutine_root (const StkUnwindSegment *code, uint64_t pc);

/* Whether a module's @entry point is start-up code; a library's may be any function. */
bool stk_arch_is_start_code (const StkUnwindSegment *code, uint64_t entry);

/* Whether the bytes seem to load the constant @value as the fourth argument of a call. */
bool stk_arch_sets_fourth_argument (const uint8_t *start, const uint8_t *end, uint32_t value);

#define STK_ARCH_N_SOUGHT 3

/* Finds the next instruction, from *@offset on, that seems to load one of the @sought constants.
 * With @as_number, it must go where a system call's number or a first argument does. Returns the
 * constant, or -1, and sets *@offset to the instruction's end. It reads gigabytes a second.
 */
int stk_arch_find_constant (const uint8_t *bytes,
                            size_t size,
                            size_t *offset,
                            const uint16_t sought[STK_ARCH_N_SOUGHT],
                            bool as_number);
