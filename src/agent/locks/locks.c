#include "agent/agent.h"

const StkAgentHooks stk_locks_hooks = { 0 };
