/* Most programs are built without frame pointers, so their stacks can't simply be followed. This
 * turns registers and stack bytes into the addresses of a call stack.
 *
 * The rule for each code address is compiled from the module's call frame information (CFI) on
 * first use and kept in a cache that the caller owns. Nothing here allocates, locks, sets errno or
 * makes a system call, so all of it may run in a signal handler or inside malloc. Modules and
 * stacks are untrusted. docs/internals/unwinding.md has the method and its limits.
 */
#pragma once

#include "unwind/load.h"
#include "unwind/unwinder.h"

typedef struct
{
  uint32_t n_frames;
  StkUnwindEnd end;
  uint64_t last_sp; /* Of the outermost frame found: tells how much stack was needed. */
} StkUnwindResult;

/* As stk_unwind(), and gives each frame's stack pointer too, unless @stack_pointers is NULL. */
StkUnwindResult stk_unwind_with_stack_pointers (const StkUnwinder *self,
                                                const StkUnwindRegisters *registers,
                                                const StkUnwindStack *stack,
                                                uint64_t *frames,
                                                uint64_t *stack_pointers,
                                                uint32_t max_frames);

/**
 * stk_unwind:
 * @registers: at least pc and sp. A frame pointer that is needed but unknown is searched for.
 * @frames: (out): the stack, innermost first; entries beyond the result's count are scratch
 *
 * The addresses are ready for look-up: a caller's is its return address minus one, while the first
 * frame, a frame that a signal interrupted and a trampoline that no call precedes are exact. The
 * first frame is always given. Needs under 3 KiB of stack, besides what the callbacks use.
 */
static inline StkUnwindResult
stk_unwind (const StkUnwinder *self,
            const StkUnwindRegisters *registers,
            const StkUnwindStack *stack,
            uint64_t *frames,
            uint32_t max_frames)
{
  return stk_unwind_with_stack_pointers (self, registers, stack, frames, NULL, max_frames);
}
