/* OpenMP's critical sections as locks. */
#pragma once

#include "agent/common.h"

#pragma GCC visibility push(hidden)

/* Finds the runtime's functions, and withdraws the wrappers of those that the program lacks. */
void stk_openmp_resolve (void);

/* Whether this thread is entering or leaving a critical section. */
bool stk_openmp_is_inside (void);

#pragma GCC visibility pop
