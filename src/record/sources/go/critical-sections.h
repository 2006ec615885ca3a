/* Go's mutexes don't note their holder. But a function's code shows where it holds one: between a
 * call of Lock and one of Unlock, or to its end if that is deferred. This follows the flow of
 * control through a function, and tells for each instruction which calls of Lock are in force.
 */
#pragma once

#include "record/sources/go/program.h"

#define STK_GO_MAX_HELD 4

typedef struct
{
  guint n_held;
  guint64 lock_calls[STK_GO_MAX_HELD]; /* their last bytes, as in a caller's frame */
  const GArray *references;            /* of the function, if it holds any */
} StkGoHeldLocks;

/* Addresses are as linked. @address is anywhere in an instruction that has yet to complete. */
StkGoHeldLocks stk_go_program_find_held_locks (StkGoProgram *self, guint64 address);
