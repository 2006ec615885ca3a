/* Java's frames lie on the machine's stack, but have no unwind tables. Once one frame is known, the
 * rest follow: an interpreted one by its frame pointer, a compiled one by the size that its blob
 * states. The hard part is the first, as a sample may come while a frame is half built.
 *
 * So walk.c follows frames, and first-frame.c offers it places to start, the likeliest first, until
 * one leads somewhere.
 */
#pragma once

#include "runtimes/hotspot/code-cache.h"

/* An interpreted frame, in bytes below its frame pointer. */
#define STK_JVM_FRAME_CALLER_SP 8
#define STK_JVM_FRAME_METHOD 24
#define STK_JVM_FRAME_BYTECODE 64
#define STK_JVM_FRAME_FIXED_SIZE 72

typedef struct
{
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  bool is_trusted;   /* the pc need not be one that a call returns to */
  uint64_t bytecode; /* in the interpreter: a register that may be newer than the frame's copy */
  const StkCodeBlob *callee; /* or NULL: code that runs on top, without a frame */
} StkJavaPlace;

typedef struct
{
  StkCodeCache cache;
  StkRuntimeStack stack;
  uint32_t capacity;
} StkJavaWalk;

/* Lists the frames from @start outwards. Returns whether that proved it to be a true frame. */
bool stk_java_walk_try (StkJavaWalk *self, StkJavaPlace start);

/* For a thread that was interrupted in generated code. */
bool stk_java_walk_from_interrupt (StkJavaWalk *self, const StkUnwindRegisters *registers);
/* For one whose generated code has called a native function without telling the JVM. The frame
 * pointer of @caller may be 0. @registers (nullable) are those of that function.
 */
bool stk_java_walk_from_call (StkJavaWalk *self,
                              StkJavaPlace caller,
                              const StkUnwindRegisters *registers);

/* Whether the instruction before @pc could be a call. */
bool stk_java_walk_follows_call (const StkJavaWalk *self, uint64_t pc);
