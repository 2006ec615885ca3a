/* HotSpot, the virtual machine of OpenJDK. It is read through the tables that it exports for
 * debuggers, so it needs no option and no agent of the JVM's own kind.
 */
#pragma once

#include "runtimes/runtime.h"

extern const StkRuntimeClass stk_hotspot_class;

/* The address of the bool that makes the compilers note the method and line of all instructions,
 * and not just those of calls and safepoints. 0 if the user has chosen its value, or if the program
 * could see it.
 */
uint64_t stk_hotspot_find_line_switch (const StkRuntime *runtime);

/* Within the process, on one of its Java threads. Until it succeeds, find_own_thread() finds none.
 */
bool stk_hotspot_find_thread_key (const StkRuntimeView *view);
