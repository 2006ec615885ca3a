/* Most events carry a stack, and the same few recur. So a stack is sent once and then named by a
 * key: a 64-bit hash of its frames, on which threads agree without sharing anything.
 */
#pragma once

#include "agent/writer.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  uint64_t *addresses; /* innermost first; they last until the writer unwinds again or is left */
  uint32_t count;
  bool is_cut;
  bool has_stack_pointers; /* at a fixed distance from the addresses, for a runtime's frames */
  const StkUnwindRegisters *registers; /* with those: what the unwinding started from */
} StkFrames;

/* The calling thread's stack without the agent's frames, made known to the recorder. These need
 * about 4 KiB of stack.
 */
StkStackKey stk_writer_capture_stack (StkWriter *self);
/* The stack that a signal interrupted. If that was in the agent, the innermost frame is kept. */
StkStackKey stk_writer_capture_context (StkWriter *self, const ucontext_t *context);

/* The two halves of a capture, for features that look at the frames between. The first drops the
 * agent's own frames, except the first with @keep_innermost.
 */
StkFrames
stk_writer_unwind (StkWriter *self, const StkUnwindRegisters *registers, bool keep_innermost);

/* Adds a callee to frames as they were unwound, if there is room. */
void stk_frames_prepend (StkFrames *self, uint64_t address);

/* Returns 0 if there is no recorder. */
StkStackKey stk_writer_intern_stack (StkWriter *self, const StkFrames *frames);

/* Both in one, for a thread that takes stacks in quick succession. @caller is a return address near
 * the top of the stack.
 */
StkStackKey stk_writer_recognise_stack (StkWriter *self,
                                        const StkUnwindRegisters *registers,
                                        const void *caller);

#pragma GCC visibility pop
