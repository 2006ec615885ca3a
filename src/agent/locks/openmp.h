/* OpenMP's critical sections as locks. */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* Finds the runtime's functions, and withdraws the wrappers of those that the program lacks. */
void stk_openmp_resolve (void);

#pragma GCC visibility pop
