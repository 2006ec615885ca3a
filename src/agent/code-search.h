/* Whether machine code makes a certain system call by itself can't be told from the instruction,
 * which takes its number from a register. But the number is a constant somewhere just before. So
 * this looks for the constants, and follows the code from each into the function that it is passed
 * to.
 */
#pragma once

#include "arch/arch.h"

#pragma GCC visibility push(hidden)

/* Pieces of a segment should overlap by this much. */
#define STK_CODE_SEARCH_OVERLAP 128

typedef enum
{
  STK_BARE_SANDBOX = 1 << 0, /* installs a filter, or forbids reading the clock */
  STK_BARE_SIGNAL_STACK = 1 << 1,
} StkBareCalls;

/* The StkBareCalls that begin in @piece, which is a part of @code or a copy of one. */
unsigned stk_code_search (const StkUnwindSegment *code, const StkUnwindSection *piece);

#pragma GCC visibility pop
