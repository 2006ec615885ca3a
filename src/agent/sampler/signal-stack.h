/* A signal's frame, of up to 12 KiB, must not land in the program's memory. A small thread or a
 * coroutine has no room for it, and the program's own signal stack may have been freed or shared.
 *
 * So the kernel only ever knows a signal stack of the agent's. The program's is kept here, and
 * sigaltstack() shows that one. When the kernel puts a signal of the program's on our stack, its
 * frame is moved to where it would have been, before the handler starts.
 */
#pragma once

#include "agent/sampler/signals.h"

#pragma GCC visibility push(hidden)

void stk_signal_stack_resolve (void);

/* For the calling thread. Opening says whether our stack is in place. */
bool stk_signal_stack_open (void);
void stk_signal_stack_close (void);

/* As the system call, whose result it gives. */
long stk_signal_stack_exchange (const stack_t *wanted, stack_t *old);

/* These take a handler's context, and don't rely on the thread pointer. */

/* Whether the frame is on our stack. */
bool stk_signal_stack_holds (const ucontext_t *context);
/* Whether the code that the signal interrupted ran on our stack. */
bool stk_signal_stack_was_in_use (const ucontext_t *context);
/* For a frame on our stack: the context of the sample that its signal has interrupted, or NULL. */
ucontext_t *stk_signal_stack_find_sample (const ucontext_t *context);

typedef struct
{
  int number;
  StkHandler handler;
  bool wants_signal_stack;
  uint64_t mask;      /* while the handler runs */
  ucontext_t *source; /* of the frame that the kernel has made */
} StkDelivery;

/* Has the return to @context enter the handler, on the stack where the kernel would have run it. */
void stk_signal_stack_deliver (ucontext_t *context, const StkDelivery *delivery);

#pragma GCC visibility pop
