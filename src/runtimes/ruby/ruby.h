/* Ruby 3 and 4 (CRuby), by the stack of control frames that each fiber has. */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_ruby_class;
