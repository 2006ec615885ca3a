/* Hand-written code has no unwind tables, and a sleeping thread no known frame pointer. This learns
 * what it can about a frame by reading its function's code. Addresses are as linked. */
#pragma once

#include "unwind/rule.h"

/* No more of a function is read. */
#define STK_UNWIND_MAX_FUNCTION_SIZE (1 << 20)

/* For code without CFI: follows the code from @pc to where it returns, and adds up what happens to
 * the stack on the way. Gives STK_UNWIND_RULE_NONE if no such way is found, and
 * STK_UNWIND_RULE_UNKNOWN if there is one but its sum is not known. */
StkUnwindRule
stk_unwind_inspect_way_out (const StkUnwindModule *module, uint64_t pc, bool is_exact);

/* Whether @address is in the start-up code of a program or of the dynamic loader. */
bool stk_unwind_inspect_is_entry (const StkUnwindModule *module, uint64_t address);

typedef union
{
  struct
  {
    uint32_t locals_size; /* After the prologue, fp is at least this far above sp. */
    bool has_fixed_size;  /* And no further, but for the arguments of a call. */
    bool may_tail_call;
    bool is_known;
  };
  uint64_t word;
} StkUnwindFrameShape;

StkUnwindFrameShape
stk_unwind_inspect_shape (const StkUnwindModule *module, uint64_t start, uint64_t end);

/* How far fp is above sp at @pc, which may be in the prologue or an epilogue. A lower bound. */
uint32_t stk_unwind_inspect_locals_at (const StkUnwindModule *module, uint64_t start, uint64_t pc);

/* Whether the function at @start begins by setting up a frame pointer. */
bool stk_unwind_inspect_sets_fp (const StkUnwindModule *module, uint64_t start);
