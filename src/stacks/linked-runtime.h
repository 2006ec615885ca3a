/* A program may have an interpreter linked into it. Its own functions must then stay in stacks and
 * the interpreter's go, but most of the latter are static, with names that give nothing away.
 *
 * A linker keeps each library's code together. So a function is the runtime's if it lies between
 * two that the runtime names as its own, with none of the program's start-up code in between.
 */
#pragma once

#include "runtimes/runtime.h"
#include "symbols/binary.h"

/* Code that has no name counts as the runtime's. It takes some hundred look-ups. */
gboolean
stk_linked_runtime_contains (const StkRuntimeClass *klass, StkBinary *binary, guint64 offset);
