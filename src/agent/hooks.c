#include "agent/hooks.h"

#define PARTS(X)                                                                                   \
  X (locks)                                                                                        \
  X (wakeups)                                                                                      \
  X (modules)                                                                                      \
  X (sampler)                                                                                      \
  X (threads)                                                                                      \
  X (exec)                                                                                         \
  X (shell)                                                                                        \
  X (sysprof)                                                                                      \
  X (sandbox)                                                                                      \
  X (resources)                                                                                    \
  X (file_lookups)                                                                                 \
  X (bare_calls)                                                                                   \
  X (bindings)                                                                                     \
  X (heap)                                                                                         \
  X (leaks)                                                                                        \
  X (cpython_heap)                                                                                 \
  X (runtime)                                                                                      \
  X (dotnet)                                                                                       \
  X (hotspot)

#define DECLARE(name) extern const StkAgentHooks stk_##name##_hooks;
#define LIST(name) &stk_##name##_hooks,

PARTS (DECLARE)

const StkAgentHooks *const stk_agent_all_parts[STK_MAX_PARTS] = { PARTS (LIST) NULL };
const StkAgentHooks *stk_agent_parts[STK_MAX_PARTS];
