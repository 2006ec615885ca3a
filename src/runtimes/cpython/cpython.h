/* CPython, in release builds with a GIL. docs/internals/runtimes.md has the method. */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_cpython_class;
