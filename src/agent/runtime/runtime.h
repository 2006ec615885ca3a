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

#define STK_COST_SCALE 64

/* What a look at the calling thread needs. It is too large for a stack. */
typedef struct
{
  _Alignas(16) unsigned char scratch[STK_RUNTIME_SCRATCH_SIZE];
  StkRuntimeView view;
  StkMemory memory;
  uint32_t n_system_calls; /* that the view has made */
  StkFrameDescription description;
  uint8_t kinds[STK_MAX_FRAMES];
  uint64_t ids[STK_MAX_FRAMES];
  StkRuntimeFrame frames[STK_MAX_FRAMES];
} StkWorkspace;

/* NULL unless the process has a known runtime. It may have been unloaded since. */
extern const StkRuntime *_Atomic stk_agent_runtime;

/* Where the runtime's companion library is loaded, if the program started with it. */
extern StkMemoryRange stk_agent_companion;

/* In units of 1 / STK_COST_SCALE. */
extern _Atomic uint32_t stk_agent_extra_stack_cost;

/* As stk_agent_runtime, but NULL then too. */
const StkRuntime *stk_agent_confirm_runtime (void);

/* For a runtime that has to be found before it starts. Returns it if the object with this ELF
 * @header holds a known one of @klass.
 */
const StkRuntime *
stk_agent_look_for_runtime (StkWriter *writer, const void *header, const StkRuntimeClass *klass);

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

  return STK_UNLIKELY (runtime != NULL) && stk_runtime_contains (runtime, (uintptr_t) address);
}

/* Whether a virtual machine makes this call for its own ends. Its mutexes are not the program's. */
static inline bool
stk_agent_is_machine_caller (const void *caller)
{
  const StkRuntime *runtime = stk_agent_runtime;

  return STK_UNLIKELY (runtime != NULL) && runtime->klass->is_virtual_machine
         && (stk_runtime_contains (runtime, (uintptr_t) caller)
             || (uintptr_t) caller - stk_agent_companion.address < stk_agent_companion.size);
}

/* How many native stacks one of this process's has lately cost, times the recorder's thinning.
 * Budgets allow that many fewer.
 */
static inline uint32_t
stk_agent_get_stack_cost (void)
{
  uint32_t extra = atomic_load_explicit (&stk_agent_extra_stack_cost, memory_order_relaxed);

  return (1 + extra / STK_COST_SCALE) * stk_agent_get_thinning ();
}

#pragma GCC visibility pop
