/* Node.js 20 and newer, by the objects in V8's heap. */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_v8_class;
