/* The search for a frame pointer tries each candidate by walking on from it. So it shares this
 * state with the walk. */
#pragma once

#include "unwind/compile.h"

typedef struct
{
  StkUnwindMemory memory;
  StkUnwindRegisters registers; /* Of the frame that comes next. */
  bool is_exact;                /* Its pc is no return address. */
  bool may_search;
  bool is_sp_guessed; /* It is at least that, and a frame record may tell better. */
  uint64_t
      listed_as; /* If not 0, its pc only stands for some call in the function that starts here. */

  /* Rules follow only sp and fp. For this many frames, follow every register by the whole CFI. */
  uint32_t n_thorough;
  bool needs_register;

  uint64_t *frames;
  uint64_t *stack_pointers; /* Or NULL. */
  uint32_t n_frames;
  uint32_t max_frames;
  uint32_t n_before_guess;    /* Frames listed before the last guess at a frame pointer, or 0. */
  uint32_t n_before_unproven; /* Frames listed before the first that follows no call, or 0. */
  uint64_t last_sp;
} StkUnwindWalk;

StkUnwindEnd stk_unwind_walk_run (StkUnwindWalk *self);

/* Of a walk that has ended at a root. Unwritten memory may pass for the root of a fibre. */
static inline bool
stk_unwind_walk_is_at_known_root (const StkUnwindWalk *self)
{
  return stk_unwind_get_rule (self->memory.unwinder, self->registers.values[STK_UNWIND_PC], false)
             .kind
         == STK_UNWIND_RULE_ROOT;
}

/* Searches the stack for the frame pointer of the last frame listed, which has the @rule. */
bool stk_unwind_walk_search_fp (const StkUnwindWalk *self, StkUnwindRule rule, uint64_t *fp);

/* The last frame listed has its return address in the link register, which is unknown. Moves on to
 * its caller, whose sp is @sp, or else to that one's caller. */
bool stk_unwind_walk_search_link (StkUnwindWalk *self, uint64_t sp);

/* Searches for the address of the last frame's return address, which its CFI looks for below sp.
 * Returns 0 if it is not found. */
uint64_t stk_unwind_walk_search_entry_sp (const StkUnwindWalk *self);
