#include "agent/agent.h"

const StkAgentHooks stk_heap_hooks = { 0 };
