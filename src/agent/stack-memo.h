/* Recognises a stack that this thread has had before, several times faster than unwinding it.
 *
 * An unwinder reads one word to learn where the next is. A "shape" lists where those words were for
 * one stack, so that they can all be read at once. If they hash to what they did before, unwinding
 * would take the same steps and give the same frames. Many stacks share a shape.
 */
#pragma once

#include "agent/state.h"
#include "unwind/unwind.h"

#pragma GCC visibility push(hidden)

typedef struct
{
  const StkUnwindRegisters *registers; /* within the thread's own stack */
  uint64_t hint;                       /* a return address near the top, to choose among shapes */
  uint64_t salt;
} StkMemoQuery;

/* Returns NULL if too many threads have one. */
StkStackMemo *stk_stack_memo_new (void);
void stk_stack_memo_free (StkStackMemo *self);

/* Returns 0 if the stack is not known. */
StkStackKey stk_stack_memo_find (const StkStackMemo *self, const StkMemoQuery *query);
/* Does nothing for a stack with an unusual frame. */
void stk_stack_memo_add (StkStackMemo *self,
                         const StkMemoQuery *query,
                         const StkUnwinder *unwinder,
                         StkStackKey key);

#pragma GCC visibility pop
