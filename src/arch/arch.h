/* A profiler has to know registers, instructions and the kernel's calling conventions, and those
 * differ between processors. All such knowledge is behind this header, with a folder for each
 * architecture. Everything here needs only libc's headers, and may run in a signal handler.
 * What it takes to read another machine's stacks is in description.h; this adds what only the
 * native architecture needs.
 *
 * A folder's machine.h has what must be constant or inline:
 * - stk_arch_native, the kernel's names for the architecture and its clock, and the first version
 *   of glibc's symbols on it;
 * - stk_arch_get_page_size(), and its bounds. Probe memory in steps of STK_ARCH_MIN_PAGE_SIZE, and
 *   give a variable pages of its own by aligning it to STK_ARCH_MAX_PAGE_SIZE;
 * - stk_syscall6(), which returns a failure as the negative error number;
 * - stk_arch_read_ticks(), and stk_arch_fence_ticks() to keep that behind earlier loads;
 * - stk_arch_copy(), which returns the copy's end, and stk_arch_fill(). They call no function;
 * - stk_arch_get_thread_pointer(), which a runtime may have moved;
 * - stk_arch_strip_signature(), which gives the address that a signed return address stands for;
 * - stk_arch_save_registers(), which returns the mask of those that it has saved.
 */
#pragma once

#include "arch/description.h"

#include <elf.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__
#include "arch/x86-64/machine.h"
#elif defined __aarch64__ && !defined __AARCH64EB__
#include "arch/aarch64/machine.h"
#else
#error "Stoker supports only x86-64 and aarch64"
#endif

/* NULL stands for the native one. The agent never meets another, and its
 * compiler may know that. */
static inline const StkArch *
stk_arch_or_native (const StkArch *arch)
{
#ifdef STK_INSIDE_AGENT
  return stk_arch_native;
#else
  return arch != NULL ? arch : stk_arch_native;
#endif
}

static inline bool
stk_arch_has_link_register (const StkArch *arch)
{
#ifdef STK_INSIDE_AGENT
  return STK_ARCH_HAS_LINK_REGISTER;
#else
  return stk_arch_or_native (arch)->has_link_register;
#endif
}

/* The bits of a return address that are no signature. */
static inline uint64_t
stk_arch_get_return_mask (const StkArch *arch)
{
  if (!stk_arch_has_link_register (arch))
    return UINT64_MAX;
  return stk_arch_or_native (arch) == stk_arch_native
             ? stk_arch_strip_signature (STK_ARCH_ADDRESS_MASK)
             : STK_ARCH_ADDRESS_MASK;
}

/* Registers, and the four ways to get them. */

static inline void
stk_unwind_registers_from_perf (StkUnwindRegisters *self, uint64_t mask, const void *values)
{
  stk_arch_read_perf_registers (stk_arch_native, self, mask, values);
}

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

/* If @context looks like the entry of another signal's handler: that one's context. Else NULL. */
const ucontext_t *stk_arch_get_unstarted_context (const ucontext_t *context);

uintptr_t stk_arch_get_context_sp (const ucontext_t *context);

/* Whether the signal came on the way back from a page fault, as far as the processor tells. */
bool stk_arch_is_context_at_fault (const ucontext_t *context);

/* If the kernel has called the handler that has this third @argument, canonical frame address and
 * return address: the signal's context, which the argument need not be. Else NULL. */
ucontext_t *stk_arch_get_entry_context (void *argument, void *cfa, const void *return_address);

/* For the kernel's sa_restorer. */
void stk_arch_return_from_signal (void);

/* If the signal stack that holds @context has at its top a frame for one of the @signals, whose
 * handler has stk_arch_return_from_signal(): that frame's context. Else NULL.
 */
ucontext_t *stk_arch_find_top_context (const ucontext_t *context, uint64_t signals);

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
  bool has_lost_first_argument; /* to the result */
} StkArchCall;

/* On some machines only the code tells, and a signal may come at an address that has none. */
StkArchCall stk_arch_get_call (const ucontext_t *context, bool (*is_readable) (uintptr_t address));
/* For a call that has returned: its number, or -1 if that can't be told. */
long stk_arch_read_call_number (const ucontext_t *context);
/* Makes a call that is restarting return instead. */
void stk_arch_end_call (ucontext_t *context, long result);
/* Makes a call that has returned start again. */
void stk_arch_repeat_call (ucontext_t *context, long number, long first_argument);

/* For a call that only old architectures have, such as poll, the one that all have in its place. */
long stk_arch_get_generic_call (long number);

/* Constants in machine code. */

/* Whether the bytes seem to load the constant @value as a call's argument @index, from 0 to 3. */
bool
stk_arch_sets_argument (const uint8_t *start, const uint8_t *end, unsigned index, uint32_t value);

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
