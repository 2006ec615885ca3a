#include "agent/agent.h"

const StkAgentHooks stk_sampler_hooks = { 0 };
