/* If the program runs a script, its stacks, its locks and its heap all mean something else. This
 * finds its runtime: among the objects loaded at the start, and then in each that a stack shows.
 * The other parts hear of it through their runtime_found hook.
 */
#pragma once

#include "agent/memory.h"
#include "agent/pool.h"
#include "agent/writer.h"
#include "runtimes/runtime.h"

#pragma GCC visibility push(hidden)

/* What a look at the calling thread needs. It is too large for a stack. */
typedef struct
{
  _Alignas(16) unsigned char scratch[STK_RUNTIME_SCRATCH_SIZE];
  StkRuntimeView view;
  StkFrameDescription description;
  uint8_t kinds[STK_MAX_FRAMES];
  uint64_t ids[STK_MAX_FRAMES];
  StkRuntimeFrame frames[STK_MAX_FRAMES];
} StkWorkspace;

/* NULL unless the process has a known runtime. It may have been unloaded since. */
extern const StkRuntime *_Atomic stk_agent_runtime;

/* The same, but NULL then too. */
const StkRuntime *stk_agent_confirm_runtime (void);

/* Inside the agent. Returns NULL without a runtime, or without memory. */
StkWorkspace *stk_workspace_take (void);
void stk_workspace_give (StkWorkspace *self);

bool stk_agent_is_runtime_shutting_down (void);
/* Zeroed unless @address is within the runtime's global lock. */
StkGlobalLock stk_agent_find_global_lock (const volatile void *address);

static inline bool
stk_agent_is_in_runtime (const volatile void *address)
{
  const StkRuntime *runtime = stk_agent_runtime;

  return STK_UNLIKELY (runtime != NULL) && (uintptr_t) address >= runtime->start
         && (uintptr_t) address < runtime->end;
}

/* A stack with a script's frames costs about this many native ones, so budgets allow that fewer. */
static inline uint32_t
stk_agent_get_stack_cost (void)
{
  return stk_agent_runtime != NULL ? 8 : 1;
}

#pragma GCC visibility pop
