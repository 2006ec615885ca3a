/* Go programs, followed from outside: most are static, and so can't take the agent. */
#pragma once

#include "record/sources/source.h"

extern const StkSourceClass stk_go_source_class;
