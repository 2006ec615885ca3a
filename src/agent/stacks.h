/* The two halves of stk_writer_capture_stack(), for features that look at the frames between. */
#pragma once

#include "agent/agent.h"
#include "arch/arch.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  uint64_t *addresses; /* innermost first; they last until the writer unwinds again or is left */
  uint32_t count;
  bool is_cut;
} StkFrames;

/* Drops the agent's own frames, except the first with @keep_innermost. */
StkFrames
stk_writer_unwind (StkWriter *self, const StkUnwindRegisters *registers, bool keep_innermost);

/* Returns 0 if there is no recorder. */
StkStackKey stk_writer_intern_stack (StkWriter *self, const StkFrames *frames);

/* Both in one, for a thread that takes stacks in quick succession. @caller is a return address near
 * the top of the stack.
 */
StkStackKey stk_writer_recognise_stack (StkWriter *self,
                                        const StkUnwindRegisters *registers,
                                        const void *caller);

#pragma GCC visibility pop
