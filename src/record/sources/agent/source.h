/* The event source that preloads the agent into a launched command, and reads what it sends. */
#pragma once

#include "record/sources/source.h"

extern const StkSourceClass stk_agent_source_class;
