/* The kernel knows nothing of a program's heap and locks. This event source preloads the agent into
 * a launched command, and reads what it sends. */
#pragma once

#include "record/sources/source.h"

extern const StkSourceClass stk_agent_source_class;
