/* Stacks for calls that may be too frequent to unwind each, and where each lock was created.
 *
 * Past a thread's budget, a call borrows the stack of the last one that had the same return address
 * and stack pointer. So the caller is always right, and what called it nearly always.
 */
#pragma once

#include "agent/agent.h"

/* In an exported function: the place in the program that called it. */
#define STK_CALLER __builtin_return_address (0)

/* Each has its own budget, so that idling doesn't use up the stacks of contention. */
typedef enum
{
  STK_SITE_CONTENTION,
  STK_SITE_IDLING,
  STK_SITE_CREATION,
  STK_SITE_WAKING,
  STK_N_SITE_KINDS
} StkSiteKind;

typedef struct
{
  StkStackKey key;
  bool is_borrowed;
} StkSiteStack;

#pragma GCC visibility push(hidden)

StkSiteStack
stk_site_get_stack (StkWriter *writer, StkSiteKind kind, const void *caller, uint64_t now_ns);
/* The stack of a thread that has just unlocked, with the function that did so even if it is gone.
 */
StkStackKey stk_site_capture_holder (StkWriter *writer);
void stk_sites_forget_all (void);

/* These take the @result of the real function, and pass it on. */
int stk_origin_note_created (const volatile void *lock, const void *caller, int result);
int stk_origin_note_destroyed (const volatile void *lock, int result);
/* Gives 0 for a lock that was never initialised by a call, or that others have pushed out. */
StkStackKey stk_origin_find (const volatile void *lock);

#pragma GCC visibility pop
